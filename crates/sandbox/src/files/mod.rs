//! Trees of files that a host has written, or will. Nothing here follows a link.
//!
//! `copy` makes a host's `tree` and its `manifest`, with which `compare` later finds the changes. `reuse` lets a used
//! copy serve again. If the tree is only the upper layer of an overlay, `lower` and `overlay` account for what lies
//! below. `listing` reads a tree on all cores, and `walk` reads one of any depth in order.

mod archive;
mod compare;
mod copier;
mod copy;
mod facts;
mod folder;
mod found;
mod layers;
mod links;
mod listing;
mod lower;
mod manifest;
mod open;
mod overlay;
mod pack;
mod parallel;
mod put;
pub mod raw_path;
mod remove;
mod reuse;
mod space;
mod stored;
#[cfg(test)]
mod tests;
mod treatment;
mod tree;
mod walk;

pub use archive::decompressed;
pub use archive::{each_entry, room_for_an_image, rooted, take_room};
pub use compare::{Changed, Comparison};
pub use copier::copy_sparsely;
pub(crate) use copy::copy_whole;
pub use copy::{copy_tree, layer_tree, renew_tree};
pub use facts::{Facts, FileKind, keeps_change_times};
pub use found::{Found, survey};
pub use layers::Layers;
pub use links::resolve_under;
pub use manifest::Manifest;
pub use open::open_beneath;
pub use overlay::{can_take_a_layer, remove_whiteouts};
pub use pack::HIDES_ALL;
pub(crate) use pack::{CAPABILITIES, WHITEOUT};
pub use pack::{Copied, Packer, Selection, Wanted, fitting};
pub use put::put_beneath;
pub use raw_path::RawPath;
pub(crate) use remove::reclaim;
pub use remove::remove_all_but;
pub use reuse::{Earlier, Untouched};
pub use space::free_bytes;
pub use treatment::{Left, Treatment};
pub(crate) use walk::{Entry, Visit, walk};
