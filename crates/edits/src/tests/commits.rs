//! The agent's commits come home with the same ids, from every repository in the workspace.

use super::*;

fn with_commits(project: &Project, edits: &Edits) -> Report {
    project.apply_as(edits, &Request { commits: true, ..project.request() }, false)
}

#[test]
fn commits_merge_with_the_users_own_before_or_after_a_plain_apply_and_can_be_undone() {
    for applies_first in [false, true] {
        let project = Project::repository("seq 30 > a; echo 1 | tee b c");
        let edits = project.run("sed -i 2s/.*/agent/ a; git commit -qam Agent; echo uncommitted >> b");
        project.shell("sed -i 29s/.*/user/ a; git commit -qam User; echo staged >> c; git add c");
        if applies_first {
            assert_complete(&project.apply(&edits));
        }
        let state = || project.shell("git rev-parse HEAD; git status -s") + &project.tree();
        let before = state();
        assert_complete(&with_commits(&project, &edits));
        assert_eq!(
            project.shell("git log --format=%s HEAD^1 HEAD^2 | sort; git status -s"),
            "Agent\nFirst\nUser\n M b\nM  c\n"
        );
        assert_eq!(project.shell("git show HEAD:a | sed -n '2p;29p'"), "agent\nuser\n");
        assert!(with_commits(&project, &edits).moved.is_empty());
        assert_complete(&project.undo(&edits).unwrap());
        assert_eq!(state(), before);
    }
}

#[test]
fn commits_that_conflict_leave_the_branch_alone_and_git_can_merge_them_after_an_undo() {
    let project = Project::repository("echo 1 | tee a b");
    let edits = project.run("echo agent | tee a b; git commit -qam Agent");
    let head = project.shell("echo mine > a; git commit -qam User; git rev-parse HEAD");
    assert_eq!(paths(&with_commits(&project, &edits).skipped), [".git"]);
    assert_eq!(project.shell("git rev-parse HEAD"), head);
    assert_complete(&project.undo(&edits).unwrap());
    assert_eq!(project.shell("git merge proofrange/run0 > /dev/null || git status -s"), "UU a\nM  b\n");
}

#[test]
fn a_commit_of_the_users_is_rewritten_or_dropped_only_if_they_agree() {
    for (work, log) in [
        ("echo 2 > a; git commit -qa --amend -m Amended", "Amended\nFirst\n"),
        ("git reset -q --hard HEAD~1; echo 2 > a; git commit -qam Other", "Other\nFirst\n"),
    ] {
        let project = Project::repository("echo 1 > a");
        let state = || project.shell("git rev-parse HEAD") + &project.tree();
        project.shell("echo precious > p; git add p; git commit -qm Precious");
        let (edits, before) = (project.run(work), state());
        assert!(!project.apply(&edits).is_complete() && !with_commits(&project, &edits).is_complete());
        assert_eq!(state(), before);
        assert_complete(&project.apply_as(&edits, &Request { commits: true, ..project.request() }, true));
        assert_eq!(project.shell("git log --format=%s; git status -s"), log);
    }
}

#[test]
fn a_dry_run_foretells_what_becomes_of_the_commits() {
    for users in [
        "true",
        "echo 2 > b; git commit -qam Mine",
        "git commit -q --amend -m Again",
        "echo 3 > a; git commit -qam Mine; echo 1 > a",
    ] {
        let project = Project::repository("echo 1 | tee a b");
        let edits = project.run("echo 2 > a; git commit -qam Agent");
        project.shell(users);
        let state =
            || project.shell("find .git -type f ! -name index | sort; git for-each-ref") + &project.tree();
        let before = state();
        let dry =
            project.apply_as(&edits, &Request { commits: true, dry_run: true, ..project.request() }, false);
        assert_eq!(state(), before);
        let real = with_commits(&project, &edits);
        assert_eq!((dry.skipped, dry.moved), (real.skipped, real.moved), "{users}");
    }
}

#[test]
fn commits_in_a_submodule_come_too() {
    let project = Project::repository(
        "git init -qb main ../library; (cd ../library; echo 1 > code; git add .; git commit -qm Library)
         git -c protocol.file.allow=always submodule -q add ../library vendor/library",
    );
    let script = "(cd vendor/library; echo 2 > code; git commit -qam Inner); git commit -qam Outer";
    let first = project.run(script);
    let edits = project
        .start(Some(&first))
        .does("test -z \"$(git status -s)\"; git -C vendor/library log | grep -q Inner")
        .end();
    assert_complete(&project.apply(&edits));
    assert_eq!(project.shell("git -C vendor/library log -1 --format=%s proofrange/run1"), "Inner\n");
    assert_complete(&with_commits(&project, &edits));
    assert_eq!(project.shell("git status -s; git log -1 --format=%s; cat vendor/library/code"), "Outer\n2\n");
}

