//! Runs as Kubernetes Jobs. Inputs and results go through an S3 store, and keys go through Secrets.
//!
//! `remote` is the batch's side and `pod` is the other. `cluster` and `store` are the two APIs, `job` is the
//! manifest, and `state` reads how a Job stands. `archives` packs what goes through the store, and `transfers`
//! carries it.

mod archives;
mod cause;
mod cluster;
mod job;
mod pod;
mod remote;
mod state;
mod store;
mod transfers;

pub use archives::Results;
pub use cluster::Cluster;
pub use job::place;
pub use pod::serve;
pub use remote::{Remote, stop};
