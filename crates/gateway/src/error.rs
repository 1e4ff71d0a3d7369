//! Why the gateway could not start, and how any error is put into words.

use std::io;

use contract::Hostname;

/// Why the gateway could not start. Nothing has run in the range.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot start the gateway: {0}")]
    Io(#[from] io::Error),
    #[error("cannot make the run's certificate authority: {0}")]
    Authority(#[from] rcgen::Error),
    #[error("cannot use {path} as the CA of `{name}`: {cause}")]
    UpstreamCa { name: Hostname, path: String, cause: io::Error },
    #[error("the rule on line {0} allows more than 256 addresses, which is more than the hub can listen on")]
    BlockTooWide(usize),
    /// One of the others, as the gateway's process has told it.
    #[error("{0}")]
    Told(String),
}

/// The error and each of its causes, since hyper's own words alone say little.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
