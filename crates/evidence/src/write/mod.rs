//! The one writer of a bundle.
//!
//! [`Log`] masks each event, chains it to the one before, and at the end seals the bundle. [`Capture`] and
//! [`StreamCapture`] collect the bytes that an event refers to.

mod capture;
mod chain;
mod cut;
pub mod durable;
mod ending;
mod keeper;
mod log;
mod mask;
mod relay;
mod reserve;
mod stream_capture;
mod unstarted;

pub use capture::Capture;
pub use keeper::Keeper;
pub use log::Log;
pub use mask::{Mask, masked_data, starred};
pub use reserve::reserve;
pub use stream_capture::StreamCapture;
