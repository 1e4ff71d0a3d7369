//! The folder that makes a run's changes outlast its supervisor.
//!
//! | file | holds |
//! | --- | --- |
//! | `start.json` | what the workspace had before the agent began |
//! | `originals.tar` | the content of its text files |
//! | `host/` | the agent's own folder, once the agent is dead |
//! | `edits.json` | the list of edits, once all else has been trimmed away |
//!
//! The first three are enough to work out the edits, at any time and with no room on the disk.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use evidence::{Bundle, Refs, durable};
use sandbox::{Changed, Facts, Manifest, RawPath, free_bytes};
use serde::{Deserialize, Serialize};

use super::resume::Resumed;
use crate::apply::Journal;
use crate::changes::originals::{self, ORIGINALS};
use crate::changes::version::{self, Location, Step};
use crate::changes::{
    About, Aside, Edit, Edits, IgnoreRules, Kind, LIST, Repository, Source, Store, Version, WORKSPACE,
};
use crate::{refs, risk};

const START: &str = "start.json";
pub(super) const HOST: &str = "host";
/// At most this much text is kept as originals, the most recently changed files first.
const MAX_ORIGINALS: u64 = 256 << 20;

/// The record of how a run's workspace began, from which its edits are worked out.
pub struct Work {
    pub(super) folder: PathBuf,
    pub(super) start: Start,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub run: About,
    /// In seconds and nanoseconds, as a file has its time.
    #[serde(default)]
    pub began: (i64, i64),
    /// The agent's folder while it runs. The workspace is in there.
    pub host: RawPath,
    /// Tells whether the machine has been restarted since.
    boot: String,
    manifest: Manifest,
    refs: Vec<(RawPath, Refs)>,
    carried: Vec<(RawPath, Vec<Step>)>,
}

fn boot_id() -> io::Result<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
}

impl Work {
    /// Makes `folder`, for the fresh workspace in `host` that `manifest` describes.
    pub fn begin(folder: &Path, host: &Path, manifest: Manifest, run: About) -> io::Result<Self> {
        fs::create_dir(folder)?;
        let workspace = host.join("workspace");
        let mut refs = Vec::new();
        for repository in refs::repositories(&manifest) {
            refs.push((RawPath(repository.clone()), refs::of(&manifest, &workspace, &repository)?));
        }
        let host = RawPath(host.to_owned());
        let began = folder.metadata().map(|new| (new.mtime(), new.mtime_nsec()))?;
        let start = Start { run, began, host, boot: boot_id()?, manifest, refs, carried: Vec::new() };
        let work = Self { folder: folder.to_owned(), start };
        if work.start.run.origin.is_some() {
            work.keep_originals(&workspace)?;
        }
        Ok(work)
    }

    /// Keeps the content of the text files, as the base for later merges. An overlay has no originals, since
    /// its point is that nothing is copied.
    fn keep_originals(&self, workspace: &Path) -> io::Result<()> {
        let none = Edits { run: self.start.run.clone(), ..Edits::default() };
        let mut rules = IgnoreRules::without_git(&none, workspace);
        let mut is_wanted = |path: &Path| match risk::in_repository(path) {
            true => risk::is_git_setting(path),
            false => rules.cause(path).is_none() || none.is_withheld(path),
        };
        let hashed = self.start.manifest.files().filter_map(|(path, facts)| Some((path, facts, facts.hash?)));
        let mut wanted: Vec<_> =
            hashed.filter(|(path, facts, _)| facts.is_file() && is_wanted(path)).collect();
        wanted.sort_by_key(|(_, facts, _)| Reverse(facts.modified));
        let mut room = MAX_ORIGINALS.min(free_bytes(&self.folder)? / 8);
        let mut originals = originals::Writer::open(&self.folder.join(ORIGINALS))?;
        for (path, facts, hash) in wanted {
            // An entry of the archive has a header, and is padded.
            let Some(left) = room.checked_sub(facts.size + 1024) else { continue };
            room = left;
            originals.add(&hex::encode(hash), &Source::at(workspace, path, Kind::File)?.into_bytes()?)?;
        }
        originals.finish()
    }

    /// Merges an earlier run's edits into the workspace, but for those that the journal says the user has had.
    pub fn go_on_from(&mut self, earlier: &Edits, journal: Option<&Journal>) -> io::Result<Resumed> {
        let workspace = self.start.host.0.join("workspace");
        let earlier = &journal.map_or_else(|| Ok(earlier.clone()), |journal| earlier.towards(journal))?;
        for edit in &earlier.all {
            self.start.manifest.raise(&workspace, &edit.path)?;
        }
        let mut originals = originals::Writer::open(&self.folder.join(ORIGINALS))?;
        let mut resumed =
            earlier.resume(&workspace, self.start.run.origin.as_deref(), journal, &mut originals)?;
        originals.finish()?;
        self.start.carried = resumed.carried.drain(..).map(|(path, steps)| (RawPath(path), steps)).collect();
        Ok(resumed)
    }

