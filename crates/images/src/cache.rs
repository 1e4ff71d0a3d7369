//! Pins images, and unpacks each once.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use contract::Image;
use sandbox::Ids;

use crate::configuration::{Configuration, Settings, architecture};
use crate::engine::{self, Engine};
use crate::name::describe;
use crate::store::{self, Recipe, Store};
use crate::{files, registry};

/// The cache of images.
pub struct Images(Store);

/// An image that is ready to run.
#[derive(Clone)]
pub struct Unpacked {
    pub root: PathBuf,
    /// The digest of its configuration and its layers.
    pub digest: String,
    pub settings: Settings,
}

impl Images {
    /// Opens the cache in this folder, and makes it if need be.
    pub fn at(cache: &Path) -> io::Result<Self> {
        Store::open(cache).map(Self)
    }

    /// Pulls or builds an image, unless `update` is false and its pin is still good. Gives the digest that
    /// names the image at its source.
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
        tracing::debug!(image = %describe(image), manifest = %recipe.manifest, "pinning an image");
        self.0.pin(&key, &recipe)?;
        Ok(recipe.manifest)
    }

    /// Gives an image that is ready to run, or `None` if it needs a [`Self::fetch`] first. This uses no
    /// network and starts no build.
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
                tracing::debug!(image = %describe(image), "unpacking an image");
                sandbox::unpack(ids, &draft, layers)
                    .map_err(io::Error::other)
                    .inspect_err(|_| _ = sandbox::remove_tree(&draft))?;
                // The files must be on the disk first, or a crash could leave half an image under the final
                // name.
                rustix::fs::syncfs(fs::File::open(self.0.root(""))?)?;
                fs::rename(&draft, &root)?;
            }
        }
        Ok(Some(Unpacked { root, digest, settings: read.config.unwrap_or_default() }))
    }
}

/// The name of an image's pin. It changes when the files behind the image do.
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
