//! Both sides' edits survive, and nothing of the user's is destroyed unasked.

use super::*;

const LINES: &str = "seq 30 > a; echo old > b";

#[test]
fn edits_to_different_lines_both_survive_even_if_the_user_edits_during_the_run() {
    for project in [Project::new(LINES), Project::repository(LINES)] {
        let running = project.start(None).does("sed -i 2s/.*/agent/ a");
        project.shell("sed -i 29s/.*/user/ a");
        let edits = running.end();
        let next = project.start(Some(&edits));
        assert_eq!(shell(&next.workspace(), "sed -n '2p;29p' a"), "agent\nuser\n");
        assert_complete(&project.apply(&edits));
        assert_eq!(project.shell("sed -n '2p;29p' a; wc -l < a"), "agent\nuser\n30\n");
    }
}

#[test]
fn one_conflict_holds_back_no_other_file_and_can_be_settled_in_three_ways() {
    let marked = "<<<<<<< yours\nmine\n=======\nagent\n>>>>>>> agent\n";
    for (on_conflict, settled) in
        [(OnConflict::Mark, marked), (OnConflict::Agent, "agent\n"), (OnConflict::Mine, "mine\n")]
    {
        let project = Project::repository(LINES);
        let edits = project.run("echo agent | tee b c");
        project.shell("echo mine > b; git commit -qam Mine");
        let report = project.apply(&edits);
        assert_eq!((paths(&report.conflicts), paths(&report.written)), (vec!["b"], vec!["c"]));
        assert_eq!(project.shell("cat b"), "mine\n");
        let report = project.apply_as(&edits, &Request { on_conflict, ..project.request() }, false);
        assert_eq!(report.is_complete(), on_conflict != OnConflict::Mark);
        assert_eq!(project.shell("cat b"), settled);
        assert_complete(&project.apply(&edits));
    }
}

#[test]
fn what_the_user_took_back_stays_out_until_it_is_asked_for_again() {
    let project = Project::repository(LINES);
    let first = project.run("echo agent | tee b new kept");
    assert_complete(&project.apply(&first));
    project.shell("git checkout b; rm new");
    let second = project.start(Some(&first)).does("test ! -e new; grep -q old b; echo more >> kept").end();
    assert_complete(&project.apply(&second));
    assert_eq!(paths(&project.apply(&first).skipped), ["b", "new"]);
    assert_eq!(project.shell("ls; cat b kept"), "a\nb\nkept\nold\nagent\nmore\n");
    project.apply_as(&first, &Request { again: true, ..project.request() }, false);
    assert_eq!(project.shell("cat b new"), "agent\nagent\n");
}

#[test]
fn a_later_run_that_takes_an_earlier_ones_change_back_does_so_at_home_too() {
    let project = Project::repository(LINES);
    let first = project.run("echo agent | tee b new");
    let second = project.start(Some(&first)).does("git checkout b; rm new").end();
    let before = project.tree();
    assert_complete(&project.apply(&first));
    assert_complete(&project.apply(&second));
    assert_eq!(project.tree(), before);
}

#[test]
fn two_applies_at_once_lose_no_edit() {
    let project = Project::repository("seq 100 > a");
    let bundles: Vec<PathBuf> = (1..=8)
        .map(|run| project.run(&format!("sed -i {run}0s/$/-{run}/ a")))
        .map(|edits| project.root.path().join(edits.run.id).join("bundle"))
        .collect();
    let (journals, request, gate) =
        (project.journals(), project.request(), std::sync::Barrier::new(bundles.len()));
    std::thread::scope(|scope| {
        for bundle in &bundles {
            scope.spawn(|| {
                let edits = Edits::read(Bundle::at(bundle.clone())).unwrap();
                gate.wait();
                assert_complete(&crate::apply(&edits, &journals, &request, &mut |_| Ok(false)).unwrap());
            });
        }
    });
    assert_eq!(project.shell("grep -c - a"), "8\n");
}

#[test]
fn a_file_that_the_user_saves_while_a_question_waits_is_not_overwritten() {
    let project = Project::repository(LINES);
    let edits = project.run("echo agent | tee b .envrc");
    let mut saves = |question: Question<'_>| {
        if matches!(question, Question::File { .. }) {
            project.shell("echo mine >> b");
        }
        Ok(true)
    };
    let report = crate::apply(&edits, &project.journals(), &project.request(), &mut saves).unwrap();
    assert_eq!((paths(&report.conflicts), project.shell("cat b")), (vec!["b"], "old\nmine\n".to_owned()));
}

#[test]
fn what_git_cannot_restore_is_destroyed_only_with_consent() {
    let project = Project::repository("seq 30 > reset; echo 1 | tee clean edited");
    project.shell("echo mine >> reset; echo mine >> edited; for name in cleaned emptied moved; do echo $name > $name; done");
    let edits = project
        .run("git checkout reset; rm clean cleaned; : > emptied; mv moved renamed; echo agent >> edited");
    let report = project.apply(&edits);
    assert_eq!(paths(&report.skipped), ["cleaned", "emptied", "reset"]);
    assert_eq!(paths(&report.written), ["clean", "edited", "moved", "renamed"]);
    assert_eq!(project.shell("cat cleaned emptied; tail -1 reset"), "cleaned\nemptied\nmine\n");
    assert_complete(&project.apply_as(&edits, &project.request(), true));
    assert_eq!(project.shell("ls; cat emptied; tail -1 reset"), "edited\nemptied\nrenamed\nreset\n30\n");
}