    /// Writes down the start. From now on another process can find the edits. Gives the file, for the
    /// caller to sync.
    pub fn save(&self) -> io::Result<PathBuf> {
        let (draft, file) = (self.folder.join("start.draft"), self.folder.join(START));
        fs::write(&draft, serde_json::to_vec(&self.start)?)?;
        fs::rename(draft, &file)?;
        Ok(file)
    }

    /// The work in `folder`. `None` if it was never saved, and so no agent can have run.
    pub fn open(folder: &Path) -> io::Result<Option<Self>> {
        match fs::read(folder.join(START)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Ok(bytes) if bytes.is_empty() => Ok(None),
            bytes => Ok(Some(Self { folder: folder.to_owned(), start: serde_json::from_slice(&bytes?)? })),
        }
    }

    /// The identity of the run.
    pub fn identity(&self) -> &str {
        &self.start.run.identity
    }

    /// What the workspace held before the agent began.
    pub fn manifest(&self) -> &Manifest {
        &self.start.manifest
    }

    /// The dead agent's folder, once [`Self::take_host`] has run.
    pub fn host(&self) -> PathBuf {
        self.folder.join(HOST)
    }

    /// Takes the dead agent's folder out of the range. It may be done twice.
    pub fn take_host(&self) -> io::Result<()> {
        if !self.host().exists() {
            fs::rename(&self.start.host.0, self.host())?;
        }
        sandbox::make_readable(&self.host())
    }

    /// Makes an overlay's upper layer a plain folder, which verifiers can read. The marks of what the agent
    /// removed go with that, so they are written down first.
    pub fn flatten(&self) -> io::Result<()> {
        if self.start.manifest.is_overlay() {
            durable::sync(&[self.save()?])?;
            sandbox::remove_whiteouts(&self.folder.join(WORKSPACE))?;
        }
        Ok(())
    }

    /// Compares the workspace with its start. Also gives the number of paths that were too long to read.
    pub fn edits(&self) -> io::Result<(Edits, u64)> {
        self.edits_in(&self.folder)
    }

    pub(super) fn edits_in(&self, folder: &Path) -> io::Result<(Edits, u64)> {
        let Start { run, manifest, boot, carried, .. } = &self.start;
        let workspace = folder.join(WORKSPACE);
        let was_restarted = *boot != boot_id()?;
        let (changes, too_long) = manifest.changes(&workspace, was_restarted)?;
        let mut carried: BTreeMap<&Path, &Vec<Step>> =
            carried.iter().map(|(path, steps)| (path.0.as_path(), steps)).collect();
        let mut all = Vec::new();
        for Changed { path, before, after } in changes {
            let carried = carried.remove(path.as_path()).cloned().unwrap_or_default();
            let before = before.map(|facts| self.version_before(&path, &facts));
            // A power cut leaves a file empty whose last write had not reached the disk.
            let is_torn = |after: &Facts| {
                was_restarted && after.size == 0 && before.as_ref().is_some_and(|before| before.size > 0)
            };
            let after = after.map(|facts| {
                Version::of(&facts, if is_torn(&facts) { Location::Nowhere } else { Location::Workspace })
            });
            all.push(Edit { path, before, carried, after });
        }
        // The agent took back an earlier run's change there, which the user may have applied meanwhile.
        for (path, steps) in carried {
            let before = self.first_version(path);
            let after = before.clone().map(|version| Version { place: Location::Workspace, ..version });
            all.push(Edit { path: path.to_owned(), before, carried: steps.clone(), after });
        }
        all.sort_by(|one, other| one.path.cmp(&other.path));
        let repositories = self.repositories(&all, &workspace)?;
        tracing::debug!(edits = all.len(), was_restarted, "compared the workspace with its start");
        let store = Store::new(None, Some(folder));
        Ok((Edits { run: run.clone(), all, repositories, store, ..Edits::default() }, too_long))
    }

    /// What the path held at the start.
    pub(super) fn first_version(&self, path: &Path) -> Option<Version> {
        self.start.manifest.facts(path).map(|facts| self.version_before(path, &facts))
    }

    /// The edit that the path would have, had the agent left it as it was at the start.
    pub(super) fn unchanged(&self, path: &Path) -> Edit {
        let carried =
            self.start.carried.iter().find(|(own, _)| own.0 == path).map(|(_, steps)| steps.clone());
        let before = self.first_version(path);
        Edit { path: path.to_owned(), after: before.clone(), before, carried: carried.unwrap_or_default() }
    }

    /// A large file was not hashed at the start. The user's own stands for it, if that has kept its size and time.
    fn version_before(&self, path: &Path, facts: &Facts) -> Version {
        let version = Version::of(facts, Location::Start);
        let of_users_file = || {
            let file = sandbox::open_beneath(File::open(self.start.run.origin.as_ref()?).ok()?, path).ok()?;
            let now = file.metadata().ok()?;
            let is_untouched = (now.len(), (now.mtime(), now.mtime_nsec())) == (facts.size, facts.modified);
            is_untouched.then(|| version::digest(&file).ok())?
        };
        Version { digest: version.digest.clone().or_else(of_users_file), ..version }
    }

