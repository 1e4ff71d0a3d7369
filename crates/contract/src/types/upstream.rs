//! Where the gateway really connects for a name.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::url::Url;

/// One entry of `upstreams`, or another server that the operator has named.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    /// Its scheme, host and port.
    pub url: Url,
    /// The file of the only certificates that count for it.
    #[serde(with = "super::serialized::optional_path")]
    pub ca: Option<PathBuf>,
}
