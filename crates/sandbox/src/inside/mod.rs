//! The helper processes, one module for each, and the steps that they take.

mod confine;
mod hub;
mod init;
mod inspect;
mod launcher;
mod meter;
mod netlink;
mod network;
mod nftables;
mod owners;
mod root;
mod seccomp;
mod stage;
mod unpack;
mod wall;

pub use confine::landlock_version;
pub use inspect::{FAR_ADDRESSES, route_to};
pub(crate) use nftables::MARK;
pub(crate) use wall::KILL;
pub(crate) use wall::streams::Line;

/// A helper is this same binary, started under this name.
pub(crate) const HELPER_NAME: &str = "proofrange-init";
/// In a guest it is PID 1, and this is its first argument.
pub(crate) const GUEST_NAME: &str = "proofrange-guest";

/// If this process was started as a helper, does the helper's work and exits. Call it first in `main`.
pub fn run_if_helper() {
    if std::env::args_os().next().is_some_and(|name| name == HELPER_NAME) {
        std::process::exit(i32::from(launcher::main().is_err()));
    }
    if std::env::args_os().nth(1).is_some_and(|name| name == GUEST_NAME) && std::process::id() == 1 {
        wall::guest::main().unwrap_or_else(|error| eprintln!("the guest failed: {error}"));
        std::process::exit(1);
    }
}
