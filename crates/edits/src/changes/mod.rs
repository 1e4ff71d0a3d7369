//! What a run changed: each path with its versions, and where the content of each version is kept.

mod edits;
mod ignored;
pub(crate) mod originals;
mod repository;
mod select;
mod source;
mod store;
pub(crate) mod version;

pub use edits::{About, Edits};
pub(crate) use ignored::IgnoreRules;
pub(crate) use repository::Repository;
pub use repository::STASH_SUFFIX;
pub use select::Aside;
pub(crate) use source::Source;
pub(crate) use store::{LIST, Store, WORKSPACE};
pub use version::{Edit, Kind, Version};
