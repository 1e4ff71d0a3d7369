//! Where images come from.

use std::collections::BTreeMap;
use std::path::PathBuf;

/// Where an OCI image comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Image {
    /// This reference to a registry.
    Registry(String),
    /// A layout folder, or an archive.
    Files(PathBuf),
    /// One that this machine's podman, buildah or docker has.
    Local(String),
    Build(Build),
    /// No contract names this. It is what the cache has under `key`, which is known to the user as `name`.
    Kept {
        name: String,
        key: String,
    },
}

/// A build of the Dockerfile `file` in the folder `context`, up to the stage `target`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Build {
    pub context: PathBuf,
    pub file: PathBuf,
    pub args: BTreeMap<String, String>,
    pub target: Option<String>,
}

/// `images`: what takes the place of a registry or of an image, also in a Dockerfile.
#[derive(Clone, Debug, Default)]
pub struct ImageSources {
    /// For each registry, another with perhaps a path.
    pub mirrors: BTreeMap<String, String>,
    pub overrides: BTreeMap<String, Image>,
}
