//! Images from a layout folder, or from an archive of `docker save` or of a layout.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sandbox::rooted;
use serde::Deserialize;

use crate::configuration::architecture;
use crate::store::{Recipe, Store, digest_of, digits, read_json};

/// How many indexes are followed, since an index can name another.
const MAX_DEPTH: usize = 4;

#[derive(Deserialize)]
struct Manifest {
    manifests: Option<Vec<Part>>,
    config: Option<Part>,
    layers: Option<Vec<Part>>,
}

#[derive(Deserialize)]
struct Part {
    digest: String,
    platform: Option<HashMap<String, serde_json::Value>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: PathBuf,
    layers: Vec<PathBuf>,
}

/// A text that changes whenever the file does.
pub(crate) fn stamp(file: &Path) -> io::Result<String> {
    let found = file.metadata().map_err(|error| io::Error::other(format!("{}: {error}", file.display())))?;
    Ok(format!("{} {} {}.{}", found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}

fn the_one<T>(all: Vec<T>) -> io::Result<T> {
    let many = |all: Vec<T>| format!("it holds {} images for this machine, and must hold one", all.len());
    <[T; 1]>::try_from(all).map(|[one]| one).map_err(|all| io::Error::other(many(all)))
}

/// Copies the image at `path` into the store.
pub(crate) fn import(store: &Store, path: &Path) -> io::Result<Recipe> {
    if path.is_dir() {
        let blobs = path.join("blobs/sha256");
        return layout(store, &path.join("index.json"), &|digest| File::open(blobs.join(digits(digest)?)));
    }
    let parts = parts_of(store, path).map_err(|error| match error.kind() {
        io::ErrorKind::QuotaExceeded => error,
        _ => io::Error::other(format!("it is not a whole archive: {error}")),
    })?;
    let lacks = |name: &str| io::Error::other(format!("the archive lacks {name}"));
    let find = |name: &Path| parts.get(&rooted(name)).cloned().ok_or_else(|| lacks(&name.to_string_lossy()));
    let Ok(list) = find(Path::new("manifest.json")) else {
        return layout(store, &store.blob(&find(Path::new("index.json"))?)?, &|digest| Err(lacks(digest)));
    };
    let saved: Saved = the_one(read_json(&store.blob(&list)?)?)?;
    let (config, layers) =
        (find(&saved.config)?, saved.layers.iter().map(|name| find(name)).collect::<io::Result<_>>()?);
    let recipe = Recipe { manifest: config.clone(), config, layers, sources: Vec::new() };
    check_layers(store, &recipe, &saved.layers).map(|()| recipe)
}

/// Nothing but the configuration says what the layers of `docker save` must be, unless their names do.
fn check_layers(store: &Store, recipe: &Recipe, names: &[PathBuf]) -> io::Result<()> {
    let config: serde_json::Value = read_json(&store.blob(&recipe.config)?)?;
    let wanted = config.pointer("/rootfs/diff_ids").and_then(|all| all.as_array()).into_iter().flatten();
    for ((digest, name), wanted) in recipe.layers.iter().zip(names).zip(wanted) {
        let unpacked =
            || digest_of(flate2::read::MultiGzDecoder::new(File::open(store.blob(digest)?)?), io::sink());
        if wanted != digest
            && !name.ends_with(digits(digest)?)
            && !unpacked().is_ok_and(|found| *wanted == found)
        {
            return Err(io::Error::other(format!(
                "its layer {} does not have the digest {wanted}",
                name.display()
            )));
        }
    }
    Ok(())
}

/// Stores each file of the archive as a blob, and gives their digests. No name in it becomes a path.
fn parts_of(store: &Store, archive: &Path) -> io::Result<HashMap<PathBuf, String>> {
    let mut source = BufReader::new(File::open(archive)?);
    let mut source: Box<dyn Read> = match source.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
        _ => Box::new(source),
    };
    let (mut parts, mut links) = (HashMap::new(), Vec::new());
    sandbox::each_entry(&mut source, &mut store.room()?, |entry| {
        let (name, size) = (rooted(&entry.path()?), entry.size());
        if let Some(target) = entry.link_name()? {
            let base =
                name.parent().filter(|_| entry.header().entry_type().is_symlink()).unwrap_or(Path::new(""));
            links.push((rooted(&base.join(target)), name));
        } else if entry.header().entry_type().is_file() {
            let digest = store.add(entry)?;
            if store.blob(&digest)?.metadata()?.len() != size {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            parts.insert(name, digest);
        }
        Ok(())
    })?;
    for (target, name) in links {
        if let Some(digest) = parts.get(&target).cloned() {
            parts.insert(name, digest);
        }
    }
    Ok(parts)
}

fn layout(store: &Store, index: &Path, open: &dyn Fn(&str) -> io::Result<File>) -> io::Result<Recipe> {
    let add = |part: Part| store.add_as(&part.digest, || open(&part.digest)).map(|_| part.digest);
    let is_ours = |part: &Part| {
        let says = |key: &str, word: &str| {
            part.platform.as_ref().and_then(|all| all.get(key)).is_none_or(|one| one == word)
        };
        says("os", "linux") && says("architecture", architecture())
    };
    let (mut read, mut manifest): (Manifest, _) = (read_json(index)?, String::new());
    for _ in 0..MAX_DEPTH {
        if let Some(config) = read.config {
            let layers = read.layers.into_iter().flatten().map(add).collect::<io::Result<_>>()?;
            return Ok(Recipe { manifest, config: add(config)?, layers, sources: Vec::new() });
        }
        manifest = add(the_one(read.manifests.into_iter().flatten().filter(is_ours).collect())?)?;
        read = read_json(&store.blob(&manifest)?)?;
    }
    Err(io::Error::other("its indexes lead to no image"))
}
