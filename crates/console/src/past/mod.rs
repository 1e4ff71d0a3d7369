//! Searches the runs that have ended.

mod index;
mod query;
mod row;

pub(crate) use index::Index;
pub(crate) use query::Query;