#[test]
fn a_repository_that_the_agent_began_comes_without_its_hooks_and_settings() {
    let project = Project::new("echo 1 > a");
    let script = "mkdir inner; cd inner; git init -qb trunk; echo 1 > b; git add b; git commit -qm Inner; git tag v1
                  git config alias.odd version; echo true > .git/hooks/post-commit; git rev-parse HEAD > ../id";
    let edits = project.run(script);
    assert_complete(&project.apply(&edits));
    let id = project.shell("cat id");
    assert_eq!(
        project.shell("cd inner; git status -sb; git rev-parse trunk v1"),
        format!("## trunk\n{id}{id}")
    );
    project.shell("cd inner; ! git config alias.odd; test ! -e .git/hooks/post-commit");
    assert_complete(&project.apply(&edits));
}

#[test]
fn every_branch_tag_and_stash_comes_and_a_commit_that_cannot_is_reported() {
    let project = Project::repository("echo 1 > a; echo '*.log' > .gitignore");
    let script = "for n in 1 2; do echo stash $n > a; git stash -q; done
                  git switch -qc side; git commit -q --allow-empty -m Side; git tag -am Tag v1
                  git switch -q main; echo forced > kept.log; git add -f kept.log; git commit -qm Main; git gc -q";
    let edits = project.run(script);
    assert_complete(&project.apply(&edits));
    assert_eq!(
        project.shell("git for-each-ref --format='%(refname:short)' refs/heads refs/tags; cat kept.log; git show proofrange/run0+stash-2:a"),
        "main\nproofrange/run0+stash\nproofrange/run0+stash-2\nproofrange/run0/main\nproofrange/run0/side\nproofrange/run0/v1\nforced\nstash 1\n"
    );
    project.shell("rm -rf .git");
    assert_eq!(paths(&project.apply(&edits).skipped), [".git"]);
}

#[test]
fn the_files_of_an_agent_that_left_its_branch_or_stopped_halfway_are_asked_about() {
    let project = Project::repository("echo 1 > a");
    project.shell("git branch release; echo 2 | tee a feature; git add .; git commit -qm Feature");
    let before = project.tree();
    for (script, told) in [
        ("git switch -q release; echo fix > b; git add b; git commit -qm Fix", "ended on `release`"),
        ("git checkout -q HEAD~", "ended on an older commit"),
        (
            "git switch -qc side release; echo 3 > a; git commit -qam Side; git switch -q main; git merge side || true",
            "middle of a merge",
        ),
    ] {
        let edits = project.run(script);
        let report = with_commits(&project, &edits);
        assert!(report.skipped.iter().any(|(_, why)| why.contains(told)), "{:?}", report.skipped);
        assert_eq!(
            (project.tree(), project.shell("git log -1 --format=%s")),
            (before.clone(), "Feature\n".to_owned())
        );
    }
    let hotfix = project.run("git switch -q release; echo fix > b; git add b; git commit -qm Fix");
    project.shell("git switch -q release");
    assert_complete(&with_commits(&project, &hotfix));
    assert_eq!(project.shell("git log --format=%s; git status -s; ls"), "Fix\nFirst\na\nb\n");
}

#[test]
fn a_commit_that_the_user_dropped_is_not_merged_back_and_the_advice_works() {
    for is_the_agents in [false, true] {
        let project = Project::repository("echo 1 > a");
        let (bad, good) =
            ("echo bad > bad; git add bad; git commit -qm Bad", "echo 2 > a; git commit -qam Good");
        let edits = if is_the_agents {
            let first = project.run(bad);
            assert_complete(&with_commits(&project, &first));
            project.shell("git reset -q --hard HEAD~");
            project.start(Some(&first)).does(good).end()
        } else {
            project.shell(bad);
            let edits = project.run(good);
            project.shell("git reset -q --hard HEAD~");
            edits
        };
        let report = with_commits(&project, &edits);
        assert_complete(&project.undo(&edits).unwrap());
        project.shell(report.skipped[0].1.rsplit('`').nth(1).unwrap());
        assert_eq!(project.shell("git log --format=%s; git status -s; ls"), "Good\nFirst\na\n");
    }
}

#[test]
fn commits_that_cannot_be_merged_as_they_are_say_so() {
    for (script, told) in [
        (
            "git switch -qc side; git commit -q --allow-empty -m Side; git switch -q main".to_owned(),
            "git merge proofrange/run0",
        ),
        (format!("printf '{}' > b; git add b; git commit -qm Restore; rm b", crate::STAND_IN), "stand-in"),
        (format!("git commit -q --allow-empty -m '{}'", crate::STAND_IN), "stand-in"),
    ] {
        let project = Project::repository("echo 1 > a");
        let report = with_commits(&project, &project.run(&script));
        assert!(report.skipped[0].1.contains(told), "{:?}", report.skipped);
        assert_eq!(project.shell("git log --format=%s; git branch"), "First\n* main\n  proofrange/run0\n");
    }
}

