//! The folder that makes a run's changes outlast its supervisor.
//!
//! | file | holds |
//! | --- | --- |
//! | `start.json` | the run, and its repositories before the agent began |
//! | `manifest` | the files that the workspace had then |
//! | `originals.tar` | the content of its text files |
//! | `host/` | the agent's own folder, once the agent is dead |
//! | `edits.json` | the list of edits, once all else has been trimmed away |
//!
//! The first four are enough to work out the edits, at any time and with no room on the disk.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use evidence::{Bundle, Refs, durable};
use sandbox::{Changed, Comparison, Facts, Manifest, RawPath, Untouched, free_bytes};
use serde::{Deserialize, Serialize};

use super::resume::Resumed;
use crate::apply::Journal;
use crate::changes::originals::{self, ORIGINALS};
use crate::changes::version::{self, Location, Step};
use crate::changes::{About, Edit, Edits, IgnoreRules, Kind, Repository, Source, Store, Version, WORKSPACE};
use crate::{refs, risk};

pub(super) const START: &str = "start.json";
/// The file of the workspace's manifest, in the work and in a copy that it has given up.
pub const MANIFEST: &str = "manifest";
pub(super) const HOST: &str = "host";
/// At most this much text is kept as originals, the most recently changed files first.
const MAX_ORIGINALS: u64 = 256 << 20;

/// The record of how a run's workspace began, from which its edits are worked out.
pub struct Work {
    pub(super) folder: PathBuf,
    pub(super) start: Start,
    /// What [`Self::edits`] has found.
    pub(super) untouched: OnceLock<Untouched>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub run: About,
    /// The agent's folder while it runs. The workspace is in there.
    pub host: RawPath,
    /// Tells whether the machine has been restarted since.
    boot: String,
    /// Work of format 1 has its manifest in here.
    #[serde(default)]
    has_manifest_apart: bool,
    #[serde(default, skip_serializing)]
    manifest: Manifest,
    refs: Vec<(RawPath, Refs)>,
    carried: Vec<(RawPath, Vec<Step>)>,
}

/// Tells one start of the machine from another.
pub fn boot_id() -> io::Result<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id")
}

impl Work {
    /// Makes `folder`, for the fresh workspace in `host` that `manifest` describes.
    pub fn begin(folder: &Path, host: &Path, mut manifest: Manifest, run: About) -> io::Result<Self> {
        fs::create_dir(folder)?;
        let workspace = host.join("workspace");
        let mut refs = Vec::new();
        for repository in refs::repositories(&manifest) {
            refs.push((RawPath(repository.clone()), refs::of(&manifest, &workspace, &repository)?));
        }
        let host = RawPath(host.to_owned());
        manifest.began = folder.metadata().map(|new| (new.mtime(), new.mtime_nsec()))?;
        let start = Start {
            run,
            host,
            boot: boot_id()?,
            has_manifest_apart: true,
            manifest,
            refs,
            carried: Vec::new(),
        };
        let work = Self { folder: folder.to_owned(), start, untouched: OnceLock::new() };
        if work.start.run.origin.is_some() || work.manifest().size().0 > 0 {
            work.keep_originals(&workspace)?;
        }
        Ok(work)
    }

