//! One run's report: a page that holds all that it shows. Each file but `page.rs` makes one section.

mod approvals;
mod changes;
mod conversation;
mod map;
mod overview;
mod page;
pub(crate) mod timeline;

pub use page::page;
pub(crate) use page::verdict_word;