#[test]
fn a_moved_submodule_is_told_of_and_the_advice_works() {
    let project = Project::repository(
        "git init -qb main ../library; (cd ../library; echo 1 > code; git add .; git commit -qm Library)
         git -c protocol.file.allow=always submodule -q add ../library old",
    );
    let edits = project.run("git mv old new; git commit -qm Moved; git notes add -m Note");
    let request = Request { commits: true, ..project.request() };
    assert_eq!(paths(&project.apply_as(&edits, &request, true).skipped), [".git", "old/.git"]);
    project.shell("rm -r old");
    assert_complete(&project.apply_as(&edits, &request, true));
    let look = "git submodule -q update --init --force; git status -s; git -C new log --format=%s; git notes --ref proofrange/run0/notes/commits show";
    assert_eq!(project.shell(look), "Library\nNote\n");
}

#[test]
fn work_of_the_users_that_the_commits_take_in_is_named() {
    let project =
        Project::repository("echo 1 | tee clean both mine gone crlf; echo 'crlf eol=crlf' > .gitattributes");
    project.shell("rm crlf; git checkout -q crlf; grep -q \"$(printf '\\r')\" crlf");
    project.shell("echo 2 | tee both mine untracked extended; rm gone");
    let edit = "echo 3 | tee -a clean both extended crlf new";
    for (commit, named) in [
        ("true", ""),
        ("git add clean crlf new; git commit -qm Own", ""),
        ("git add -A; git commit -qm All", "both extended gone mine untracked"),
        ("echo 4 > unseen; git add unseen; git commit -qm Unseen; rm unseen", "unseen"),
    ] {
        let swept = project.run(&format!("{edit}; {commit}")).swept_in(Some(&project.folder)).unwrap();
        assert_eq!(Vec::from_iter(swept.iter().map(|path| path.to_str().unwrap())).join(" "), named);
    }
    let unborn = Project::new("git init -qb main; echo 1 > mine");
    let edits = unborn.run("echo 1 > new; git add -A; git commit -qm First");
    assert_eq!(edits.swept_in(Some(&unborn.folder)).unwrap(), [Path::new("mine")]);
}

#[test]
fn work_that_the_commits_take_in_is_named_after_the_folder_has_moved() {
    let project = Project::repository("echo 1 > mine");
    project.shell("echo 2 > mine");
    let edits = project.run("echo 1 > new; git add -A; git commit -qm All");
    let moved = project.folder.with_file_name("moved");
    std::fs::rename(&project.folder, &moved).unwrap();
    assert_eq!(edits.swept_in(Some(&moved)).unwrap(), [Path::new("mine")]);
}

#[test]
fn a_user_on_another_branch_is_sent_back_to_the_runs() {
    let project = Project::repository("echo 1 > a");
    project.shell("git switch -qc feature; echo 1 > b; git add b; git commit -qm Feature");
    let edits = project.run("echo 2 > a; git commit -qam Agent");
    project.shell("git switch -q main");
    let report = with_commits(&project, &edits);
    assert!(report.skipped[0].1.contains("`feature`, so switch to it"), "{:?}", report.skipped);
    project.shell("git switch -q feature");
    assert_complete(&with_commits(&project, &edits));
    assert_eq!(project.shell("git log --format=%s; git status -s"), "Agent\nFeature\nFirst\n");
}

#[test]
fn an_earlier_runs_commits_are_not_missed_once_the_agent_has_committed_their_files_anew() {
    let project = Project::repository("echo 1 > a");
    let first = project.run("echo 2 >> a; git commit -qam Two");
    project.shell("git commit -q --allow-empty -m Mine");
    let second = project.start(Some(&first)).does("echo 3 >> a; git commit -qam Three").end();
    assert_complete(&with_commits(&project, &second));
    assert_eq!(project.shell("git show HEAD:a; git status -s"), "1\n2\n3\n");
}

#[test]
fn an_earlier_runs_commits_that_were_set_aside_come_by_that_runs_apply() {
    let project = Project::repository("echo 1 > a");
    let commit = |name| format!("echo 1 > {name}; git add {name}; git commit -qm {name}");
    let first = project.run(&commit("one"));
    project.shell(&commit("mine"));
    let second = project.start(Some(&first)).does(&commit("two")).end();
    assert!(with_commits(&project, &second).skipped[0].1.contains("`apply --commits` on that run"));
    assert_complete(&with_commits(&project, &first));
    assert_complete(&with_commits(&project, &second));
    assert_eq!(project.shell("git ls-files; git status -s"), "a\nmine\none\ntwo\n");
}
