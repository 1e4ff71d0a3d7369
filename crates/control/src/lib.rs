//! Finds, lists and stops live runs, with no daemon: all that is known lies under `$PROOFRANGE_HOME`.

mod answers;
mod fate;
mod home;
mod live;
mod socket;
mod stop;

pub use answers::{Asked, Reception, latest_runs};
pub use fate::{Fate, Follower};
pub use home::{Home, HomeError};
pub use live::{Claim, Description, Live};
pub use socket::{Exec, Order, Stopping, Trouble, Visit, Visited};
pub use stop::Stopped;
