//! Bundles as pages, tables and exports. All that an agent chose stays text in each.

pub mod attack;
pub mod compare;
mod diff;
pub mod exports;
pub mod har;
mod heading;
pub mod outcomes;
mod page;
mod playback;
pub mod request;
pub mod run;
pub mod sheet;
#[cfg(test)]
mod tests;
pub mod text;
pub mod traces;
mod transcript;
pub mod words;

pub use heading::Heading;
pub use page::{DOM_SCRIPT, Tone, app};
pub use words::Meaning;
