//! Programs from conda-forge, PyPI and npm. Each set of packages has a prefix of its own, which stays where
//! it was made.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::client::run;
use crate::store::digest;

const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// This file names the exact packages. It is written last, so a prefix that has it is whole.
const LIST: &str = "proofrange-packages";

/// One set of packages, installed.
pub struct Programs {
    pub prefix: PathBuf,
    /// The digest of the exact packages, including those that they depend on.
    pub digest: String,
}

fn prefix(folder: &Path, packages: &[String]) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    Ok(folder
        .canonicalize()?
        .join(digest(packages.join(" ").as_bytes()).chars().take(16).collect::<String>()))
}

impl Programs {
    /// Finds the packages under `folder`, or gives `None` if they need a [`Self::fetch`].
    pub fn find(folder: &Path, packages: &[String]) -> io::Result<Option<Self>> {
        let prefix = prefix(folder, packages)?;
        Ok(fs::read(prefix.join(LIST)).ok().map(|list| Self { prefix, digest: digest(&list) }))
    }

    /// Installs the packages under `folder`, unless they are there and `update` is false.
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
        let of = |client| packages.iter().filter_map(|one| one.strip_prefix(client)).collect::<Vec<_>>();
        let (pip, npm) = (of("pip:"), of("npm:"));
        create.arg(&prefix).args(packages.iter().filter(|one| !one.contains(':')));
        run(create.args((!pip.is_empty()).then_some("pip")))?;
        let own = |program: &str, arguments: &[&str]| {
            let mut command = Command::new(prefix.join("bin").join(program));
            let path = format!("{}/bin:{}", prefix.display(), std::env::var("PATH").unwrap_or_default());
            command.args(arguments).env("PATH", path);
            command
        };
        let mut more = String::new();
        if !pip.is_empty() {
            run(own("python", &["-I", "-m", "pip", "install", "--quiet", "--no-user"])
                .env("PIP_ROOT_USER_ACTION", "ignore")
                .env("PIP_REQUIRE_VIRTUALENV", "false")
                .args(pip))?;
            more += &run(&mut own("python", &["-I", "-m", "pip", "list", "--format=freeze"]))?;
        }
        if !npm.is_empty() {
            let global = |verb| own("npm", &[verb, "--global", "--prefix", &prefix.to_string_lossy()]);
            run(global("install").args(["--ignore-scripts", "--no-audit", "--no-fund"]).args(npm))?;
            // It fails where peers want different versions, and has still listed what is installed.
            more += &String::from_utf8_lossy(&global("ls").args(["--all", "--json"]).output()?.stdout);
        }
        let names = fs::read_dir(prefix.join("conda-meta"))?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names: Vec<String> = names.collect::<io::Result<_>>()?;
        names.sort();
        let lines = names.iter().filter_map(|name| Some(format!("{}\n", name.strip_suffix(".json")?)));
        let list: String = lines.chain([more]).collect();
        fs::write(prefix.join(LIST), &list)?;
        Ok(Self { prefix, digest: digest(list.as_bytes()) })
    }
}
