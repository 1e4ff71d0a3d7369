//! Images that podman, buildah or docker has.

use std::io;
use std::process::{Command, Stdio};

use crate::store::{Recipe, Store};

const ENGINES: [&str; 3] = ["podman", "buildah", "docker"];

/// The engine that has an image.
pub(crate) struct Engine {
    program: &'static str,
    /// The id that it has for the image.
    pub id: String,
}

impl Engine {
    pub fn with(image: &str) -> io::Result<Self> {
        let first =
            ENGINES.into_iter().find_map(|program| Some(Self { program, id: id_of(program, image)? }));
        first.ok_or_else(|| io::Error::other("none of podman, buildah and docker has it"))
    }

    /// Has the engine save the image, and imports that into the store.
    pub fn export(self, store: &Store, image: &str) -> io::Result<Recipe> {
        let (engine, folder) = (self.program, store.scratch_folder()?);
        let words: &[&str] = match engine {
            "buildah" => &["push", "--quiet", image, "docker-archive:image.tar"],
            _ => &["save", "--output", "image.tar", image],
        };
        let status = Command::new(engine)
            .args(words)
            .current_dir(folder.path())
            .stdin(Stdio::null())
            .stdout(io::stderr())
            .status()?;
        if !status.success() {
            return Err(io::Error::other(format!("{engine} ended with {status}")));
        }
        Ok(Recipe {
            sources: vec![self.id],
            ..crate::files::import(store, &folder.path().join("image.tar"))?
        })
    }
}

/// `None` if the engine is missing, fails or lacks the image.
fn id_of(engine: &str, image: &str) -> Option<String> {
    let format = if engine == "buildah" { "{{.FromImageID}}" } else { "{{.Id}}" };
    let asked =
        Command::new(engine).args(["inspect", "--type", "image", "--format", format, "--", image]).output();
    Some(String::from_utf8_lossy(&asked.ok().filter(|ran| ran.status.success())?.stdout).trim().to_owned())
}
