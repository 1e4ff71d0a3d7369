//! Trees of files that a host has written, or will. Nothing here follows a link.
//!
//! `copy` makes a host's tree and its `manifest`, which later finds the changes. If the tree is only the
//! upper layer of an overlay, `lower` and `overlay` account for what lies below. All of them go through `walk`.

mod archive;
mod copier;
mod copy;
mod facts;
mod found;
mod lower;
mod manifest;
mod open;
mod overlay;
mod parallel;
mod pattern;
mod put;
pub mod raw_path;
mod remove;
mod space;
mod walk;

pub use archive::{each_entry, room_for_an_image, rooted, take_room};
pub use copier::copy_sparsely;
pub(crate) use copy::copy_whole;
pub use copy::{Left, Treatment, copy_tree, layer_tree};
pub use facts::{Facts, FileKind};
pub use found::{Found, survey};
pub use manifest::{Changed, Manifest};
pub use open::open_beneath;
pub use overlay::{can_take_a_layer, remove_whiteouts};
pub use pattern::matching;
pub use put::put_beneath;
pub use raw_path::RawPath;
pub(crate) use remove::reclaim;
pub use remove::remove_all_but;
pub use space::free_bytes;
pub(crate) use walk::{Entry, Visit, walk};
