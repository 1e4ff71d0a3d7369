//! Models and harnesses side by side, over repeated runs.

mod comparison;
mod formats;
mod harness;
mod logged;
mod page;
mod ranking;
mod share;
mod standing;

pub use comparison::{Comparison, Group};
pub(crate) use harness::harness;
pub use logged::Logged;
