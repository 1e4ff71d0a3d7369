//! From a file's bytes to a tree in which every node knows its place, and the errors that point there.
//!
//! Nothing here knows what a contract's keys mean.

mod error;
mod fields;
mod merge;
mod node;
pub(crate) mod text;
pub(crate) mod units;
pub(crate) mod yaml;

pub use error::{LoadError, ValueError};
pub(crate) use error::{Parsed, Problem, Span, nearest};
pub(crate) use fields::Fields;
pub(crate) use merge::{merge_contracts, merge_hosts};
pub(crate) use node::{Node, Value};
