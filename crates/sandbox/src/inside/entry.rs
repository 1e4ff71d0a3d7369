//! Where this binary finds out that it is a helper.

use super::{guest, launcher};
use crate::spec::{GUEST_NAME, HELPER_NAME, QUIET_NAME};

/// If this process was started as a helper, does the helper's work and exits. Call it first in `main`.
pub fn run_if_helper() {
    if std::env::args_os().next().is_some_and(|name| name == HELPER_NAME || name == QUIET_NAME) {
        std::process::exit(i32::from(launcher::main().is_err()));
    }
    if std::env::args_os().nth(1).is_some_and(|name| name == GUEST_NAME) && std::process::id() == 1 {
        guest::main().unwrap_or_else(|error| eprintln!("the guest failed: {error}"));
        std::process::exit(1);
    }
}
