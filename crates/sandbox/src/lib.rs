//! Hosts and the hub, made of Linux namespaces. All of the project's `unsafe` code is in `sys`.
//!
//! The code under `supervisor` runs in the supervisor, which holds a [`Hub`] and its [`Host`]s. Those are
//! handles on processes that run the code under `inside`. The two sides share only the types under `spec`,
//! which they send over a `channel`.
//!
//! ```text
//! supervisor ── launcher (exits once the ids are mapped)
//!      └── hub: PID 1 of the whole range, so its death is everyone's
//!           ├── meter
//!           └── init, one for each host ── the host's commands
//! ```
//!
//! A host behind a [`Wall`] has the same namespaces. In place of its init stands a warden, which runs gVisor
//! or QEMU there, and passes the supervisor's requests on to the init of that guest.
//!
//! `files` copies, compares and walks the trees that a host writes. `tap` and `execs` watch its packets and
//! its programs.

mod advice;
mod channel;
mod error;
mod execs;
mod files;
pub mod fuzzing;
mod inside;
pub mod jail;
mod mount_table;
mod pattern;
mod pidfd;
mod spec;
mod supervisor;

#[expect(unsafe_code, reason = "the one module that makes raw system calls")]
mod sys;
mod tap;

pub use error::SetupError;
pub use execs::{Exec, Execs};
pub use files::{
    Changed, Comparison, Copied, Earlier, Facts, FileKind, Found, HIDES_ALL, Layers, Left, Manifest, Packer,
    RawPath, Selection, Treatment, Untouched, Wanted, can_take_a_layer, copy_sparsely, copy_tree,
    decompressed, each_entry, fitting, free_bytes, keeps_change_times, layer_tree, open_beneath, put_beneath,
    raw_path, remove_all_but, remove_whiteouts, renew_tree, room_for_an_image, rooted, survey, take_room,
};
pub use inside::{FAR_ADDRESSES, landlock_version, route_to, run_if_helper};
pub use pattern::matching;
pub use pidfd::{PidFd, readable_within};
pub use spec::{
    Account, HUB_ADDRESS, HostSpec, Ids, ImageRoot, Link, Passage, Powers, RangeSpec, Room, Routing, Scratch,
    Spawn, Terminal, Tier, Tree, Usage, User, View, Wall,
};
pub use supervisor::{
    Cgroup, CgroupPlace, Exit, Host, HostCgroup, Hub, Installation, Launcher, Meter, Process, Streams,
    UnreadyHost, Waiter, copy_from_image, make_readable, make_readable_but, on_path, own_memory, pack,
    remove_tree, show_own_binary, unpack,
};
pub use sys::{dropped_packets, inherited};
pub use tap::{Packet, Tap};
