//! Runs are played without a range: the "agent" is a closure that changes a real copy of a real folder.

mod against_git;
mod commits;
mod filters;
mod keeping;
mod merging;
mod mid_run;
mod refusing;

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use evidence::{Bundle, Event, Log};
use sandbox::Treatment;

use crate::{About, Edits, Journal, OnConflict, Question, Report, Request, Resumed, Room, Work};

/// Runs a line of shell in `folder`, with none of this machine's git settings, and gives its output.
#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("umask 022; {script}")]).current_dir(folder).env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "Someone")
            .env(format!("GIT_{role}_EMAIL"), "someone@range.test");
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// It is in memory where the machine has such a folder, since `apply` syncs all that it writes.
fn temporary_folder() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

/// A user's folder, with a state folder beside it.
struct Project {
    root: tempfile::TempDir,
    folder: PathBuf,
    runs: Cell<usize>,
    /// How many bytes a run's bundle may take.
    room: Cell<u64>,
}

/// A run whose agent has yet to end.
struct Running<'a> {
    project: &'a Project,
    place: PathBuf,
    log: Log,
    resumed: Resumed,
}

impl Project {
    fn new(script: &str) -> Self {
        let root = temporary_folder();
        let folder = root.path().canonicalize().unwrap().join("project");
        fs::create_dir(&folder).unwrap();
        shell(&folder, script);
        Self { root, folder, runs: 0.into(), room: u64::MAX.into() }
    }

    /// All that `script` makes is committed on `main`.
    fn repository(script: &str) -> Self {
        let identity =
            "git config user.name Me; git config user.email me@range.test; git config commit.gpgSign false";
        Self::new(&format!("git init -qb main; {identity}; {script}; git add -A; git commit -qm First"))
    }

    #[track_caller]
    fn shell(&self, script: &str) -> String {
        shell(&self.folder, script)
    }

    fn journals(&self) -> PathBuf {
        self.root.path().join("applied")
    }

    fn start(&self, from: Option<&Edits>) -> Running<'_> {
        let id = format!("run{}", self.runs.replace(self.runs.get() + 1));
        let place = self.root.path().join(&id);
        let (host, bundle) = (place.join("agent"), place.join("bundle"));
        fs::create_dir_all(&host).and_then(|()| fs::create_dir(&bundle)).unwrap();
        let start = serde_json::json!({
            "kind": "run.start", "format": 1, "run_id": id, "proofrange": "", "stage": "closed", "verifiers": [],
            "workspace": self.folder, "branch": crate::git::branch(&self.folder),
        });
        let log = Log::create(&bundle, "", serde_json::from_value::<Event>(start).unwrap()).unwrap();
        let copy = sandbox::copy_tree(Some(&self.folder), &host.join("workspace"), None, u64::MAX, |_| {
            Ok(Treatment::Copy)
        });
        let about = About::of(&Bundle::at(bundle)).unwrap();
        let mut work = Work::begin(&place.join("work"), &host, copy.unwrap().0, about).unwrap();
        let journal = Journal::of(&self.journals(), &self.folder);
        let resumed =
            from.map(|earlier| work.go_on_from(earlier, Some(&journal)).unwrap()).unwrap_or_default();
        work.save().unwrap();
        Running { project: self, place, log, resumed }
    }

    #[track_caller]
    fn run(&self, script: &str) -> Edits {
        self.start(None).does(script).end()
    }

    fn request(&self) -> Request<'_> {
        Request {
            folder: &self.folder,
            paths: &[],
            again: false,
            commits: false,
            dry_run: false,
            on_conflict: OnConflict::Leave,
        }
    }

    /// With nobody there to agree to anything.
    fn apply(&self, edits: &Edits) -> Report {
        self.apply_as(edits, &self.request(), false)
    }

    fn apply_as(&self, edits: &Edits, request: &Request<'_>, agrees: bool) -> Report {
        crate::apply(edits, &self.journals(), request, &mut |_: Question<'_>| Ok(agrees)).unwrap()
    }

    fn undo(&self, edits: &Edits) -> Option<Report> {
        crate::undo(&edits.run.identity, &self.journals(), &self.folder).unwrap()
    }

    /// Each path but git's own, with its kind, mode and content.
    fn tree(&self) -> String {
        self.shell("find . -name .git -prune -o -printf '%p %y %m %l\n' | sort; grep -r --exclude-dir=.git '' . | sort")
    }
}

impl Running<'_> {
    fn workspace(&self) -> PathBuf {
        self.place.join("agent/workspace")
    }

    #[track_caller]
    fn does(self, script: &str) -> Self {
        shell(&self.workspace(), script);
        self
    }

    /// The work as another process finds it, with nothing but its folder to go by.
    fn work(&self) -> Work {
        let work = Work::open(&self.place.join("work")).unwrap().unwrap();
        work.take_host().unwrap();
        work
    }

    /// Records the edits, and reads them back from wherever they are kept then.
    fn end(self) -> Edits {
        let (work, bundle) = (self.work(), Bundle::at(self.place.join("bundle")));
        let mut room = Room { allowed: self.project.room.get(), free: u64::MAX, limit_was_reached: false };
        let recorded = work.edits().unwrap().0.record(&self.log, &mut room);
        if recorded.is_all_in_bundle() {
            sandbox::remove_tree(&self.place.join("work")).unwrap();
            return Edits::read(bundle).unwrap();
        }
        work.trim(recorded, None).unwrap();
        Edits::kept(&self.place.join("work"), bundle).unwrap()
    }
}

fn paths<T>(listed: &[(PathBuf, T)]) -> Vec<&str> {
    listed.iter().map(|(path, _)| path.to_str().unwrap()).collect()
}

#[track_caller]
fn assert_complete(report: &Report) {
    assert!(report.is_complete(), "skipped {:?}, conflicts {:?}", report.skipped, report.conflicts);
}
