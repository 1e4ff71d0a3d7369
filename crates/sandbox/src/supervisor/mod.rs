//! The code that runs in the supervisor: it starts the helpers, and holds the handles on them.
//!
//! A range starts with [`Launcher::start`] and [`Hub::launch`]. Each host then goes through [`Hub::start`]
//! and [`UnreadyHost::ready`], after which [`Host::spawn`] runs its commands.

mod cgroup;
mod host;
mod hub;
mod image;
mod installation;
mod launch;
mod remove;
mod wall;

pub use cgroup::{Cgroup, CgroupPlace, HostCgroup, own_memory};
pub use host::{Exit, Host, Process, Streams, UnreadyHost, Waiter};
pub use hub::{Hub, Meter};
pub use image::{copy_from_image, pack, unpack};
pub use installation::{Installation, on_path};
pub use launch::Launcher;
pub use remove::{make_readable, make_readable_but, remove_tree};
pub use wall::show_own_binary;
