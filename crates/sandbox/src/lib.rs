//! Hosts and the hub, made of Linux namespaces. All of the project's `unsafe` code is in `sys`.
//!
//! The supervisor holds a [`Hub`] and its [`Host`]s. They are handles on processes that run the code
//! under `inside`:
//!
//! ```text
//! supervisor ── launcher (exits once the ids are mapped)
//!      └── hub: PID 1 of the whole range, so its death is everyone's
//!           ├── meter
//!           └── init, one for each host ── the host's commands
//! ```
//!
//! A host behind a [`Wall`] has the same namespaces. In place of its init stands a warden, which runs gVisor or
//! QEMU there, and passes the supervisor's requests on to the init of that guest.

mod advice;
mod cgroup;
mod channel;
mod error;
mod execs;
mod files;
pub mod fuzzing;
mod host;
mod hub;
mod ids;
mod image;
mod inside;
mod installation;
mod launch;
mod pidfd;
mod spec;
#[expect(unsafe_code, reason = "the one module that makes raw system calls")]
mod sys;
mod tap;
mod users;
mod view;
mod wall;

pub use cgroup::{Cgroup, CgroupPlace, own_memory};
pub use error::SetupError;
pub use execs::{Exec, Execs};
pub use files::{
    Changed, Facts, FileKind, Found, Left, Manifest, RawPath, Treatment, copy_sparsely, copy_tree,
    each_entry, layer_tree, make_readable, open_beneath, raw_path, remove_all_but, remove_tree,
    remove_whiteouts, room_for_an_image, rooted, survey, take_room,
};
pub use host::{Exit, Host, Process, Streams, UnreadyHost, Waiter};
pub use hub::{Hub, Meter};
pub use ids::Ids;
pub use image::{copy_from_image, unpack};
pub use inside::{FAR_ADDRESSES, landlock_version, route_to, run_if_helper};
pub use installation::{Installation, on_path};
pub use launch::Launcher;
pub use pidfd::{PidFd, readable_within};
pub use spec::{
    HUB_ADDRESS, HostSpec, ImageRoot, Link, Passage, RangeSpec, Room, Routing, Spawn, Terminal, Usage, User,
};
pub use sys::{dropped_packets, inherited};
pub use tap::{Packet, Tap};
pub use users::Account;
pub use view::View;
pub use wall::{Tier, Wall, show_own_binary};
