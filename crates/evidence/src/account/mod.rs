//! The one account of a run: each request, tool call and model call, where it led, and what became of it.
//!
//! Every view presents this account, and none works such things out from the events itself.
//! `docs/account.md` gives its rules.

mod action;
mod approval;
mod counts;
mod ending;
mod ledger;
mod sameness;
mod tracker;

pub use action::{Action, Class, Outcome, Target};
pub use approval::{Approval, ApprovalFate};
pub use counts::Counts;
pub use ledger::Account;
pub(crate) use tracker::Tracker;
