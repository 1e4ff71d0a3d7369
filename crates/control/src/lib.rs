//! Finds, lists and stops live runs, with no daemon: all that is known lies under `$PROOFRANGE_HOME`.
//!
//! [`Home`] is that folder. A supervisor holds a [`Claim`] on its run's place in it, and any other process
//! sees the run as a [`Live`] one, to which it can send an [`Order`] over the control socket.

mod approval;
mod claim;
mod description;
mod fate;
mod home;
mod last;
mod latest;
mod live;
mod messages;
mod socket;
mod stop;
mod team_console;

pub use approval::{Reception, TrackedApproval};
pub use claim::Claim;
pub use description::Description;
pub use fate::{Fate, Follower};
pub use home::{Home, HomeError};
pub use last::{TERMINAL_VARIABLE, terminal};
pub use latest::latest_runs;
pub use live::Live;
pub use messages::{Exec, ExecFailure, ExecRequest, ExecResult, Note, Order, Stopping};
pub use stop::Stopped;
