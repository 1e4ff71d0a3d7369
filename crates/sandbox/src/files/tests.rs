//! A used copy that has been renewed is the same as a new one. `cp -a` is the witness.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use rustix::fs::XattrFlags;

use super::copier::Copier;
use super::facts::Time;
use super::tree::Tree;
use super::{Earlier, Found, Manifest, Treatment, Untouched};

const PROJECT: &str =
    "mkdir -p a/deep b empty; for f in one two a/one a/deep/one b/one b/two; do echo $f > $f; done
    chmod +x two; ln -s a/one link";
/// Each is given two paths. Most keep the size, and some the time too.
const CHANGES: &[&str] = &[
    "tr a-z b-za < $1 | dd of=$1 conv=notrunc",
    "touch -r $1 ../time; echo X | dd of=$1 bs=1 count=1 conv=notrunc; touch -r ../time $1",
    "rm -r $1",
    "mv $1 ../away; mv $2 $1; mv ../away $2",
    "mv $1 $1-new",
    "rm -r $1; mkdir -p $1/inner; echo new > $1/inner/one",
    "rm -r $1; echo flat > $1",
    "rm -r $1; ln -s $2 $1",
    "chmod 700 $1",
    "mkdir $1/more",
    "echo more > $1/more",
];
const PATHS: &[&str] =
    &["one", "two", "link", "a", "a/one", "a/deep", "a/deep/one", "b", "b/one", "b/two", "empty"];

struct Project {
    root: tempfile::TempDir,
    manifest: Manifest,
    /// If the host has ended before the next round.
    untouched: Option<Untouched>,
    round: u32,
    /// The files that the last round has treated.
    treated: Vec<PathBuf>,
}

