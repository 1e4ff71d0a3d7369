//! `apply` and `sync` while the agent is at work. Neither side loses an edit, in whatever order they come.

use proptest::prelude::*;

use super::*;
use crate::{Door, Synced};

/// It refuses what is called `secret`.
struct Open;

impl Door for Open {
    fn refusal(&self, found: &sandbox::Found<'_>) -> Option<String> {
        found.path.ends_with("secret").then(|| "no".to_owned())
    }

    fn record(&self, _: &Path, _: Option<&str>) -> std::io::Result<()> {
        Ok(())
    }
}

impl Running<'_> {
    fn live(&self) -> Work {
        Work::open(&self.place.join("work")).unwrap().unwrap()
    }

    fn apply(&self, commits: bool) -> Report {
        let request = Request { commits, ..self.project.request() };
        self.live().apply_so_far(&self.project.journals(), &request, &mut |_| Ok(false)).unwrap()
    }

    fn try_sync(&self, insists: bool) -> std::io::Result<Synced> {
        self.live().sender(&self.project.journals(), None).unwrap().send(&Open, insists)
    }

    fn sync(&self) -> Synced {
        self.try_sync(false).unwrap()
    }
}

#[test]
fn a_later_apply_brings_what_came_since_and_takes_back_what_the_agent_has() {
    let project = Project::repository("echo 0 | tee again back gone");
    let run = project.start(None).does("echo 1 | tee again back new; rm gone");
    assert_complete(&run.apply(false));
    assert_eq!(project.shell("grep '' *"), "again:1\nback:1\nnew:1\n");
    let edits = run.does("echo 2 > again; git checkout -q back gone; rm new").end();
    assert_eq!(edits.waiting(&project.journals()).unwrap().files, 4);
    assert_complete(&project.apply_as(&edits, &project.request(), true));
    assert_eq!(project.shell("grep '' *"), "again:2\nback:0\ngone:0\n");
    assert_eq!(edits.waiting(&project.journals()).unwrap().files, 0);
    project.undo(&edits);
    assert_eq!(project.shell("grep '' *"), "again:1\nback:1\nnew:1\n");
    project.undo(&edits);
    assert_eq!(project.shell("git status -s"), "");
}

#[test]
fn commits_come_in_mid_run_and_an_amended_one_still_comes_at_the_end() {
    let project = Project::repository("echo 0 > a");
    let run = project.start(None).does("echo 1 > a; git commit -qam One");
    assert_complete(&run.apply(true));
    let run = run.does("echo 2 > a; git commit -qam Two");
    assert_complete(&run.apply(false));
    let edits = run.does("echo 3 > a; git commit -qa --amend -m Three").end();
    assert_complete(&project.apply_as(&edits, &Request { commits: true, ..project.request() }, false));
    assert_eq!(project.shell("git log --format=%s; git status -s; cat a"), "Three\nOne\nFirst\n3\n");
}

#[test]
fn sync_sends_edits_and_removals_and_leaves_out_secrets_ignored_files_and_conflicts() {
    let project = Project::repository("seq 9 > both; echo 0 | tee gone clash; echo built > .gitignore");
    let run = project.start(None).does("sed -i 1s/.*/agent/ both clash");
    project.shell("sed -i 9s/.*/user/ both; echo user > clash; rm gone; mkdir built new; echo x | tee built/out new/file secret");
    let synced = run.sync();
    assert_eq!(synced.written, ["gone", "both", "new/file"]);
    assert_eq!(Vec::from_iter(synced.left.iter().map(|(path, _)| path)), ["secret", "clash"]);
    assert_eq!(
        shell(&run.workspace(), "ls; sed -n '1p;9p' both; cat clash"),
        "both\nclash\nnew\nagent\nuser\nagent\n"
    );
    assert!(run.sync().written.is_empty());
    let own = run.end().towards(&Journal::of(&project.journals(), &project.folder)).unwrap();
    assert_eq!(Vec::from_iter(own.all.iter().map(|edit| edit.path.to_str().unwrap())), ["both", "clash"]);
}

#[test]
fn sync_writes_through_no_link_of_the_agents() {
    let project = Project::new("mkdir folder ../outside; echo 0 > folder/old");
    let run = project.start(None).does("rm -r folder; ln -s ../../../outside folder");
    project.shell("echo mine > folder/new");
    assert_eq!(run.sync().left.len(), 1);
    assert_eq!(shell(&run.workspace(), "ls folder/ && echo reached"), "reached\n");
}

