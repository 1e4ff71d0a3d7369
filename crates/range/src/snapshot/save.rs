//! Saves the files of a range's hosts, while nothing in them runs.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use control::Home;
use evidence::{Event, Log};
use images::Unpacked;
use sandbox::{Host, HostSpec, Ids, ImageRoot, Selection, Tree};

use super::stored::{ABOUT, SavedHost, Snapshot};

/// What it takes to save one live run.
pub(crate) struct Saver {
    pub run_id: String,
    pub home: Home,
    pub log: Log,
    pub ids: Ids,
    pub disk: PathBuf,
    /// Each with its image.
    pub hosts: Vec<(HostSpec, Option<Unpacked>, Arc<Host>)>,
    /// The one that the run has started from.
    pub earlier: Option<Snapshot>,
}

fn new_id() -> io::Result<String> {
    crate::identity::random::<16>().map(hex::encode)
}

impl Saver {
    pub fn save(&self, name: &str) -> io::Result<Snapshot> {
        Snapshot::check_is_free(&self.home, name)?;
        if self.hosts.iter().any(|(spec, ..)| spec.under_workspace.is_some()) {
            return Err(io::Error::other(
                "a workspace that is an overlay cannot be saved; use `workspace_mode: copy`",
            ));
        }
        // The draft goes with the run's folder, if the supervisor dies.
        let (place, draft) = (Snapshot::place(&self.home, name)?, self.disk.with_file_name("snapshot"));
        let mut snapshot = Snapshot {
            name: name.to_owned(),
            id: new_id()?,
            run_id: self.run_id.clone(),
            taken: jiff::Timestamp::now(),
            hosts: BTreeMap::new(),
            volumes: None,
            folder: draft.clone(),
        };
        let mut save = || {
            fs::create_dir(&draft)?;
            self.while_paused(|| self.fill(&mut snapshot))?;
            fs::write(draft.join(ABOUT), serde_json::to_vec(&snapshot)?)?;
            rustix::fs::syncfs(File::open(&draft)?)?;
            place.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(&draft, &place)
        };
        save().and(sandbox::remove_tree(&draft))?;
        self.log.append(Event::SnapshotSaved { name: name.to_owned(), id: snapshot.id.clone() });
        Ok(Snapshot { folder: place, ..snapshot })
    }

    fn while_paused(&self, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let live =
            || self.hosts.iter().map(|(.., host)| host).filter(|host| !host.ended_within(Duration::ZERO));
        let done =
            live().try_for_each(|host| host.pause(true)).map_err(io::Error::other).and_then(|()| work());
        for host in live() {
            _ = host.pause(false);
        }
        done
    }

    fn fill(&self, snapshot: &mut Snapshot) -> io::Result<()> {
        for (spec, image, _) in &self.hosts {
            let mut saved = SavedHost { image: image.clone(), ..SavedHost::default() };
            if spec.image.is_some() {
                saved.changes = self.carry_over(&spec.name, snapshot)?;
                let [_, changed] = ImageRoot::own_layers(&spec.folder);
                saved.changes.push(self.pack(snapshot, self.disk.join(changed), Selection::Changes)?);
            }
            let has_its_own =
                spec.workspace_of.is_none() && spec.image.as_ref().is_none_or(|own| own.has_workspace);
            let (folder, names) =
                (self.disk.join(&spec.folder), has_its_own.then_some("workspace").into_iter());
            for name in names.chain(HostSpec::OWN_FOLDERS).filter(|name| folder.join(name).exists()) {
                saved.folders.insert(name.to_owned(), self.pack(snapshot, folder.clone(), whole(name))?);
            }
            snapshot.hosts.insert(spec.name.clone(), saved);
        }
        if self.disk.join("volumes").exists() {
            snapshot.volumes = Some(self.pack(snapshot, self.disk.clone(), whole("volumes"))?);
        }
        Ok(())
    }

    /// Gives the new snapshot the changes that the host has started with.
    fn carry_over(&self, host: &str, new: &Snapshot) -> io::Result<Vec<String>> {
        let Some((old, saved)) = self.earlier.as_ref().and_then(|old| Some((old, old.hosts.get(host)?)))
        else {
            return Ok(Vec::new());
        };
        let gone =
            |_| io::Error::other(format!("the run has started from `{}`, which has been removed", old.name));
        saved
            .changes
            .iter()
            .try_for_each(|id| fs::hard_link(old.archive(id), new.archive(id)))
            .map_err(gone)?;
        Ok(saved.changes.clone())
    }

    fn pack(&self, snapshot: &Snapshot, folder: PathBuf, selection: Selection) -> io::Result<String> {
        let id = new_id()?;
        sandbox::pack(&self.ids, Tree::Folder(folder), selection, &File::create(snapshot.archive(&id))?)
            .map(|()| id)
    }
}

fn whole(name: &str) -> Selection {
    Selection::Whole { path: Path::new("/").join(name), to: Path::new("/").join(name) }
}