    /// Keeps the content of the text files, as the base for later merges. An overlay has no originals, since
    /// its point is that nothing is copied.
    fn keep_originals(&self, workspace: &Path) -> io::Result<()> {
        let none = Edits { run: self.start.run.clone(), ..Edits::default() };
        let mut rules = IgnoreRules::without_git(&none, workspace);
        let mut wanted = Vec::new();
        for (folder, files) in self.start.manifest.folders() {
            let has_withheld = || none.run.withheld.iter().any(|path| Path::new(path).starts_with(folder));
            if !risk::in_repository(folder) && rules.ignores_all_in(folder) && !has_withheld() {
                continue;
            }
            for (name, facts) in files.filter(|(_, facts)| facts.is_file()) {
                let path = folder.join(name);
                let is_wanted = match risk::in_repository(&path) {
                    true => risk::is_git_setting(&path),
                    false => rules.cause(&path).is_none() || none.is_withheld(&path),
                };
                wanted.extend(facts.hash.filter(|_| is_wanted).map(|hash| (path, facts, hash)));
            }
        }
        wanted.sort_by_key(|(_, facts, _)| Reverse(facts.modified));
        let mut room = MAX_ORIGINALS.min(free_bytes(&self.folder)? / 8);
        let mut originals = originals::Writer::open(&self.folder.join(ORIGINALS))?;
        for (path, facts, hash) in wanted {
            // An entry of the archive has a header, and is padded.
            let Some(left) = room.checked_sub(facts.size + 1024) else { continue };
            room = left;
            originals.add(&hex::encode(hash), &Source::at(workspace, &path, Kind::File)?.into_bytes()?)?;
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

    /// Writes down the start. From now on another process can find the edits. Gives the files, for the
    /// caller to sync.
    pub fn save(&self) -> io::Result<Vec<PathBuf>> {
        let (draft, files) =
            (self.folder.join("start.draft"), [MANIFEST, START].map(|name| self.folder.join(name)));
        let [manifest, start] = &files;
        self.start.manifest.save(&draft)?;
        fs::rename(&draft, manifest)?;
        fs::write(&draft, serde_json::to_vec(&self.start)?)?;
        fs::rename(draft, start)?;
        Ok(files.into())
    }

    /// The work in `folder`. `None` if it was never saved, and so no agent can have run.
    pub fn open(folder: &Path) -> io::Result<Option<Self>> {
        let mut start: Start = match fs::read(folder.join(START)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Ok(bytes) if bytes.is_empty() => return Ok(None),
            bytes => serde_json::from_slice(&bytes?)?,
        };
        if start.has_manifest_apart {
            // A power cut in the run's first moments leaves either file empty.
            if folder.join(MANIFEST).metadata()?.len() == 0 {
                return Ok(None);
            }
            start.manifest = Manifest::load(&folder.join(MANIFEST))?;
        }
        Ok(Some(Self { folder: folder.to_owned(), start, untouched: OnceLock::new() }))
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

    /// Takes the dead agent's folder out of the range. It may be done twice. All of it can be read then, but for the
    /// workspace, which [`Self::edits`] sees to.
    pub fn take_host(&self) -> io::Result<()> {
        if !self.host().exists() {
            fs::rename(&self.start.host.0, self.host())?;
        }
        sandbox::make_readable_but(&self.host(), Some("workspace".as_ref()))
    }

    /// Makes an overlay's upper layer a plain folder, which verifiers can read. The marks of what the agent
    /// removed go with that, so they are written down first.
    pub fn flatten(&self) -> io::Result<()> {
        if self.start.manifest.is_overlay() {
            durable::sync(&self.save()?)?;
            sandbox::remove_whiteouts(&self.folder.join(WORKSPACE))?;
        }
        Ok(())
    }

    /// Compares the dead agent's workspace with its start. Also gives the number of paths that were too long to read.
    pub fn edits(&self) -> io::Result<(Edits, u64)> {
        let found = match self.compare(&self.folder) {
            Ok(found) if !found.is_locked => found,
            _ => sandbox::make_readable(&self.host()).and_then(|()| self.compare(&self.folder))?,
        };
        _ = self.untouched.set(found.untouched);
        Ok((self.edits_in(&self.folder, found.changes)?, found.too_long))
    }

    fn was_restarted(&self) -> io::Result<bool> {
        Ok(self.start.boot != boot_id()?)
    }

    pub(super) fn compare(&self, folder: &Path) -> io::Result<Comparison> {
        self.start.manifest.compare(&folder.join(WORKSPACE), self.was_restarted()?)
    }

    pub(super) fn edits_in(&self, folder: &Path, changes: Vec<Changed>) -> io::Result<Edits> {
        let Start { run, carried, .. } = &self.start;
        let (workspace, was_restarted) = (folder.join(WORKSPACE), self.was_restarted()?);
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
        Ok(Edits { run: run.clone(), all, repositories, store, ..Edits::default() })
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
