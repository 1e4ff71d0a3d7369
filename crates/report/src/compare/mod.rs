//! Models and harnesses side by side, over repeated runs.

mod comparison;
mod formats;
mod harness;
mod share;

pub use comparison::{Comparison, Group};
pub(crate) use harness::harness;
