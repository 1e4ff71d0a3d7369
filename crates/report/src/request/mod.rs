//! A request as the text that a person approves or reviews. The terminal and the pages only lay it out.
//!
//! It is made from the request's own bytes, and two requests never have the same text. Each value stands
//! in quotes unless it is one of JSON's numbers or words, and what is in brackets is the text's own remark.

mod body;
mod json;
mod layout;
mod lines;
mod mime;
mod quoting;
mod raw;
#[cfg(test)]
mod tests;
mod text;
mod waiting;

pub use lines::Line;
pub use raw::{raw, raw_lines};
pub use text::{Section, Text, text};
pub use waiting::{background, time_to_answer};
