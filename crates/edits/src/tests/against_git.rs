//! Random edits, commits, reverts, `apply`s and `--from`s, with git's own merge as the reference.
//!
//! Beside the project, each file has a history of its own in a reference repository. An edit is a commit
//! there, and `apply` and `--from` are merges. Where git merges cleanly, the file must be what git made.
//! Where it does not, the conflict must be reported, and the user's file must be as it was.

use std::rc::Rc;

use fastrand::Rng;

use super::*;

const FILES: [&str; 2] = ["a", "folder/b"];
const SEEDS: u64 = 12;
const STEPS: usize = 16;

/// A file's content, and the commit that has it in the reference repository.
#[derive(Clone)]
struct State {
    text: Option<String>,
    commit: String,
}

struct Reference(tempfile::TempDir);

impl Reference {
    fn new() -> Self {
        let folder = temporary_folder();
        shell(folder.path(), "git init -q");
        Self(folder)
    }

    fn commit(&self, text: Option<String>, parents: &[&State], rng: &mut Rng) -> State {
        fs::write(self.0.path().join("text"), text.as_deref().unwrap_or("")).unwrap();
        let entry = if text.is_some() {
            r"printf '100644 blob %s\tfile\n' $(git hash-object -w text)"
        } else {
            "true"
        };
        let parents: String = parents.iter().map(|parent| format!(" -p {}", parent.commit)).collect();
        let script = format!("git commit-tree $({entry} | git mktree){parents} -m {}", rng.u64(..));
        State { text, commit: shell(self.0.path(), &script).trim().to_owned() }
    }

    /// `None` for a conflict.
    fn merge(&self, ours: &State, theirs: &State, rng: &mut Rng) -> Option<State> {
        let script = format!(
            "if tree=$(git merge-tree --write-tree {} {}); then git show $tree:file 2> /dev/null || echo absent; else echo conflict; fi",
            ours.commit, theirs.commit
        );
        match shell(self.0.path(), &script).as_str() {
            "conflict\n" => None,
            "absent\n" => Some(self.commit(None, &[ours, theirs], rng)),
            text => Some(self.commit(Some(text.to_owned()), &[ours, theirs], rng)),
        }
    }
}

/// Every new line is unlike any other, so that only one merge is right.
fn edited(text: Option<&str>, rng: &mut Rng) -> Option<String> {
    let (mut lines, new): (Vec<String>, _) =
        (text.unwrap_or("").lines().map(str::to_owned).collect(), rng.u64(..).to_string());
    match rng.u8(..12) {
        _ if lines.len() < 2 => lines.extend((0..16).map(|line| format!("{new}.{line}"))),
        0 => return None,
        1..=2 => _ = lines.remove(rng.usize(..lines.len())),
        3..=7 => lines.insert(rng.usize(..=lines.len()), new),
        _ => *rng.choice(lines.iter_mut()).unwrap() = new,
    }
    Some(lines.join("\n") + "\n")
}

fn read(folder: &Path) -> Vec<Option<String>> {
    FILES.iter().map(|name| fs::read_to_string(folder.join(name)).ok()).collect()
}

fn texts(states: &[State]) -> Vec<Option<String>> {
    states.iter().map(|state| state.text.clone()).collect()
}

struct Play {
    rng: Rng,
    project: Rc<Project>,
    reference: Reference,
    /// The user's files.
    files: Vec<State>,
    /// Each version that they have had, to go back to.
    past: Vec<(usize, Option<String>)>,
    /// Each run, with its files and its commit.
    runs: Vec<(Edits, Vec<State>, Option<String>)>,
    story: String,
    clean_merges: usize,
    conflicts: usize,
}

impl Play {
    fn new(seed: u64) -> Self {
        let (mut rng, reference) = (Rng::with_seed(seed), Reference::new());
        let project = Rc::new(Project::repository("mkdir folder; seq 16 > a; seq 21 36 > folder/b"));
        let files =
            read(&project.folder).into_iter().map(|text| reference.commit(text, &[], &mut rng)).collect();
        let story = format!("seed {seed}:");
        Self {
            rng,
            project,
            reference,
            files,
            past: Vec::new(),
            runs: Vec::new(),
            story,
            clean_merges: 0,
            conflicts: 0,
        }
    }

    fn write(&mut self, folder: &Path, file: usize, old: &State, text: Option<String>) -> State {
        let path = folder.join(FILES[file]);
        match &text {
            Some(text) => {
                fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap()
            }
            None => _ = fs::remove_file(path),
        }
        self.reference.commit(text, &[old], &mut self.rng)
    }

    fn user_edits(&mut self, reverts: bool) {
        let (file, text) = match self.rng.choice(self.past.clone()).filter(|_| reverts) {
            Some(earlier) => earlier,
            None => {
                let file = self.rng.usize(..FILES.len());
                (file, edited(self.files[file].text.as_deref(), &mut self.rng))
            }
        };
        self.story += &format!("\nthe user {} {}", if reverts { "reverts" } else { "edits" }, FILES[file]);
        self.files[file] = self.write(&self.project.folder.clone(), file, &self.files[file].clone(), text);
    }