#[test]
fn a_long_line_or_a_large_file_that_git_lacks_is_replaced_only_with_consent() {
    let project = Project::repository("echo 1 > a");
    project.shell("echo 1.0 > version; seq -s, 100 > list; truncate -s 70M large mode");
    let report = project.apply(&project.run("echo 2 | tee version list large; chmod +x mode"));
    assert_eq!(
        (paths(&report.skipped), paths(&report.written)),
        (vec!["large", "list"], vec!["mode", "version"])
    );
}

#[test]
fn a_part_of_the_repository_is_told_from_another_folder_within_one() {
    let project = Project::repository("mkdir sub; echo 1 > sub/a");
    let edits = project.run("echo 1 > sub/new");
    project.shell("mkdir out; git clone -q . ../clone; mkdir ../clone/vendor; cp -r sub ../clone/vendor; git -C ../clone add .");
    let (own, clone) = (&project.folder, &project.folder.with_file_name("clone"));
    for (top, inside, is_a_part) in [
        (own, "sub", true),
        (clone, "sub", true),
        (own, "out", false),
        (clone, "", false),
        (clone, "vendor", false),
    ] {
        assert_eq!(edits.top_meant_by(&top.join(inside)).as_ref(), is_a_part.then_some(top), "{inside}");
    }
}

#[test]
fn another_branch_is_asked_about() {
    let project = Project::repository(LINES);
    project.shell("git switch -qc feature");
    let edits = project.run("echo agent > b");
    project.shell("git switch -q main");
    let report = project.apply(&edits);
    assert!(
        report.skipped[0].1.contains("began on `feature`, and `main` is checked out"),
        "{:?}",
        report.skipped
    );
    assert_eq!(project.shell("cat b; git switch -q feature"), "old\n");
    assert_complete(&project.apply(&edits));
}

#[test]
fn an_undo_restores_every_file_and_keeps_later_edits() {
    let project = Project::new(
        "seq 30 > a; mkdir old; echo x > old/gone; chmod 640 old/gone; ln -s a link; echo x > mode",
    );
    let edits = project.run("sed -i 2s/.*/agent/ a; rm -r old link; echo file | tee old link; chmod +x mode; mkdir new; echo x > new/x");
    let before = project.tree();
    assert!(project.undo(&edits).is_none());
    assert_complete(&project.apply_as(&edits, &project.request(), true));
    assert_complete(&project.undo(&edits).unwrap());
    assert_eq!(project.tree(), before);

    assert_complete(&project.apply_as(&edits, &project.request(), true));
    project.shell("sed -i 29s/.*/user/ a; echo mine >> new/x");
    assert_eq!(paths(&project.undo(&edits).unwrap().conflicts), ["new/x"]);
    assert_eq!(
        project.shell("sed -n '2p;29p' a; cat new/x old/gone; echo x > new/x"),
        "2\nuser\nx\nmine\nx\n"
    );
    assert_eq!(paths(&project.undo(&edits).unwrap().written), ["new/x"]);
    assert!(project.undo(&edits).is_none());
}

#[test]
fn binary_files_and_removals_conflict_and_lose_nothing() {
    let project = Project::repository(r"printf '\0a\n\n\nb' > binary; echo 1 | tee theirs-gone ours-gone");
    let edits = project.run(r"printf '\0A\n\n\nb' > binary; rm theirs-gone; echo 2 | tee ours-gone both");
    project.shell(r"printf '\0a\n\n\nB' > binary; rm ours-gone; echo 3 | tee theirs-gone both");
    let before = project.tree();
    let report = project.apply_as(&edits, &project.request(), true);
    assert_eq!(paths(&report.conflicts), ["binary", "both", "ours-gone", "theirs-gone"]);
    assert_eq!(project.tree(), before);
}

#[test]
fn the_stand_in_for_a_withheld_version_replaces_no_file_unasked() {
    let project = Project::repository(LINES);
    let edits = project.run(&format!("printf '{0}' > a; printf '{0}more' | tee b log", crate::STAND_IN));
    let report = project.apply(&edits);
    assert_eq!((paths(&report.skipped), paths(&report.written)), (vec!["a", "b"], vec!["log"]));
    assert_eq!(paths(&project.apply_as(&edits, &project.request(), true).skipped), ["a"]);
}

#[test]
fn what_a_killed_apply_left_is_cleared_by_the_next() {
    let project = Project::repository(LINES);
    let edits = project.run("echo agent | tee b c");
    project.shell("mkdir .proofrange-apply-left; echo agent | tee b .proofrange-apply-left/1");
    assert_complete(&project.apply(&edits));
    assert_eq!(project.shell("git status -s"), " M b\n?? c\n");
}

