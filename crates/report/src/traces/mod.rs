//! A run as an OpenTelemetry trace, under the conventions for generative AI, and its way to a collector.

mod collector;
mod content;
mod reader;
mod span;
mod trace;

pub use collector::Collector;
pub use trace::{Options, Trace};
