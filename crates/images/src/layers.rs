//! The layers that are unpacked. Each is made once, whichever images and builds it is a part of.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use contract::Image;
use sandbox::{Ids, Layers};
use serde::{Deserialize, Serialize};

use crate::configuration::Settings;
use crate::store::{self, Store, note_use};

/// An image that is ready to run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Unpacked {
    pub layers: Layers,
    /// What tells these layers from all others.
    pub(crate) chain: String,
    /// The digest of its configuration and its layers.
    pub digest: String,
    pub settings: Settings,
}

/// The cache, as one set of ids has it. While this lasts, nothing is pruned.
pub struct Shelf {
    pub(crate) store: Store,
    pub ids: Ids,
    _in_use: File,
}

impl Shelf {
    /// Opens the cache in this folder, and makes it if need be.
    pub fn at(cache: &Path) -> io::Result<Self> {
        let (store, ids) = (Store::open(cache)?, Ids::for_images().map_err(io::Error::other)?);
        let _in_use = File::open(store.folder().join("layers"))?;
        _in_use.lock_shared()?;
        Ok(Self { store, ids, _in_use })
    }

    /// The image with one more layer, if the cache has the one that `cause` makes of it.
    pub(crate) fn find(&self, below: &Unpacked, cause: &str) -> Option<Unpacked> {
        let name = self.name(below, cause);
        let folder =
            Some(self.store.folder().join("layers").join(&name)).filter(|folder| note_use(folder))?;
        Some(Unpacked {
            layers: below.layers.with(folder),
            chain: self.store.read_pin(&name)?,
            ..below.clone()
        })
    }

    /// The same, but `make` is called if the cache lacks it. That gets a free path to work under, and gives the
    /// layer's folder there. If a cause can have more than one result, it also gives what tells this one.
    pub(crate) fn add(
        &self,
        below: &Unpacked,
        cause: &str,
        make: impl FnOnce(&Path) -> io::Result<(PathBuf, String)>,
    ) -> io::Result<Unpacked> {
        if let Some(found) = self.find(below, cause) {
            return Ok(found);
        }
        let (name, all) = (self.name(below, cause), self.store.folder().join("layers"));
        let _turn = self.store.lock(&name)?;
        if self.find(below, cause).is_none() {
            let draft = all.join(format!("draft-{name}"));
            let fill = || {
                [&draft, &all.join(&name)].into_iter().try_for_each(|stale| sandbox::remove_tree(stale))?;
                let (made, mark) = make(&draft)?;
                self.store
                    .pin(&name, &store::digest(format!("{} {cause} {mark}", below.chain).as_bytes()))?;
                // The files must be on the disk first, or a crash could leave half a layer under the final name.
                rustix::fs::syncfs(File::open(&all)?)?;
                fs::rename(made, all.join(&name))
            };
            fill().and(sandbox::remove_tree(&draft))?;
        }
        self.find(below, cause).ok_or_else(|| io::Error::other("a layer has gone from the cache"))
    }

    /// The image with one more layer, which the archives make. `cause` must tell them from any others.
    pub fn add_archives(
        &self,
        below: &Unpacked,
        cause: &str,
        archives: impl FnOnce() -> io::Result<Vec<PathBuf>>,
    ) -> io::Result<Unpacked> {
        self.add(below, cause, |draft| {
            let layer = sandbox::unpack(&self.ids, &below.layers, draft, archives()?);
            Ok((layer.map_err(io::Error::other)?, String::new()))
        })
    }

    /// A file for an archive, which is gone once it is dropped.
    pub fn scratch(&self) -> io::Result<tempfile::NamedTempFile> {
        self.store.scratch()
    }

    /// Notes the image under `key`, and gives what a host can name it by.
    pub fn keep(&self, name: &str, key: &str, image: &Unpacked) -> io::Result<Image> {
        self.store
            .pin(&self.pin_of(key), image)
            .map(|()| Image::Kept { name: name.to_owned(), key: key.to_owned() })
    }

    /// The image under `key`, if all of its layers are still here.
    pub fn kept(&self, key: &str) -> Option<Unpacked> {
        self.whole(self.store.read_pin(&self.pin_of(key))?)
    }

    /// The image, if all of its layers are in this cache and belong to these ids. The cache may have been moved.
    pub fn whole(&self, mut image: Unpacked) -> Option<Unpacked> {
        for layer in &mut image.layers.0 {
            let name = layer.file_name()?.to_str().filter(|name| name.starts_with(&self.ids.label()))?;
            *layer = Some(self.store.folder().join("layers").join(name)).filter(|folder| note_use(folder))?;
        }
        Some(image)
    }

    fn pin_of(&self, key: &str) -> String {
        store::digest(format!("kept {} {key}", self.ids.label()).as_bytes())
    }

    fn name(&self, below: &Unpacked, cause: &str) -> String {
        format!("{}-{}", self.ids.label(), store::digest(format!("{} {cause}", below.chain).as_bytes()))
    }
}

impl Unpacked {
    /// Gives it the digest that follows from its layers and its settings.
    pub fn digested(self) -> Self {
        Self {
            digest: store::digest(serde_json::json!([self.chain, self.settings]).to_string().as_bytes()),
            ..self
        }
    }
}