    /// What git makes of each file, and which of them conflict.
    fn merged(&mut self, run: usize) -> (Vec<State>, Vec<&'static str>) {
        let (mut states, mut conflicts) = (self.files.clone(), Vec::new());
        for (file, name) in FILES.into_iter().enumerate() {
            let (ours, theirs) = (&self.files[file], &self.runs[run].1[file]);
            match self.reference.merge(ours, theirs, &mut self.rng) {
                Some(state) => {
                    self.clean_merges += usize::from(state.text != ours.text && state.text != theirs.text);
                    states[file] = state;
                }
                None => conflicts.push(name),
            }
        }
        self.conflicts += conflicts.len();
        (states, conflicts)
    }

    fn run(&mut self, project: &Project, from: Option<usize>) {
        self.story += &format!("\nrun {} starts, from {from:?}", self.runs.len());
        project.room.set(if self.rng.bool() { u64::MAX } else { 0 });
        let running = project.start(from.map(|run| &self.runs[run].0));
        let (mut files, conflicts) = from.map_or((self.files.clone(), Vec::new()), |run| self.merged(run));
        assert_eq!(
            running.resumed.conflicts,
            Vec::from_iter(conflicts.iter().map(PathBuf::from)),
            "{}",
            self.story
        );
        assert_eq!(read(&running.workspace()), texts(&files), "{}", self.story);
        for _ in 0..self.rng.usize(1..3) {
            let file = self.rng.usize(..FILES.len());
            let text = edited(files[file].text.as_deref(), &mut self.rng);
            self.story += &format!("\n  its agent edits {}", FILES[file]);
            files[file] = self.write(&running.workspace(), file, &files[file], text);
        }
        let commit = "git add -A; git commit -q --allow-empty -m Agent; git rev-parse HEAD";
        let commit = self.rng.bool().then(|| shell(&running.workspace(), commit));
        if self.rng.bool() {
            self.user_edits(false);
        }
        self.runs.push((running.end(), files, commit));
    }

    fn apply(&mut self, run: usize) {
        self.story += &format!("\nrun {run} is applied");
        let (files, conflicts) = self.merged(run);
        let (edits, _, commit) = &self.runs[run];
        let report = self.project.apply_as(edits, &self.project.request(), true);
        assert_eq!(paths(&report.conflicts), conflicts, "{}", self.story);
        assert_eq!(read(&self.project.folder), texts(&files), "{}", self.story);
        assert!(
            report.skipped.iter().all(|(_, why)| why.contains("you took it back")),
            "{:?} {}",
            report.skipped,
            self.story
        );
        if let Some(commit) = commit {
            assert_ne!(self.project.shell(&format!("git branch --contains {commit}")), "", "{}", self.story);
        }
        if !report.written.is_empty() && self.rng.u8(..5) == 0 {
            self.story += ", and undone";
            assert_complete(&self.project.undo(edits).unwrap());
            assert_eq!(read(&self.project.folder), texts(&self.files), "{}", self.story);
        } else {
            self.files = files;
        }
    }
}

/// Gives the number of true merges that the seed led to, and the number of conflicts.
fn play(seed: u64) -> (usize, usize) {
    let mut play = Play::new(seed);
    let project = Rc::clone(&play.project);
    for _ in 0..STEPS {
        play.past.extend(texts(&play.files).into_iter().enumerate());
        // Recent runs are the likeliest to be used.
        let run =
            (!play.runs.is_empty()).then(|| play.runs.len() - 1 - play.rng.usize(..play.runs.len().min(3)));
        match (play.rng.u8(..12), run) {
            (0, _) => play.user_edits(false),
            (1..=2, _) => play.user_edits(true),
            (3, _) => _ = project.shell("git add -A; git commit -q --allow-empty -m User"),
            (4..=6, Some(run)) => play.run(&project, Some(run)),
            (7..=10, Some(run)) => play.apply(run),
            _ => play.run(&project, None),
        }
    }
    (play.clean_merges, play.conflicts)
}

#[test]
fn no_byte_of_either_side_is_lost_without_a_reported_conflict() {
    let seeds = std::env::var("PROOFRANGE_TEST_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let (mut clean_merges, mut conflicts) = (0, 0);
    // Each seed takes hundreds of runs of git, so several are played side by side.
    for group in Vec::from_iter(0..seeds).chunks(SEEDS as usize) {
        for thread in Vec::from_iter(group.iter().map(|&seed| std::thread::spawn(move || play(seed)))) {
            let counts = thread.join().unwrap();
            (clean_merges, conflicts) = (clean_merges + counts.0, conflicts + counts.1);
        }
    }
    assert!(
        clean_merges >= 10 && conflicts >= 10,
        "only {clean_merges} true merges and {conflicts} conflicts"
    );
}
