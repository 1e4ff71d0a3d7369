//! Where the gateway really connects for a name.

use std::path::PathBuf;

use super::url::Url;

#[derive(Clone, Debug)]
pub struct Upstream {
    pub url: Url,
    pub ca: Option<PathBuf>,
}
