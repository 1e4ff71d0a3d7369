//! Snapshots: the files of every host of a run, for later runs to start from.
//!
//! ```text
//! snapshots/NAME/about.json     a `Snapshot`
//! snapshots/NAME/ID.tar         what a host has changed of its image, one of its own folders, or the volumes
//! ```
//!
//! The cache unpacks each archive once, as a layer, and keeps the images under a snapshot when it is pruned.

mod restore;
mod save;
mod stored;

pub(crate) use save::Saver;
pub use stored::Snapshot;
