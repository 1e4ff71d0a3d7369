//! Fetches and caches images, programs and packages, before a run.
//!
//! ```text
//! cache/blobs/SHA256     configurations and layers, each checked against its name when it came
//! cache/pins/KEY         what a reference, an archive or a build stands for
//! cache/roots/IDS-KEY    an image's files, unpacked for those ids; no run writes here
//! ```

mod client;
mod engine;
mod files;
mod mirrors;
mod programs;
mod registry;
mod store;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use contract::Image;
use engine::Engine;
pub use mirrors::Stock;
pub use programs::Programs;
use sandbox::Ids;
use serde::Deserialize;
use store::{Recipe, Store};

pub struct Images(Store);

/// An image that is ready to run.
#[derive(Clone)]
pub struct Unpacked {
    pub root: PathBuf,
    /// Of its configuration and its layers.
    pub digest: String,
    pub settings: Settings,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Settings {
    pub user: Option<String>,
    pub env: Option<Vec<String>>,
    pub entrypoint: Option<Vec<String>>,
    pub cmd: Option<Vec<String>>,
    pub working_dir: Option<String>,
    pub shell: Option<Vec<String>>,
    pub healthcheck: Option<Check>,
}

/// Its times are in nanoseconds, and 0 stands for the default.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Check {
    pub test: Option<Vec<String>>,
    pub interval: u64,
    pub timeout: u64,
    pub start_period: u64,
    pub retries: u64,
}

#[derive(Deserialize)]
struct Configuration {
    architecture: Option<String>,
    config: Option<Settings>,
}

/// This machine's, in the words of OCI.
fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

pub fn describe(image: &Image) -> String {
    match image {
        Image::Registry(name) | Image::Local(name) => name.clone(),
        Image::Files(path) => path.display().to_string(),
        Image::Build { file, .. } => format!("built from {}", file.display()),
    }
}

impl Images {
    pub fn at(cache: &Path) -> io::Result<Self> {
        Store::open(cache).map(Self)
    }

    /// Pulls or builds it, unless `update` is false and its pin is still good. Gives the digest that names it at its source.
    pub fn fetch(&self, image: &Image, update: bool) -> io::Result<String> {
        let key = key(image)?;
        let pinned = self.0.pinned(&key).filter(|_| !update);
        let recipe = match (image, pinned) {
            (Image::Registry(_) | Image::Files(_), Some(pinned)) => return Ok(pinned.manifest),
            (Image::Registry(reference), None) => registry::pull(&self.0, reference)?,
            (Image::Files(path), None) => files::import(&self.0, path)?,
            (Image::Local(_) | Image::Build { .. }, pinned) => {
                let engine = Engine::of(image);
                // An engine that has lost the image, or is gone, has nothing newer.
                let is_good = |pinned: &Recipe| {
                    engine.iter().flat_map(|engine| &engine.sources).all(|id| pinned.sources.contains(id))
                };
                if let Some(pinned) = pinned.filter(is_good) {
                    return Ok(pinned.manifest);
                }
                engine?.export(&self.0, image)?
            }
        };
        self.0.pin(&key, &recipe)?;
        Ok(recipe.manifest)
    }

    /// It uses no network and starts no build. `None` if it needs a [`Self::fetch`].
    pub fn unpacked(&self, image: &Image, ids: &Ids) -> io::Result<Option<Unpacked>> {
        if let Image::Files(_) | Image::Local(_) = image {
            self.fetch(image, false)?;
        }
        let Some(Recipe { config, layers, .. }) = self.0.pinned(&key(image)?) else { return Ok(None) };
        let read: Configuration = store::read_json(&self.0.blob(&config)?)?;
        if let Some(other) = read.architecture.filter(|own| own != architecture() && !own.is_empty()) {
            return Err(io::Error::other(format!(
                "it is for {other}, and this machine is {}",
                architecture()
            )));
        }
        let digest = store::digest(format!("{config} {}", layers.join(" ")).as_bytes());
        let root = self.0.root(&format!("{}-{digest}", ids.label()));
        if !root.exists() {
            let _lock = self.0.lock()?;
            let draft = self.0.root("draft");
            sandbox::remove_tree(&draft)?;
            if !root.exists() {
                let layers = layers.iter().map(|layer| self.0.blob(layer)).collect::<io::Result<_>>()?;
                sandbox::unpack(ids, &draft, layers)
                    .map_err(io::Error::other)
                    .inspect_err(|_| _ = sandbox::remove_tree(&draft))?;
                // So that a crash cannot leave a whole name on half an image.
                rustix::fs::syncfs(fs::File::open(self.0.root(""))?)?;
                fs::rename(&draft, &root)?;
            }
        }
        Ok(Some(Unpacked { root, digest, settings: read.config.unwrap_or_default() }))
    }
}

/// It changes when the files behind the image do.
fn key(image: &Image) -> io::Result<String> {
    let stamps = match image {
        Image::Registry(_) | Image::Local(_) => String::new(),
        Image::Files(path) => {
            files::stamp(&if path.is_dir() { path.join("index.json") } else { path.clone() })?
        }
        Image::Build { context, file, .. } => engine::content_of(context)? + &engine::content_of(file)?,
    };
    let source = match image {
        Image::Registry(name) => format!("registry {name}"),
        Image::Local(name) => format!("local {name}"),
        Image::Files(path) => format!("files {}", path.display()),
        Image::Build { args, target, .. } => format!("docker build {}", serde_json::json!([args, target])),
    };
    Ok(store::digest(format!("{source} {stamps}").as_bytes()))
}
