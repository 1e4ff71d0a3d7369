//! Fills a mirror, through the user's own pip, npm or apt. No code of a package is run.
//!
//! Its folder holds each package's file, and `index.json`: a list with the `name`, `file` and `sha256` of
//! each, and for npm and apt what their indexes say of it, as `entry`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use contract::{Client, Mirror, Package};
use serde_json::{Value, json};
use sha2::{Digest, Sha512};

use crate::client::run;
use crate::store::digest;

const INDEX: &str = "index.json";
const MAX_MANIFEST: u64 = 16 << 20;

/// The packages that one mirror serves.
pub struct Stock {
    pub folder: PathBuf,
    /// The digest of the index, and so of every file.
    pub digest: String,
}

fn place(all: &Path, mirror: &Mirror) -> io::Result<PathBuf> {
    fs::create_dir_all(all)?;
    let packages: Vec<_> = mirror.packages.iter().map(|one| [&one.name, &one.version, &one.terms]).collect();
    Ok(all.canonicalize()?.join(digest(json!([mirror.client.name(), packages]).to_string().as_bytes())))
}

impl Stock {
    /// Finds the mirror's packages under `all`, or gives `None` if they need a [`Self::fetch`].
    pub fn find(all: &Path, mirror: &Mirror) -> io::Result<Option<Self>> {
        let folder = place(all, mirror)?;
        Ok(fs::read(folder.join(INDEX)).ok().map(|index| Self { folder, digest: digest(&index) }))
    }

    /// Downloads the mirror's packages into a folder under `all`, unless they are there and `update` is
    /// false.
    pub fn fetch(all: &Path, mirror: &Mirror, update: bool) -> io::Result<Self> {
        let (folder, lock) = (place(all, mirror)?, File::open(all)?);
        lock.lock()?;
        if let Some(found) = Self::find(all, mirror)?.filter(|_| !update) {
            return Ok(found);
        }
        let draft = folder.with_file_name("draft");
        sandbox::remove_tree(&draft)?;
        fs::create_dir(&draft)?;
        let mut index = match mirror.client {
            _ if mirror.packages.is_empty() => Vec::new(),
            Client::Pip => pip(&draft, &mirror.packages)?,
            Client::Npm => npm(&draft, &mirror.packages)?,
            Client::Apt => apt(&draft, &mirror.packages)?,
        };
        index.sort_by_key(ToString::to_string);
        let index = Value::from(index).to_string();
        fs::write(draft.join(INDEX), &index)?;
        rustix::fs::syncfs(File::open(&draft)?)?;
        sandbox::remove_tree(&folder)?;
        fs::rename(draft, &folder)?;
        Ok(Self { folder, digest: digest(index.as_bytes()) })
    }
}

/// Each file's row, from the name and the entry that `describe` finds for it.
fn rows(
    folder: &Path,
    describe: impl Fn(&str, &[u8]) -> io::Result<(String, Value)>,
) -> io::Result<Vec<Value>> {
    let row = |entry: io::Result<fs::DirEntry>| {
        let file = entry?.file_name().to_string_lossy().into_owned();
        let bytes = fs::read(folder.join(&file))?;
        let (name, entry) =
            describe(&file, &bytes).map_err(|error| io::Error::other(format!("{file}: {error}")))?;
        Ok(json!({ "name": name, "file": file, "sha256": digest(&bytes), "entry": entry }))
    };
    fs::read_dir(folder)?.map(row).collect()
}

/// pip takes one version of a name at a time, and wants hashes for all or for none.
fn pip(folder: &Path, packages: &[Package]) -> io::Result<Vec<Value>> {
    let mut rounds: Vec<Vec<&Package>> = Vec::new();
    for package in packages {
        let fits = |one: &&Package| {
            one.name != package.name && one.terms.contains("--hash") == package.terms.contains("--hash")
        };
        match rounds.iter_mut().find(|round| round.iter().all(fits)) {
            Some(round) => round.push(package),
            None => rounds.push(vec![package]),
        }
    }
    for round in rounds {
        let list = tempfile::NamedTempFile::new()?;
        fs::write(
            &list,
            round
                .iter()
                .map(|one| format!("{}=={}{}\n", one.name, one.version, one.terms))
                .collect::<String>(),
        )?;
        let mut download = Command::new("python3");
        download.args([
            "-I",
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
            "--dest",
        ]);
        run(download
            .env("PIP_REQUIRE_VIRTUALENV", "false")
            .arg(folder)
            .arg("--requirement")
            .arg(list.path()))
        .map_err(|error| {
            io::Error::other(format!(
                "{error}; it takes only wheels, for this Python, with the hashes of the lock"
            ))
        })?;
    }
    rows(folder, |file, _| {
        Ok((Client::Pip.canonical(file.split('-').next().unwrap_or_default()), Value::Null))
    })
}

fn npm(folder: &Path, packages: &[Package]) -> io::Result<Vec<Value>> {
    let specs = packages.iter().map(|one| format!("{}@{}", one.name, one.version));
    let mut pack = Command::new("npm");
    run(pack
        .args(["pack", "--ignore-scripts", "--loglevel=error", "--pack-destination"])
        .arg(folder)
        .args(specs))?;
    let rows = rows(folder, |_, bytes| {
        let mut manifest = manifest(bytes)?;
        let integrity = format!("sha512-{}", STANDARD.encode(Sha512::digest(bytes)));
        manifest.insert("dist".to_owned(), json!({ "integrity": integrity }));
        Ok((manifest.get("name").and_then(Value::as_str).unwrap_or_default().to_owned(), manifest.into()))
    })?;
    for Package { name, version, terms } in packages {
        let is_it = |row: &Value| {
            let text = |pointer| row.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let is_intact = !terms.contains("sha512-") || terms.contains(text("/entry/dist/integrity"));
            text("/name") == name && text("/entry/version").trim_start_matches('v') == version && is_intact
        };
        if !rows.iter().any(is_it) {
            return Err(io::Error::other(format!(
                "the registry's {name}@{version} is not what the lock file says"
            )));
        }
    }
    Ok(rows)
}

fn manifest(tarball: &[u8]) -> io::Result<serde_json::Map<String, Value>> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(tarball)).entries()? {
        let (entry, mut text) = (entry?, String::new());
        if entry.path()?.iter().filter(|part| *part != ".").skip(1).eq(["package.json"]) {
            entry.take(MAX_MANIFEST).read_to_string(&mut text)?;
            return Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))?);
        }
    }
    Err(io::Error::other("it has no package.json"))
}

fn apt(folder: &Path, packages: &[Package]) -> io::Result<Vec<Value>> {
    let specs = packages.iter().map(|one| format!("{}={}", one.name, one.version));
    // apt's own user cannot enter the state folder.
    run(Command::new("apt-get")
        .args(["download", "-qq", "-o", "APT::Sandbox::User=root"])
        .args(specs)
        .current_dir(folder))?;
    rows(folder, |file, bytes| {
        let control = run(Command::new("dpkg-deb").arg("--field").arg(folder.join(file)))?;
        let entry = format!(
            "{}\nFilename: ./{file}\nSize: {}\nSHA256: {}\n\n",
            control.trim_end(),
            bytes.len(),
            digest(bytes)
        );
        Ok((file.split('_').next().unwrap_or_default().to_owned(), entry.into()))
    })
}
