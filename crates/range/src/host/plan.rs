//! A host before it is built: what it sees, and the environment that its commands start with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use contract::Command;
use sandbox::{HostSpec, Spawn};

use crate::inherited::Inheritance;

pub(super) const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A service with `gives` finds its password of the run here.
pub(crate) const PASSWORD: &str = "PROOFRANGE_PASSWORD";

/// A host before it is built.
#[derive(Clone)]
pub(crate) struct Plan {
    pub spec: HostSpec,
    pub env: BTreeMap<String, String>,
    /// The variables that only tell who the user is, and so change for a command of another user.
    pub of_the_user: Vec<&'static str>,
    /// The host's own, with its image's entry point.
    pub command: Command,
    /// Of its `image`, its `programs` and its `packages`.
    pub digests: BTreeMap<&'static str, String>,
    /// The variables that it has from services.
    pub given: Vec<String>,
    /// Its image, without what a snapshot adds.
    pub base: Option<images::Unpacked>,
    pub preparation: Option<Preparation>,
    /// What it has of the user's own, which is yet to be searched for secrets.
    pub inherited: Inheritance,
    /// Files under what it is shown, each with the text that it gets in its place.
    pub cleaned: Vec<(PathBuf, String)>,
}

/// A snapshot that is yet to be made.
#[derive(Clone)]
pub(crate) struct Preparation {
    pub command: Command,
    pub workspace: PathBuf,
    pub snapshot: PathBuf,
}

impl Plan {
    pub fn spawn(&self, command: &Command) -> Spawn {
        Spawn { argv: command.argv(), env: self.env.clone(), ..Spawn::default() }
    }

    /// A verifier's PATH has only read-only folders and those of an image, where the agent can have planted nothing.
    pub fn spawn_verifier(&self, command: &Command) -> Spawn {
        let mut spawn = self.spawn(command);
        let path = spawn.env.remove("PATH").unwrap_or_default();
        let is_of_the_image = |folder: &str| {
            let shared =
                self.spec.volumes.iter().map(|(_, path)| path.as_path()).chain([Path::new("/workspace")]);
            self.spec.image.is_some()
                && folder.starts_with('/')
                && !shared.into_iter().any(|own| Path::new(folder).starts_with(own))
        };
        let is_read_only = |folder: &Path| {
            let mut writable = self.spec.own_path.iter().chain(self.spec.layers.iter().map(|(path, _)| path));
            match writable.find(|top| folder.starts_with(top)) {
                Some(top) => self.spec.view.covers_from(top, folder),
                None => self.spec.view.covers(folder),
            }
        };
        let safe = path.split(':').filter(|folder| {
            (is_read_only(Path::new(folder)) || is_of_the_image(folder)) && !folder.contains("..")
        });
        spawn.env.insert("PATH".to_owned(), safe.chain([SYSTEM_PATH]).collect::<Vec<_>>().join(":"));
        spawn
    }
}
