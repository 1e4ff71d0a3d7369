//! Many runs, here or on Kubernetes.
//!
//! A [`Plan`] is a batch file with its contracts loaded. [`run`] hands each of its runs to a [`Place`] as an
//! [`Order`], so that each is a process or a pod of its own. The [`Journal`] in the batch's [`Folder`] says
//! what became of every attempt, which is what lets a batch be resumed.

mod folder;
mod head;
mod journal;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
mod local;
mod order;
mod outcome;
mod place;
mod plan;
mod schedule;
mod shares;
mod worker;

pub use folder::{Folder, Wanted};
pub use head::{Head, PODS_MARKER, Site};
pub use journal::{Attempt, Journal, Lacking, Outcome, Standing, Tally};
pub use local::Local;
pub use order::{Order, Task};
pub use place::{Ending, Place};
pub use plan::Plan;
pub use schedule::{Halt, News, run};
