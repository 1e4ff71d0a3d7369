//! A snapshot in the state folder.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

use control::Home;
use evidence::{Bundle, Event};
use images::Unpacked;
use serde::{Deserialize, Serialize};

pub(super) const ABOUT: &str = "about.json";

/// What was saved. Each archive goes by an id that no other has.
#[derive(Clone, Serialize, Deserialize)]
pub struct Snapshot {
    pub name: String,
    /// It tells this one from any other of its name.
    pub id: String,
    /// The run that it was taken of.
    pub run_id: String,
    pub taken: jiff::Timestamp,
    pub(super) hosts: BTreeMap<String, SavedHost>,
    pub(super) volumes: Option<String>,
    #[serde(skip)]
    pub(super) folder: PathBuf,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SavedHost {
    /// The image under it, whose layers stay in the cache for its sake.
    pub image: Option<Unpacked>,
    /// What has been changed of that, the oldest first.
    pub changes: Vec<String>,
    /// Its workspace, home and temporary folders, by their names in its folder.
    pub folders: BTreeMap<String, String>,
}

fn all(home: &Home) -> PathBuf {
    home.root().join("snapshots")
}

impl Snapshot {
    /// Where the one with this name is, or would be.
    pub(super) fn place(home: &Home, name: &str) -> io::Result<PathBuf> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if name.is_empty() || name.len() > 100 || name.starts_with(['.', '-']) || !name.chars().all(is_plain)
        {
            return Err(io::Error::other(
                "a snapshot's name has up to 100 letters, digits, `-`, `_` and `.`",
            ));
        }
        Ok(all(home).join(name))
    }

    /// Refuses a name that is not one, or that is taken.
    pub fn check_is_free(home: &Home, name: &str) -> io::Result<()> {
        match Self::place(home, name)?.exists() {
            true => Err(io::Error::other(format!(
                "there is a snapshot `{name}` already; `snapshot --remove` removes it"
            ))),
            false => Ok(()),
        }
    }

    /// Reads the one with this name.
    pub fn named(home: &Home, name: &str) -> io::Result<Self> {
        let folder = Self::place(home, name)?;
        let about = fs::read(folder.join(ABOUT)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                io::Error::other(format!("there is no snapshot `{name}`; `snapshot --list` has all"))
            }
            _ => error,
        })?;
        Ok(Self { folder, ..serde_json::from_slice(&about)? })
    }

    /// The one that a run has started from, if any. It must still be there.
    pub fn under(home: &Home, run: &Bundle) -> io::Result<Option<Self>> {
        let mut start =
            run.events()?.map_while(Result::ok).take_while(|event| !matches!(event, Event::RunReady { .. }));
        let used = start.find_map(|event| {
            if let Event::SnapshotUsed { name, id } = event { Some((name, id)) } else { None }
        });
        let Some((name, id)) = used else { return Ok(None) };
        let gone = || {
            io::Error::other(format!("that run started from the snapshot `{name}`, which has been removed"))
        };
        Self::named(home, &name).ok().filter(|own| own.id == id).map(Some).ok_or_else(gone)
    }

    /// All of them, the oldest first.
    pub fn list(home: &Home) -> Vec<Self> {
        let entries = fs::read_dir(all(home)).into_iter().flatten().flatten();
        let mut found =
            Vec::from_iter(entries.filter_map(|entry| Self::named(home, entry.file_name().to_str()?).ok()));
        found.sort_by_key(|one| one.taken);
        found
    }

    /// Removes the one with this name. Those that were taken of runs from it stay whole.
    pub fn remove(home: &Home, name: &str) -> io::Result<()> {
        let own = Self::named(home, name)?;
        let doomed = own.folder.with_file_name(format!(".{}", own.id));
        fs::rename(&own.folder, &doomed).and_then(|()| fs::remove_dir_all(doomed))
    }

    /// The layers of its images.
    pub(crate) fn layers(self) -> impl Iterator<Item = PathBuf> {
        self.hosts.into_values().filter_map(|host| host.image).flat_map(|image| image.layers.0)
    }

    /// How many bytes it takes.
    pub fn size(&self) -> u64 {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.metadata().ok()).map(|about| about.len()).sum()
    }

    pub(super) fn archive(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.tar"))
    }
}
