//! The helper processes, one module for each. A range starts in this order:
//!
//! 1. `entry`: the supervisor runs this binary again, and it becomes the launcher.
//! 2. `launcher`: joins the cgroup, forks the hub into new namespaces, maps its ids, and exits.
//! 3. `hub`: takes the range's ids, stages every mount, sets up its network, forks the `meter`, and limits
//!    the number of processes. For each host it then forks an init, maps its ids and plugs in its link.
//! 4. `init`: sets up its host's network, builds and enters its root, confines itself, and starts commands.
//!
//! For a host behind a wall, a `warden` takes the init's place and starts a `guest`, which runs that same
//! init.
//! `chores` are the helpers that fill an image's layers, with `unpack`, and that read them.
//!
//! What these processes do to the kernel is under `steps`, and what only the warden and the guest need is
//! under
//! `tiers`.

mod chores;
mod entry;
mod guest;
mod hub;
mod init;
mod launcher;
mod meter;
mod rest;
mod steps;
mod tiers;
mod unpack;
mod warden;

pub use entry::run_if_helper;
pub use steps::confine::landlock_version;
pub use steps::inspect::{FAR_ADDRESSES, route_to};
pub(crate) use tiers::streams::Line;
