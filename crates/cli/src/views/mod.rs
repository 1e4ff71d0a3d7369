//! Turns results into text for a terminal, or into pages.

pub mod approval;
pub mod blocked;
pub mod notices;
pub mod pages;
pub mod parity;
pub mod patch;
pub mod progress;
pub mod receipt;
pub mod recorded;
pub mod reports;
pub mod summary;
pub mod trial;
pub mod twin;
mod yaml;
