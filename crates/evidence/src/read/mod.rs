//! The one reader of bundles. A bundle may have come from anyone, so all of it is hostile input.
//!
//! [`Bundle`] opens each file through [`open_inside`], which follows no link, so nothing outside the
//! bundle is ever read.

mod archive;
mod bundle;
mod inside;
mod lines;
mod questions;
mod segments;
mod summary;
mod verify;

pub use bundle::Bundle;
pub use inside::{check_plain, open_inside, read_inside};
pub use lines::{Lines, Records};
pub use questions::{Origin, PinnedTool};
pub use verify::Sealed;