#[test]
fn the_users_edit_follows_a_file_that_the_agent_moved() {
    let project = Project::repository(LINES);
    let edits = project.run("mv a moved; sed -i 2s/.*/agent/ moved; seq 100 130 > unlike");
    project.shell("sed -i 29s/.*/user/ a");
    let before = project.tree();
    assert_complete(&project.apply(&edits));
    assert_eq!(project.shell("ls; sed -n '2p;29p' moved"), "b\nmoved\nunlike\nagent\nuser\n");
    assert_complete(&project.undo(&edits).unwrap());
    assert_eq!(project.tree(), before);
}

#[test]
fn a_moved_file_stays_where_it_is_if_its_new_place_cannot_be_written() {
    let project = Project::repository(LINES);
    let edits = project.run("mkdir lib; mv a lib/moved");
    project.shell("sed -i 29s/.*/user/ a; echo mine > lib");
    let before = project.tree();
    assert_eq!(paths(&project.apply_as(&edits, &project.request(), true).conflicts), ["a", "lib/moved"]);
    assert_eq!(project.tree(), before);
    project.shell("rm lib");
    assert_complete(&project.apply(&edits));
    assert_eq!(project.shell("sed -n 29p lib/moved; test ! -e a"), "user\n");
}

#[test]
fn an_undo_keeps_a_moved_file_until_its_old_place_is_free() {
    let project = Project::repository(LINES);
    let edits = project.run("mv a moved");
    project.shell("sed -i 29s/.*/user/ a");
    assert_complete(&project.apply(&edits));
    project.shell("echo new > a");
    assert_eq!(paths(&project.undo(&edits).unwrap().conflicts), ["a", "moved"]);
    assert_eq!(project.shell("sed -n 29p moved; rm a"), "user\n");
    assert_complete(&project.undo(&edits).unwrap());
    assert_eq!(project.shell("sed -n 29p a; test ! -e moved"), "user\n");
}

#[test]
fn an_edit_follows_no_file_that_could_have_gone_to_two_places() {
    let project = Project::repository("mkdir dev prod; seq 30 | tee dev/conf prod/conf");
    for moves in ["mv dev staging; mv prod live", "rm -r dev; mv prod live"] {
        let edits = project.run(moves);
        project.shell("sed -i 29s/.*/debug/ dev/conf");
        assert_eq!(paths(&project.apply(&edits).conflicts), ["dev/conf"]);
        assert_eq!(
            project.shell("grep -rl debug --exclude-dir=.git .; git checkout -q .; git clean -qfd"),
            "./dev/conf\n"
        );
    }
}

#[test]
fn uncommitted_changes_are_not_replaced_whole_unasked() {
    let project = Project::repository(LINES);
    project.shell("sed -i 29s/.*/user/ a");
    assert_eq!(paths(&project.apply(&project.run("seq 100 130 > a")).skipped), ["a"]);
}

#[test]
fn pruning_waits_for_whoever_is_using_a_journal() {
    let project = Project::repository(LINES);
    assert_complete(&project.apply(&project.run("echo agent > b")));
    let in_use = Journal::of(&project.journals(), &project.folder).hold().unwrap();
    let (journals, is_in_use) = (project.journals(), std::sync::atomic::AtomicBool::new(true));
    std::thread::scope(|scope| {
        let may_go = |_: &str, _| !is_in_use.load(std::sync::atomic::Ordering::SeqCst);
        let pruning = scope.spawn(move || Journal::prune(&journals, may_go).unwrap());
        // The kernel lists a lock that is waited for with an arrow.
        let inode = format!(":{} ", std::os::unix::fs::MetadataExt::ino(&in_use.metadata().unwrap()));
        let waits = || {
            fs::read_to_string("/proc/locks").unwrap().lines().any(|l| l.contains("->") && l.contains(&inode))
        };
        while !pruning.is_finished() && !waits() {
            std::thread::yield_now();
        }
        is_in_use.store(false, std::sync::atomic::Ordering::SeqCst);
        drop(in_use);
    });
    assert_eq!(project.shell("find ../applied -name undo"), "");
}

#[test]
fn an_untracked_file_is_replaced_whole_only_with_consent_unless_an_agent_made_it() {
    let project = Project::repository(LINES);
    project.shell("seq 500 > draft");
    assert_complete(&project.apply(&project.run("seq 600 > scratch")));
    let report = project.apply(&project.run("echo new > draft; rm scratch"));
    assert_eq!((paths(&report.skipped), paths(&report.written)), (vec!["draft"], vec!["scratch"]));
}

#[test]
fn a_new_folder_in_the_old_ones_place_has_had_nothing() {
    let project = Project::repository(LINES);
    let edits = project.run("echo agent > b");
    assert_complete(&project.apply(&edits));
    project.shell("cd ..; git clone -q project fresh; rm -rf project; mv fresh project");
    assert_eq!(paths(&project.apply(&edits).written), ["b"]);
}
