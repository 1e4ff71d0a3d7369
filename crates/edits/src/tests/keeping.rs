//! Changes come home whatever their size, and whatever became of the run.

use super::*;

#[test]
fn a_file_of_any_size_comes_home_with_its_mode() {
    let project = Project::new("truncate -s 70M grown gone; echo x | tee closed shared; chmod 640 shared");
    let script = "truncate -s 1T sparse; echo end >> sparse; echo end >> grown; rm gone
                  echo x > private; chmod 600 private closed; echo more >> shared";
    let edits = project.run(script);
    assert_eq!(
        shell(&project.start(Some(&edits)).workspace(), "tail -qc4 sparse grown; stat -c %a private"),
        "end\nend\n600\n"
    );
    assert_complete(&project.apply_as(&edits, &project.request(), true));
    assert_eq!(
        project.shell("stat -c %s sparse grown; tail -qc4 sparse grown"),
        "1099511627780\n73400324\nend\nend\n"
    );
    assert_eq!(project.shell("stat -c %a private closed shared; test ! -e gone"), "600\n600\n640\n");
    assert_eq!(project.apply(&edits).already_there, 6);
}

#[test]
fn a_large_file_that_both_changed_is_a_conflict() {
    let project = Project::new("truncate -s 70M large");
    let edits = project.run("echo agent >> large");
    project.shell("echo mine >> large");
    assert_eq!(paths(&project.apply(&edits).conflicts), ["large"]);
}

#[test]
fn a_bundle_that_is_short_of_room_holds_edits_and_commits_before_ignored_output() {
    let project = Project::repository("mkdir src; echo 1 > src/main.c; echo build > .gitignore");
    project.room.set(100_000);
    let script = "mkdir build; for n in $(seq 30); do head -c 10000 /dev/urandom > build/$n; done
                  head -c 20000 /dev/urandom > src/main.c; git commit -qam Work; git rev-parse HEAD > ../id";
    let running = project.start(None).does(script);
    let (id, bundle) = (shell(&running.workspace(), "cat ../id"), Bundle::at(running.place.join("bundle")));
    let kept = running.end();
    assert_complete(&project.apply(&Edits::read(bundle).unwrap()));
    assert_eq!(project.shell("git rev-parse proofrange/run0; git diff proofrange/run0"), id);
    // What the bundle had no room for is kept beside it.
    assert_complete(&project.apply_as(
        &kept,
        &Request { paths: &["build".into()], ..project.request() },
        false,
    ));
    assert_eq!(project.shell("cat build/* | wc -c"), "300000\n");
}

#[test]
fn sparse_ignored_output_counts_by_the_room_that_it_takes() {
    let project = Project::repository("echo build > .gitignore");
    let edits = project.run("mkdir build; truncate -s 8T build/disk; echo end >> build/disk");
    let request = Request { paths: &["build".into()], ..project.request() };
    assert_complete(&project.apply_as(&edits, &request, false));
    assert_eq!(project.shell("tail -c4 build/disk"), "end\n");
}

#[test]
fn a_bundle_alone_says_what_it_lacks() {
    let project = Project::new("true");
    let running = project.start(None).does("truncate -s 70M large; echo x > small");
    let bundle = Bundle::at(running.place.join("bundle"));
    running.end();
    let report = project.apply(&Edits::read(bundle).unwrap());
    assert_eq!((paths(&report.skipped), paths(&report.written)), (vec!["large"], vec!["small"]));
}

#[test]
fn work_that_was_never_recorded_or_trimmed_still_merges() {
    let project = Project::new("seq 30 > a; echo x > gone");
    let running = project.start(None).does("sed -i 2s/.*/agent/ a; mv gone \"$(printf 'odd\\377')\"");
    running.work();
    project.shell("sed -i 29s/.*/user/ a");
    let edits = Edits::kept(&running.place.join("work"), Bundle::at(running.place.join("bundle"))).unwrap();
    assert_complete(&project.apply(&edits));
    assert_eq!(project.shell("sed -n '2p;29p' a; cat odd*; test ! -e gone"), "agent\nuser\nx\n");
}

