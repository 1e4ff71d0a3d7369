//! Images that podman, buildah or docker builds, or has.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use contract::Image;

use crate::name::describe;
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

/// Gives what the engine prints, or `None` if it is missing or fails.
fn ask(engine: &str, words: &[&str]) -> Option<String> {
    let ran = Command::new(engine).args(words).output().ok().filter(|ran| ran.status.success())?;
    Some(String::from_utf8_lossy(&ran.stdout).trim().to_owned())
}

/// The engine that has an image or would build it.
pub(crate) struct Engine {
    program: &'static str,
    /// The ids of its images that go into this one: the image itself, or the bases of a build.
    pub sources: Vec<String>,
}

impl Engine {
    pub fn of(image: &Image) -> io::Result<Self> {
        if let Image::Build { file, args, .. } = image {
            let text = [fs::read(file)?, serde_json::to_vec(args)?].join(&b' ');
            let first = Self::first(|engine| ids_named_in(engine, &String::from_utf8_lossy(&text)));
            return first
                .ok_or_else(|| io::Error::other("it takes podman, buildah or docker, and none works here"));
        }
        let first = Self::first(|engine| id_of(engine, &describe(image)).map(|id| vec![id]));
        first.ok_or_else(|| io::Error::other("none of podman, buildah and docker has it"))
    }

    fn first(sources: impl Fn(&str) -> Option<Vec<String>>) -> Option<Self> {
        ENGINES.into_iter().find_map(|program| Some(Self { program, sources: sources(program)? }))
    }

    /// Builds the image if need be, has the engine save it, and imports that into the store.
    pub fn export(self, store: &Store, image: &Image) -> io::Result<Recipe> {
        let (engine, folder) = (self.program, store.scratch_folder()?);
        let (name, sources) = match image {
            Image::Build { context, file, args, target } => {
                let (mut build, id) = (Command::new(engine), folder.path().join("id"));
                build.arg("build").arg("--iidfile").arg(&id).arg("--file").arg(file);
                // In their own default format, the other two pass over `SHELL`, `HEALTHCHECK` and `ONBUILD`.
                build.args((engine != "docker").then_some("--format=docker"));
                build.args(args.iter().map(|(name, value)| format!("--build-arg={name}={value}")));
                run(build.args(target.iter().map(|target| format!("--target={target}"))).arg(context))?;
                // The build may have pulled its bases.
                (
                    fs::read_to_string(id)?.trim().trim_start_matches("sha256:").to_owned(),
                    Self::of(image)?.sources,
                )
            }
            _ => (describe(image), self.sources),
        };
        let words: &[&str] = match engine {
            "buildah" => &["push", "--quiet", &name, "docker-archive:image.tar"],
            _ => &["save", "--output", "image.tar", &name],
        };
        run(Command::new(engine).args(words).current_dir(folder.path()))?;
        Ok(Recipe { sources, ..crate::files::import(store, &folder.path().join("image.tar"))? })
    }
}

fn id_of(engine: &str, name: &str) -> Option<String> {
    let format = if engine == "buildah" { "{{.FromImageID}}" } else { "{{.Id}}" };
    ask(engine, &["inspect", "--type", "image", "--format", format, name])
}

/// The ids of the engine's images whose names occur in `text`. Any word may name a base, whether by `FROM`,
/// `--from` or an argument, and one too many costs only a build.
fn ids_named_in(engine: &str, text: &str) -> Option<Vec<String>> {
    let format = if engine == "buildah" { "{{.Name}} {{.ID}}" } else { "{{.Repository}} {{.ID}}" };
    let words: HashSet<&str> =
        text.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).collect();
    let is_named = |name: &str| name.rsplit('/').next().is_some_and(|last| words.contains(last));
    let listing = ask(engine, &["images", "--format", format])?;
    let rows = listing.lines().filter_map(|line| line.split_once(' '));
    Some(rows.filter(|(name, _)| is_named(name)).map(|(_, id)| id.to_owned()).collect())
}
