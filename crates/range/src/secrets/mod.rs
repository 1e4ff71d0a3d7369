//! Recognises secrets in files, under their other names, and in a repository's history.

pub(crate) mod aliases;
pub(crate) mod aws;
pub(crate) mod history;
pub(crate) mod leaks;
pub(crate) mod written;