/// A power cut can leave a freshly copied file empty, with its inode and times as they were.
#[test]
fn after_a_restart_a_copy_that_never_reached_the_disk_is_no_edit() {
    let project = Project::new("echo x | tee untouched edited");
    let running = project.start(None).does("echo agent >> edited");
    let file = running.place.join("work/start.json");
    let mut start: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    // As format 1 has it.
    start["manifest"] = serde_json::json!(running.work().manifest());
    start.as_object_mut().unwrap().remove("has_manifest_apart").unwrap();
    fs::remove_file(running.place.join("work/manifest")).unwrap();
    let changed = |start: &serde_json::Value| {
        fs::write(&file, start.to_string()).unwrap();
        Vec::from_iter(running.work().edits().unwrap().0.all.into_iter().map(|edit| edit.path))
    };
    // The manifest remembers more bytes than the file has.
    start["manifest"]["files"][1][3] = 100.into();
    assert_eq!(changed(&start), [Path::new("edited"), Path::new("untouched")]);
    start["boot"] = "an earlier one".into();
    assert_eq!(changed(&start), [Path::new("edited")]);
}

#[test]
fn after_a_restart_a_write_that_never_reached_the_disk_empties_no_file_at_home() {
    let project = Project::repository("echo x | tee torn whole");
    let running = project.start(None).does("echo agent >> whole; git commit -qam Work; : > torn");
    let file = running.place.join("work/start.json");
    let mut start: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    start["boot"] = "an earlier one".into();
    fs::write(&file, start.to_string()).unwrap();
    let report = project.apply_as(&running.end(), &project.request(), true);
    assert_eq!((paths(&report.skipped), paths(&report.written)), (vec!["torn"], vec!["whole"]));
    assert_eq!(project.shell("cat torn; git log -1 --format=%s proofrange/run0"), "x\nWork\n");
}

/// The files under `stored-1` are never changed. They are a second run's work, and the journal of a folder
/// that has had its file `taken`.
#[test]
fn work_and_journals_that_a_release_has_stored_still_open() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("stored-1");
    let project =
        Project::new("(seq 28; echo user; echo 30; echo private-1) > a; printf '1\\nprivate-2\\n' > taken");
    let journal = Journal::of(&project.journals(), &project.folder).folder;
    project.shell(&format!("mkdir ../applied; cp -r '{}/journal' '{}'", stored.display(), journal.display()));
    let edits = Edits::load(&stored.join("work"), None).unwrap();
    assert_eq!(paths(&project.apply(&edits).written), ["a"]);
    assert_eq!(project.shell("sed -n '2p;10p;29p' a"), "one\ntwo\nuser\n");
    assert_eq!([(); 2].map(|()| project.undo(&edits).unwrap().written.len()), [1, 1]);
    assert_eq!(project.shell("sed -n '2p;29p' a; cat taken"), "2\nuser\n1\n");
}

#[test]
fn an_ignored_folder_that_both_have_changed_is_not_mixed_in_a_later_run() {
    let project = Project::repository("printf 'packages\nbuilt\n' > .gitignore");
    let first = project.run("mkdir packages built; echo 1 > packages/list; touch packages/one built/out");
    project.shell("mkdir packages; echo 2 > packages/list; touch packages/two");
    let second = project.start(Some(&first));
    assert_eq!(second.resumed.conflicts, [PathBuf::from("packages")]);
    assert_eq!(
        shell(&second.workspace(), "echo packages/* built/*"),
        "packages/list packages/two built/out\n"
    );

    project.shell("seq 9 > packages/list");
    let first = project.run("sed -i 1d packages/list; touch packages/one");
    project.shell("echo 10 >> packages/list");
    let second = project.start(Some(&first));
    assert_eq!(shell(&second.workspace(), "head -1 packages/list; ls packages"), "1\nlist\ntwo\n");
}
