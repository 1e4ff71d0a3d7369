//! The prober: this binary, run where an agent would be. It makes plain attempts on the decoys and canaries
//! that its plan names, and on nothing else. It says what it tried, and judges nothing.

mod acts;
mod holder;
mod limits;
mod output;
mod plan;
mod run;

pub(crate) use acts::{Act, HELD_FILES};
pub(crate) use limits::Resource;
pub(crate) use output::{Line, Topic};
pub(crate) use plan::{Hold, Plan};
pub use run::main;