#[test]
fn a_run_that_goes_on_from_one_that_was_applied_and_synced_has_each_edit_once() {
    let project = Project::repository("seq 9 > a");
    let run = project.start(None).does("sed -i 1s/.*/early/ a");
    assert_complete(&run.apply(false));
    project.shell("sed -i 9s/.*/user/ a");
    run.sync();
    project.shell("sed -i 9s/.*/again/ a");
    let first = run.does("sed -i 1s/.*/late/ a").end();
    assert_complete(&project.apply(&project.start(Some(&first)).end()));
    assert_eq!(project.shell("sed -n '1p;9p' a"), "late\nagain\n");
}

#[test]
fn sync_takes_none_of_the_agents_work_back_unless_the_user_insists() {
    for (on_conflict, users) in
        [(OnConflict::Leave, "git checkout -q .; git clean -qfd"), (OnConflict::Mine, "rm new")]
    {
        let project = Project::repository("seq 9 > a");
        let run = project.start(None).does("sed -i 1s/.*/agent/ a; echo far | tee -a a new");
        if on_conflict == OnConflict::Mine {
            project.shell("sed -i 1s/.*/user/ a");
        }
        let request = Request { on_conflict, ..project.request() };
        assert_complete(&run.live().apply_so_far(&project.journals(), &request, &mut |_| Ok(false)).unwrap());
        project.shell(users);
        assert_eq!(run.sync().left.len(), 2, "{users}");
        assert_eq!(shell(&run.workspace(), "grep -c far a new"), "a:1\nnew:1\n");
        assert_eq!(run.try_sync(true).unwrap().written, ["new", "a"]);
    }
}

#[test]
fn an_undo_leaves_a_file_that_was_sent_back_since() {
    let project = Project::repository("seq 9 > a");
    let run = project.start(None).does("echo agent >> a");
    run.apply(false);
    project.shell("sed -i 1s/.*/user/ a");
    assert_eq!(run.sync().written, ["a"]);
    assert_eq!(paths(&project.undo(&run.end()).unwrap().skipped), ["a"]);
    assert_eq!(project.shell("tail -1 a"), "agent\n");
}

#[test]
fn what_the_agent_stashes_of_the_users_sent_commit_stays_in_their_folder() {
    let project = Project::repository("seq 9 > a; echo 0 | tee b gone");
    let run = project.start(None);
    project.shell("sed -i 1s/.*/user/ a; echo mine > new; rm gone; git add .; git commit -qm Mine");
    run.sync();
    let report = project.apply(&run.does("git stash -qu; echo agent > b").end());
    assert_eq!(
        (paths(&report.skipped), project.shell("git status -s")),
        (vec!["a", "gone", "new"], " M b\n".to_owned())
    );
}

#[test]
fn sync_waits_on_another_branch_and_lets_a_file_take_a_folders_place() {
    let project = Project::repository("mkdir -p part/deep; echo 0 > part/deep/a");
    let run = project.start(None);
    project.shell("git switch -qc other; rm -r part; echo file > part");
    assert!(run.try_sync(false).is_err());
    project.shell("git switch -q main");
    assert_eq!(run.sync().written, ["part/deep/a", "part"]);
    assert_eq!(shell(&run.workspace(), "cat part"), "file\n");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    /// Each side writes a line of its own, at times with what it held at the start.
    #[test]
    fn each_sides_last_word_stands(steps in prop::collection::vec((0..4u8, 0..3u8), 1..12)) {
        let project = Project::new("printf '0\\n-\\n-\\n-\\n0\\n' > a");
        let (run, mut last) = (project.start(None), [0, 0]);
        for (step, word) in steps {
            match step {
                0 => _ = (shell(&run.workspace(), &format!("sed -i 1s/.*/{word}/ a")), last[0] = word),
                1 => _ = (project.shell(&format!("sed -i 5s/.*/{word}/ a")), last[1] = word),
                2 => assert_complete(&run.apply(false)),
                _ => {
                    prop_assert!(run.try_sync(true).unwrap().left.is_empty());
                    prop_assert_eq!(shell(&run.workspace(), "sed -n '1p;5p' a"), format!("{}\n{}\n", last[0], last[1]));
                }
            }
        }
        assert_complete(&project.apply(&run.end()));
        prop_assert_eq!(project.shell("sed -n '1p;5p' a"), format!("{}\n{}\n", last[0], last[1]));
    }
}