impl Project {
    fn new() -> Self {
        let root = tempfile::tempdir_in("/var/tmp").unwrap();
        let mut project =
            Self { root, manifest: Manifest::default(), untouched: None, round: 0, treated: Vec::new() };
        project.shell("", &format!("mkdir from to; cd from; {PROJECT}"));
        project.renew(None, |_| Treatment::Copy);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn shell(&self, folder: &str, script: &str) -> String {
        let ran = Command::new("sh").args(["-c", script]).current_dir(self.path(folder)).output().unwrap();
        String::from_utf8(ran.stdout).unwrap()
    }

    /// The file system's time, once that has passed all that has happened.
    fn next_tick(&self) -> Time {
        let now = || {
            let file = tempfile::tempfile_in(self.root.path()).unwrap().metadata().unwrap();
            (file.ctime(), file.ctime_nsec())
        };
        let first = now();
        std::iter::repeat_with(now).find(|time| *time > first).unwrap()
    }

    fn try_to_renew(
        &mut self,
        passed_up_to: Option<u32>,
        room: u64,
        treat: impl Fn(&Found<'_>) -> Treatment + Sync,
    ) -> io::Result<()> {
        let (from, to, treated) = (self.path("from"), self.path("to"), Mutex::new(Vec::new()));
        let treat = |found: &Found<'_>| {
            treated
                .lock()
                .unwrap()
                .extend(found.is_file().then(|| found.path.strip_prefix(&from).unwrap().to_owned()));
            Ok(treat(found))
        };
        self.round += 1;
        let untouched =
            self.untouched.take().unwrap_or_else(|| self.manifest.compare(&to, false).unwrap().untouched);
        self.manifest.save(&self.path("manifest"))?;
        let earlier = Earlier {
            manifest: Manifest::load(&self.path("manifest"))?,
            untouched,
            round: self.round,
            passed_up_to,
        };
        let mut tree = Tree::new(&from, Copier::into(&to, None, room)?, &treat)?.reusing(&to, earlier)?;
        tree.settled = Some(self.next_tick());
        self.manifest = tree.make()?.0;
        self.manifest.began = self.next_tick();
        self.treated = treated.into_inner().unwrap();
        self.treated.sort();
        Ok(())
    }

    fn renew(&mut self, passed_up_to: Option<u32>, treat: impl Fn(&Found<'_>) -> Treatment + Sync) {
        self.try_to_renew(passed_up_to, u64::MAX, treat).unwrap();
    }

    fn renew_as_before(&mut self) {
        self.renew(Some(self.round), |_| Treatment::Copy);
    }

    fn look(&self, folder: &str) -> String {
        let list = "find . -mindepth 1 -printf '%p %y %m %l %T@\n' | sort";
        self.shell(folder, &format!("{list}; grep -r '' . | sort"))
    }

    fn changes(&self) -> Vec<PathBuf> {
        let changes = self.manifest.compare(&self.path("to"), false).unwrap().changes;
        let mut paths = Vec::from_iter(changes.into_iter().map(|change| change.path));
        paths.sort();
        paths
    }
}

fn paths(names: &[&str]) -> Vec<PathBuf> {
    names.iter().map(PathBuf::from).collect()
}

#[test]
fn whatever_either_side_has_changed_a_renewed_copy_is_as_a_new_one() {
    let seeds = std::env::var("PROOFRANGE_TEST_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    std::thread::scope(|scope| {
        for first in 0..3 {
            scope.spawn(move || change_and_renew((first..seeds).step_by(3)));
        }
    });
}

fn change_and_renew(seeds: impl Iterator<Item = u64>) {
    for seed in seeds {
        let (mut project, mut chance) = (Project::new(), fastrand::Rng::with_seed(seed));
        for _ in 0..4 {
            for side in ["from", "to", "to"] {
                let [one, other] = [(); 2].map(|()| chance.choice(PATHS).unwrap());
                let script =
                    format!("set -- {one} {other}; {}; rm -rf ../away", chance.choice(CHANGES).unwrap());
                println!("{seed}: in {side}, {script}");
                project.shell(side, &script);
            }
            project.renew_as_before();
            project.shell("", "rm -rf witness; cp -a from witness");
            assert_eq!(project.look("to"), project.look("witness"));
            assert_eq!(project.changes(), paths(&[]));
            let files = project.shell("to", "find . ! -type d").lines().count();
            assert_eq!(project.manifest.size().0, files);
        }
    }
}

#[test]
fn only_what_has_changed_is_read_and_copied_again() {
    let mut project = Project::new();
    assert_eq!(project.treated.len(), 6);
    let stamps = |project: &Project| project.shell("to", "stat -c '%i %z' two b/two link");
    let before = stamps(&project);
    project.shell("", "echo mine > from/one; echo its > to/a/one; mv to/b to/c; mv to/c to/b; rm to/b/one");
    assert_eq!(project.changes(), paths(&["a/one", "b/one"]));
    project.renew_as_before();
    assert_eq!((&project.treated, stamps(&project)), (&paths(&["a/one", "b/one", "one"]), before));
    project.renew_as_before();
    assert_eq!(project.treated, paths(&[]));
}

/// Tools that free disk space find `node_modules` and `target` wherever they lie.
#[test]
fn what_is_removed_from_a_copy_between_two_hosts_is_copied_again() {
    let mut project = Project::new();
    project.untouched = Some(project.manifest.compare(&project.path("to"), false).unwrap().untouched);
    project.shell("to", "rm -r a/deep b/one; echo stray > empty/one; sed -i s/t/T/ b/two");
    project.renew_as_before();
    assert_eq!((project.look("to"), project.changes()), (project.look("from"), paths(&[])));
}

#[test]
fn a_file_is_judged_again_unless_it_has_passed_on_the_same_grounds() {
    let mut project = Project::new();
    project.shell("from", "echo later > new");
    project.renew_as_before();
    project.renew(Some(1), |_| Treatment::Copy);
    assert_eq!(project.treated, paths(&["new"]));
    let before = project.shell("to", "stat -c '%i %z' two");
    project.renew(None, |found| match found.bytes() {
        Some(b"one\n") => Treatment::Withhold(""),
        Some(b"a/one\n") => Treatment::Replace(b"clean\n".to_vec(), String::new()),
        _ if found.path.ends_with("b") => Treatment::Withhold(""),
        _ => Treatment::Copy,
    });
    assert_eq!(project.shell("to", "ls; cat a/one"), "a\nempty\nlink\nnew\ntwo\nclean\n");
    assert_eq!(project.shell("to", "stat -c '%i %z' two"), before);
    project.renew_as_before();
    assert_eq!(project.look("to"), project.look("from"));
}

#[test]
fn no_attribute_or_time_that_a_host_has_set_is_passed_on() {
    let mut project = Project::new();
    let mark = |project: &Project, path: &str| {
        rustix::fs::setxattr(project.path(path), "user.note", b"hello", XattrFlags::empty()).unwrap()
    };
    let is_marked = |project: &Project, path: &str| {
        rustix::fs::getxattr(project.path(path), "user.note", &mut [0; 8]).is_ok()
    };
    ["to/a", "to/one"].into_iter().for_each(|path| mark(&project, path));
    project.shell("to", "touch -d 2040-01-01 b; chmod 2755 empty");
    assert!(is_marked(&project, "to/a"));
    project.renew_as_before();
    assert!(!is_marked(&project, "to/a") && !is_marked(&project, "to/one"));
    assert_eq!(project.shell("to", "find . -newermt 2039-01-01"), "");
    assert_eq!(project.look("to"), project.look("from"));
    mark(&project, "to");
    project.try_to_renew(None, u64::MAX, |_| Treatment::Copy).unwrap_err();
}

#[test]
fn what_stays_counts_against_the_room_too() {
    let mut project = Project::new();
    project.shell("from", "head -c 1000000 /dev/urandom > large");
    project.renew_as_before();
    let error = project.try_to_renew(Some(project.round), 500_000, |_| Treatment::Copy).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::QuotaExceeded);
}

