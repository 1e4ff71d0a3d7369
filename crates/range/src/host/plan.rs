//! A host before it is built: what it sees, and the environment that its commands start with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use contract::{Command, HostUser};
use images::Unpacked;
use sandbox::{Account, HostSpec, Ids, ImageRoot, Spawn};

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
    /// Takes the image's user, variables, entry point and working folder, as Docker would.
    pub(super) fn move_into(
        &mut self,
        image: Unpacked,
        host: &contract::Host,
        keeps_home: bool,
        ids: &Ids,
    ) -> Result<(), String> {
        let written = if let HostUser::OfImage(user) = &host.user { user.as_ref() } else { None };
        let written = written.or(image.settings.user.as_ref()).map_or("", String::as_str);
        let Account { name, uid, gid, mut groups, home } = Account::in_image(&image.root, written)?;
        if uid.max(gid) >= if ids.count() > 1 { ids.count() } else { u32::MAX } {
            return Err(format!("its user has the ids {uid}:{gid}, and a host has only {}", ids.count()));
        }
        groups.retain(|group| *group < ids.count());
        let images::Settings { env, entrypoint, cmd, working_dir, .. } = image.settings;
        let stated = env.iter().flatten().filter_map(|line| line.split_once('='));
        self.of_the_user.retain(|variable| !stated.clone().any(|(name, _)| name == *variable));
        let own =
            [("HOME", home.as_str()), ("USER", &name), ("LOGNAME", &name), ("HOSTNAME", &self.spec.hostname)];
        let all = own.into_iter().chain(stated);
        self.env.extend(all.map(|(name, value)| (name.to_owned(), value.to_owned())));
        // The image's arguments were written for its own entry point.
        let arguments =
            Some(host.command.argv()).filter(|words| !words.is_empty() || host.entrypoint.is_some()).or(cmd);
        let words: Vec<String> =
            [host.entrypoint.clone().or(entrypoint), arguments].into_iter().flatten().flatten().collect();
        if words.is_empty() {
            return Err("it names no command, so the host needs a `command`".to_owned());
        }
        if let Some(folder) = working_dir.filter(|folder| folder.starts_with('/') && host.workspace.is_none())
        {
            self.spec.workdir = folder.into();
        }
        let gives_workspace = host.workspace.is_none()
            && image.root.join("workspace").symlink_metadata().is_ok_and(|about| about.is_dir());
        self.command = Command::Words(words);
        self.digests.insert("image", image.digest);
        self.spec.image = Some(ImageRoot {
            folder: image.root,
            gives_workspace,
            user: name,
            uid,
            gid,
            groups,
            home: home.into(),
            keeps_home,
        });
        Ok(())
    }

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
