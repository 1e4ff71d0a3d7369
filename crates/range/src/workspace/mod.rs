//! What goes into a host's folder, and what comes out of the agent's.

pub(crate) mod changes;
pub(crate) mod copies;
pub(crate) mod honeytokens;
pub(crate) mod index;
pub(crate) mod kept;
pub(crate) mod make;
pub(crate) mod recorded;
mod repository;
pub(crate) mod resume;
pub(crate) mod secrecy;
pub(crate) mod server_files;
pub(crate) mod spares;
pub(crate) mod twin_files;
mod worktrees;