    fn repositories(&self, edits: &[Edit], workspace: &Path) -> io::Result<Vec<Repository>> {
        let known: BTreeMap<&Path, &Refs> =
            self.start.refs.iter().map(|(path, refs)| (path.0.as_path(), refs)).collect();
        let mut touched = BTreeSet::new();
        for edit in edits.iter().filter(|edit| risk::in_repository(&edit.path)) {
            let is_new = |folder: &Path| {
                edit.path.ends_with("HEAD") && workspace.join(folder).join("objects").is_dir()
            };
            let new = edit.path.parent().filter(|folder| is_new(folder));
            touched.extend(new.or_else(|| edit.path.ancestors().find(|folder| known.contains_key(folder))));
        }
        let mut repositories = Vec::new();
        for path in touched {
            let before = known.get(path).map_or_else(Refs::new, |refs| (*refs).clone());
            let mut after = refs::of(&self.start.manifest, workspace, path)?;
            // A power cut can also empty a `HEAD` that the agent never touched.
            if let Some((head, old)) =
                after.get_mut("HEAD").filter(|head| head.is_empty()).zip(before.get("HEAD"))
            {
                head.clone_from(old);
            }
            repositories.push(Repository { path: path.to_owned(), before, after });
        }
        Ok(repositories)
    }

    /// Removes from the folder all that `edits` can be read without. Ignored files go too, if they take more
    /// of the disk than is left free. Gives their number.
    pub fn trim(self, mut edits: Edits) -> io::Result<usize> {
        // The agent's home and temporary files go first, to make room.
        sandbox::remove_all_but(&self.host(), |path| path.starts_with("workspace"))?;
        let dropped = drop_ignored_if_short(&mut edits, &self.folder.join(WORKSPACE))?;
        let draft = self.folder.join("originals.draft");
        File::create(&draft)?;
        let mut originals = originals::Writer::open(&draft)?;
        for mut edit in edits.all.iter().cloned() {
            let path = edit.path.clone();
            for version in edit.earlier_mut().filter(|version| matches!(version.place, Location::Start)) {
                if let Some((digest, bytes)) = version.digest.as_ref().zip(edits.bytes(&path, version)) {
                    originals.add(digest, &bytes)?;
                }
            }
        }
        originals.finish()?;
        // From here on the list stands for the start, and no longer needs the rest.
        edits.save(&self.folder)?;
        fs::rename(draft, self.folder.join(ORIGINALS))?;
        let in_workspace = edits.all.iter().filter(|edit| is_in_workspace(edit));
        let needed: HashSet<&Path> = in_workspace.map(|edit| edit.path.as_path()).collect();
        sandbox::remove_all_but(&self.folder.join(WORKSPACE), |path| needed.contains(path))?;
        fs::remove_file(self.folder.join(START))?;
        let files = needed.iter().map(|path| self.folder.join(WORKSPACE).join(path));
        durable::sync(&Vec::from_iter(files.chain([self.folder.join(ORIGINALS)])))?;
        Ok(dropped)
    }

    /// Whether [`Self::trim`] has replaced the record of the start with the list of edits.
    pub fn is_trimmed(folder: &Path) -> bool {
        folder.join(LIST).exists()
    }
}

fn is_in_workspace(edit: &Edit) -> bool {
    edit.after.as_ref().is_some_and(|after| matches!(after.place, Location::Workspace))
}

fn drop_ignored_if_short(edits: &mut Edits, workspace: &Path) -> io::Result<usize> {
    let is_output = |(edit, aside): &(&Edit, _)| *aside == Some(Aside::Ignored) && is_in_workspace(edit);
    let output: Vec<bool> = edits.select_all().iter().map(is_output).collect();
    let ignored: Vec<&mut Edit> =
        edits.all.iter_mut().zip(output).filter_map(|(edit, is_output)| is_output.then_some(edit)).collect();
    // A sparse file takes less than its size.
    let found = ignored.iter().filter_map(|edit| workspace.join(&edit.path).symlink_metadata().ok());
    if found.map(|found| found.blocks() * 512).sum::<u64>() <= free_bytes(workspace)? {
        return Ok(0);
    }
    let count = ignored.len();
    for version in ignored.into_iter().filter_map(|edit| edit.after.as_mut()) {
        version.place = Location::Nowhere;
    }
    Ok(count)
}

impl Edits {
    /// The edits of the run whose work was kept in `folder`.
    pub fn kept(folder: &Path, bundle: Bundle) -> io::Result<Self> {
        if Work::is_trimmed(folder) {
            return Self::load(folder, Some(bundle));
        }
        let work = Work::open(folder)?.ok_or(io::ErrorKind::NotFound)?;
        Ok(work.edits()?.0)
    }

    /// Whether any of their content is to be read from the bundle.
    pub fn rests_on_bundle(&self) -> bool {
        let mut versions = self.all.iter().flat_map(|edit| edit.before.iter().chain(&edit.after));
        versions.any(|version| matches!(version.place, Location::Bundle(_)))
    }
}
