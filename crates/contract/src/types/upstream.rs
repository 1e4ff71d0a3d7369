//! Where the gateway really connects for a name.

use std::path::PathBuf;

use super::url::Url;

/// One entry of `upstreams`, or another server that the operator has named.
#[derive(Clone, Debug)]
pub struct Upstream {
    /// Its scheme, host and port.
    pub url: Url,
    /// The file of the only certificates that count for it.
    pub ca: Option<PathBuf>,
}
