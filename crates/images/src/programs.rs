//! Programs from conda-forge. Each set of packages has a prefix of its own, which stays where it was made.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::store::digest;

const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// It is written last, and names the exact packages.
const LIST: &str = "proofrange-packages";

pub struct Programs {
    pub prefix: PathBuf,
    /// Of the exact packages, those that they depend on included.
    pub digest: String,
}

fn prefix(folder: &Path, packages: &[String]) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    Ok(folder
        .canonicalize()?
        .join(digest(packages.join(" ").as_bytes()).chars().take(16).collect::<String>()))
}

impl Programs {
    /// `None` if they need a [`Self::fetch`].
    pub fn find(folder: &Path, packages: &[String]) -> io::Result<Option<Self>> {
        let prefix = prefix(folder, packages)?;
        Ok(fs::read(prefix.join(LIST)).ok().map(|list| Self { prefix, digest: digest(&list) }))
    }

    pub fn fetch(folder: &Path, packages: &[String], update: bool) -> io::Result<Self> {
        let (prefix, lock) = (prefix(folder, packages)?, File::open(folder)?);
        lock.lock()?;
        if let Some(found) = Self::find(folder, packages)?.filter(|_| !update) {
            return Ok(found);
        }
        let works =
            |name: &&str| Command::new(name).arg("--version").output().is_ok_and(|ran| ran.status.success());
        let installer = INSTALLERS.iter().copied().find(works);
        let installer = installer.ok_or_else(|| {
            io::Error::other("it takes micromamba, mamba or conda, and none is on the PATH")
        })?;
        sandbox::remove_tree(&prefix)?;
        let mut create = Command::new(installer);
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ]);
        let status = create.arg(&prefix).args(packages).stdin(Stdio::null()).stdout(io::stderr()).status()?;
        if !status.success() {
            return Err(io::Error::other(format!("{installer} ended with {status}")));
        }
        let names = fs::read_dir(prefix.join("conda-meta"))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names: Vec<String> = names.collect::<io::Result<_>>()?;
        names.sort();
        let list: String =
            names.iter().filter_map(|name| Some(format!("{}\n", name.strip_suffix(".json")?))).collect();
        fs::write(prefix.join(LIST), &list)?;
        Ok(Self { prefix, digest: digest(list.as_bytes()) })
    }
}
