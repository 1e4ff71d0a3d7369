//! Small text formats that are no part of a contract. They live here since several crates read them.

pub mod dotenv;
pub(crate) mod json;
pub(crate) mod people;
pub(crate) mod sample;
pub(crate) mod utf16;
pub(crate) mod verbatim;
