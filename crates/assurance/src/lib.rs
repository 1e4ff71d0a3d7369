//! What a contract exposes before a run, and what sealed runs justify after it.

pub mod inventory;
pub mod receipt;
pub mod reviews;
mod statements;

pub use statements::Statements;