#[test]
fn a_source_that_has_only_just_changed_is_never_taken_for_unchanged() {
    let project = Project::new();
    let (from, to) = (project.path("from"), project.path("new"));
    let (manifest, _) =
        super::renew_tree(&from, &to, Earlier::default(), None, u64::MAX, |_| Ok(Treatment::Copy)).unwrap();
    let age = File::open(project.path("from/one")).unwrap().metadata().unwrap().modified().unwrap().elapsed();
    let has_a_source = manifest.known("one".as_ref()).unwrap().source.is_some();
    assert!(!has_a_source || age.unwrap().as_secs() >= 2);
    assert!(project.manifest.known("one".as_ref()).unwrap().source.is_some());
}

/// Its writer may have it mapped, and then only the first write moves a time.
#[test]
fn a_source_that_is_open_for_writing_is_copied_each_time() {
    let mut project = Project::new();
    project.shell("from", "echo more | tee -a one >> two");
    let writer = File::options().write(true).open(project.path("from/one")).unwrap();
    project.renew_as_before();
    drop(writer);
    project.renew_as_before();
    assert!(project.treated.contains(&"one".into()) && !project.treated.contains(&"a/one".into()));
}

/// In memory, a write through a mapping leaves every time as it was.
#[test]
fn a_change_that_moves_no_time_is_still_found() {
    let (project, memory) = (Project::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    let to = memory.path().join("to");
    let (mut manifest, _) =
        super::copy_tree(Some(&project.path("from")), &to, None, u64::MAX, |_| Ok(Treatment::Copy)).unwrap();
    manifest.began = project.next_tick();
    let mut known = *manifest.known("one".as_ref()).unwrap();
    known.facts.hash = Some([0; 32]);
    manifest.insert("one".as_ref(), known);
    let changes = manifest.compare(&to, false).unwrap().changes;
    assert_eq!(Vec::from_iter(changes.into_iter().map(|change| change.path)), paths(&["one"]));
}

#[test]
fn a_digest_follows_paths_and_content_and_leaves_out_what_is_apart() {
    let mut project = Project::new();
    let digests =
        |project: &Project| project.manifest.digests(|name, above| name == "deep" && above == "a").unwrap();
    let mut seen = vec![digests(&project)];
    for script in ["touch one; rmdir empty", "echo other > a/deep/one", "mv b/one b/three", "chmod -x two"] {
        project.shell("from", script);
        project.renew_as_before();
        seen.push(digests(&project));
    }
    let differ = Vec::from_iter(seen.windows(2).map(|two| [0, 1].map(|at| two[0][at] != two[1][at])));
    assert_eq!(differ, [[false, false], [true, false], [true, true], [true, true]]);
}

/// These bytes are never changed. They lie in users' state folders.
#[test]
fn both_stored_forms_of_a_manifest_still_open() {
    let project = Project::new();
    let json = r#"{"files":[["a/one","Executable",493,6,"abababababababababababababababababababababababababababababababab",[7,8],[9,10,11],true]],"lower":["/p",5,["gone"]]}"#;
    let compact = "0100016101036f6e6501ed03060120abababababababababababababababababababababababababababababababab0e1009140b01000100022f700105010004676f6e650000";
    let manifest: Manifest = serde_json::from_str(json).unwrap();
    manifest.save(&project.path("manifest")).unwrap();
    assert_eq!(hex::encode(fs::read(project.path("manifest")).unwrap()), compact);
    assert_eq!(serde_json::to_string(&Manifest::load(&project.path("manifest")).unwrap()).unwrap(), json);
}
