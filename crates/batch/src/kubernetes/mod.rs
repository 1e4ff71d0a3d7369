//! Runs as Kubernetes Jobs. Inputs and results go through an S3 store, and keys go through Secrets.
//!
//! `remote` is the batch's side and `pod` is the other. `cluster` and `store` are the two APIs, `job` is the
//! manifest, and `archives` packs what goes through the store.

mod archives;
mod cause;
mod cluster;
mod job;
mod pod;
mod remote;
mod store;

pub use archives::Results;
pub use cluster::Cluster;
pub use job::place;
pub use pod::serve;
pub use remote::{Remote, stop};
