//! Bundles as pages, tables and exports, and the live console. All that an agent chose stays text in each.

pub mod attack;
pub mod compare;
pub mod console;
pub mod exports;
pub mod har;
pub mod outcomes;
mod page;
mod playback;
pub mod request;
pub mod run;
pub mod sheet;
#[cfg(test)]
mod tests;
pub mod text;
pub mod words;

pub use page::Tone;
pub use words::Meaning;
