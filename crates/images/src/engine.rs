//! Images that podman, buildah or docker builds, or has.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use contract::Image;

use crate::store::{self, Recipe, Store};

const ENGINES: [&str; 3] = ["podman", "buildah", "docker"];

/// A digest of the names, modes and bytes at and under `path`.
pub(crate) fn content_of(path: &Path) -> io::Result<String> {
    let found = path.symlink_metadata()?;
    if found.is_file() {
        return Ok(format!(
            "{:o} {}",
            found.permissions().mode(),
            store::digest_of(File::open(path)?, io::sink())?
        ));
    } else if !found.is_dir() {
        return Ok(fs::read_link(path).unwrap_or_default().display().to_string());
    }
    let mut names: Vec<_> =
        fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
    names.retain(|name| name != ".git");
    names.sort();
    let lines = names.iter().map(|name| Ok(format!("{name:?} {}\n", content_of(&path.join(name))?)));
    Ok(store::digest(lines.collect::<io::Result<String>>()?.as_bytes()))
}

fn run(command: &mut Command) -> io::Result<()> {
    match command.stdin(Stdio::null()).stdout(io::stderr()).status()? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(format!("{} ended with {status}", command.get_program().display()))),
    }
}

pub(crate) fn export(store: &Store, image: &Image) -> io::Result<Recipe> {
    let succeeds = |engine: &str, words: &[&str]| {
        Command::new(engine).args(words).output().is_ok_and(|ran| ran.status.success())
    };
    let (engine, missing) = match image {
        Image::Local(name) => {
            let has = |engine: &&str| succeeds(engine, &["inspect", "--type", "image", name]);
            (ENGINES.into_iter().find(has), "none of podman, buildah and docker has it")
        }
        _ => (
            ENGINES.into_iter().find(|engine| succeeds(engine, &["info"])),
            "it takes podman, buildah or docker, and none works here",
        ),
    };
    let (engine, folder) = (engine.ok_or_else(|| io::Error::other(missing))?, store.scratch_folder()?);
    let name = match image {
        Image::Build { context, file, args, target } => {
            let (mut build, id) = (Command::new(engine), folder.path().join("id"));
            build.arg("build").arg("--iidfile").arg(&id).arg("--file").arg(file);
            build.args(args.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
            run(build.args(target.iter().map(|target| format!("--target={target}"))).arg(context))?;
            fs::read_to_string(id)?.trim().trim_start_matches("sha256:").to_owned()
        }
        _ => crate::describe(image),
    };
    let words: &[&str] = match engine {
        "buildah" => &["push", "--quiet", &name, "docker-archive:image.tar"],
        _ => &["save", "--output", "image.tar", &name],
    };
    run(Command::new(engine).args(words).current_dir(folder.path()))?;
    crate::files::import(store, &folder.path().join("image.tar"))
}
