//! Finds what a host's `image` or `build` stands for, and fetches it when asked to.

use std::io;
use std::path::Path;

use contract::{Image, ImageSources};

use crate::build::{self, Runner};
use crate::configuration::{Configuration, architecture};
use crate::engine::Engine;
use crate::layers::{Shelf, Unpacked};
use crate::name::describe;
use crate::store::{self, Recipe};
use crate::{files, registry};

/// The cache of images, as one contract has it.
pub struct Images<'a> {
    pub shelf: Shelf,
    sources: &'a ImageSources,
}

/// Leave to use the network, and to build.
#[derive(Clone, Copy)]
pub struct Fetching<'a> {
    /// What is pinned is pulled again.
    pub updates: bool,
    pub runner: Runner<'a>,
}

impl<'a> Images<'a> {
    /// Opens the cache in this folder, and makes it if need be.
    pub fn at(cache: &Path, sources: &'a ImageSources) -> io::Result<Self> {
        Ok(Self { shelf: Shelf::at(cache)?, sources })
    }

    /// Pulls or builds an image, unless the cache has it as it is now. Also gives the digest that names the image
    /// at its source.
    pub fn fetch(&self, image: &Image, fetching: Fetching<'_>) -> io::Result<(Unpacked, String)> {
        self.get(self.in_place_of(image), Some(fetching))?
            .ok_or_else(|| io::Error::other("it has gone from the cache"))
    }

    /// Fetches the image the first time that it is asked for under `occasion`, and from then on gives that same one.
    pub fn once_for(&self, occasion: &str, image: &Image, fetching: Fetching<'_>) -> io::Result<Image> {
        let key = store::digest(format!("{occasion} {image:?}").as_bytes());
        let _turn = self.shelf.store.lock(&key)?;
        let found =
            self.shelf.kept(&key).map_or_else(|| self.fetch(image, fetching).map(|(own, _)| own), Ok)?;
        self.shelf.keep(&describe(image), &key, &found)
    }

    /// Gives an image that is ready to run, or `None` if it needs a [`Self::fetch`] first. This uses no
    /// network and runs no step of a build.
    pub fn unpacked(&self, image: &Image) -> io::Result<Option<Unpacked>> {
        Ok(self.get(self.in_place_of(image), None)?.map(|(image, _)| image))
    }

    fn in_place_of<'i>(&'i self, image: &'i Image) -> &'i Image {
        let (Image::Registry(name) | Image::Local(name)) = image else { return image };
        let is_it = |(other, _): &(&String, _)| registry::in_full(other) == registry::in_full(name);
        self.sources.overrides.iter().find(is_it).map_or(image, |(_, other)| other)
    }

    fn get(&self, image: &Image, fetching: Option<Fetching<'_>>) -> io::Result<Option<(Unpacked, String)>> {
        let own = |image: Unpacked| (image.clone(), format!("sha256:{}", image.digest));
        let recipe = match image {
            Image::Kept { key, .. } => return Ok(self.shelf.kept(key).map(own)),
            Image::Build(what) => {
                let base = |name: &str| self.base(name, fetching);
                return Ok(build::build(what, &self.shelf, &base, fetching.map(|own| own.runner))?.map(own));
            }
            Image::Registry(name) => self.pulled(name, fetching)?,
            Image::Files(path) => Some(self.imported(path)?),
            Image::Local(name) => Some(self.exported(name)?),
        };
        recipe.map(|recipe| Ok((self.unpack(&recipe)?, recipe.manifest))).transpose()
    }

    /// The image that a Dockerfile names. As under Docker, one that an engine has here is not pulled.
    fn base(&self, name: &str, fetching: Option<Fetching<'_>>) -> io::Result<Option<Unpacked>> {
        let (remote, local) = (Image::Registry(name.to_owned()), Image::Local(name.to_owned()));
        let is_pinned = |image: &Image| self.shelf.store.pinned(&key(image, "")).is_some();
        let image = match self.in_place_of(&remote) {
            other if *other != remote || is_pinned(&remote) => other,
            _ if is_pinned(&local) || (fetching.is_some() && Engine::with(name).is_ok()) => &local,
            _ => &remote,
        };
        let found =
            self.get(image, fetching).map_err(|error| io::Error::other(format!("{name}: {error}")))?;
        Ok(found.map(|(image, _)| image))
    }

    fn pulled(&self, name: &str, fetching: Option<Fetching<'_>>) -> io::Result<Option<Recipe>> {
        let key = key(&Image::Registry(name.to_owned()), "");
        let Some(Fetching { updates, .. }) = fetching else { return Ok(self.shelf.store.pinned(&key)) };
        self.pin(&key, |_| !updates, || registry::pull(&self.shelf.store, name, &self.sources.mirrors))
            .map(Some)
    }

    fn imported(&self, path: &Path) -> io::Result<Recipe> {
        let stamp = files::stamp(&if path.is_dir() { path.join("index.json") } else { path.to_owned() })?;
        self.pin(
            &key(&Image::Files(path.to_owned()), &stamp),
            |_| true,
            || files::import(&self.shelf.store, path),
        )
    }

    fn exported(&self, name: &str) -> io::Result<Recipe> {
        let engine = Engine::with(name);
        // An engine that has lost the image, or is gone, has nothing newer.
        let id = engine.as_ref().ok().map(|engine| engine.id.clone());
        let is_good = |pinned: &Recipe| id.iter().all(|id| pinned.sources.contains(id));
        self.pin(&key(&Image::Local(name.to_owned()), ""), is_good, || {
            engine?.export(&self.shelf.store, name)
        })
    }

    /// The recipe under `key`. It is made if there is none that `is_good`.
    fn pin(
        &self,
        key: &str,
        is_good: impl Fn(&Recipe) -> bool,
        make: impl FnOnce() -> io::Result<Recipe>,
    ) -> io::Result<Recipe> {
        let store = &self.shelf.store;
        let pinned = || store.pinned(key).filter(&is_good);
        if let Some(recipe) = pinned() {
            return Ok(recipe);
        }
        let _turn = store.lock(key)?;
        pinned().map_or_else(|| make().and_then(|recipe| store.pin(key, &recipe).map(|()| recipe)), Ok)
    }

    fn unpack(&self, Recipe { config, layers, .. }: &Recipe) -> io::Result<Unpacked> {
        let read: Configuration = store::read_json(&self.shelf.store.blob(config)?)?;
        if let Some(other) = read.architecture.filter(|own| own != architecture() && !own.is_empty()) {
            return Err(io::Error::other(format!(
                "it is for {other}, and this machine is {}",
                architecture()
            )));
        }
        let digest = store::digest(format!("{config} {}", layers.join(" ")).as_bytes());
        let mut image = Unpacked { digest, settings: read.config.unwrap_or_default(), ..Unpacked::default() };
        for (layer, number) in layers.iter().zip(1..) {
            let added = self.shelf.add_archives(&image, layer, || Ok(vec![self.shelf.store.blob(layer)?]));
            image = added.map_err(|error| io::Error::other(format!("layer {number}: {error}")))?;
        }
        Ok(image)
    }
}

/// The name of an image's pin. `stamp` changes when the files behind the image do.
fn key(image: &Image, stamp: &str) -> String {
    let kind = match image {
        Image::Local(_) => "local",
        Image::Files(_) => "files",
        _ => "registry",
    };
    store::digest(format!("{kind} {} {stamp}", describe(image)).as_bytes())
}
