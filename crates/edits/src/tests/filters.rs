//! Files that git keeps in another form than the folder does, as Git LFS has it.

use super::*;

/// A filter that stores and points as Git LFS does, for `*.dat`.
const LFS: &str = concat!("sh ", env!("CARGO_MANIFEST_DIR"), "/src/tests/lfs.sh");

fn with_lfs(script: &str) -> Project {
    Project::repository(&format!(
        "git config filter.lfs.clean '{LFS} clean'; git config filter.lfs.smudge '{LFS} smudge'
         git config filter.lfs.required true; echo '*.dat filter=lfs' > .gitattributes; {script}"
    ))
}

#[test]
fn a_filtered_files_uncommitted_changes_are_taken_back_only_with_consent() {
    let project = with_lfs(
        "git config filter.hide.clean 'tr 0-9 a-j'; git config filter.hide.smudge 'tr a-j 0-9'
         echo '*.hid filter=hide' >> .gitattributes; seq 30 | tee reset.dat reset.hid then.dat edited.dat",
    );
    project.shell("echo 777 | tee -a *.dat *.hid");
    let edits = project.run("git checkout reset.* then.dat; echo 888 | tee -a then.dat edited.dat");
    let report = project.apply(&edits);
    assert_eq!(paths(&report.skipped), ["reset.dat", "reset.hid", "then.dat"]);
    assert_eq!(paths(&report.written), ["edited.dat"]);
}

#[test]
fn what_a_filter_keeps_out_of_git_is_destroyed_only_with_consent() {
    let project = Project::repository(
        "git config filter.strip.clean 'sed /^OUT/d'; echo '*.nb filter=strip' > .gitattributes
         for name in edited removed reset stashed; do printf '%s\\nOUT 1\\n' $name > $name.nb; done; echo 1 > plain.nb",
    );
    project.shell("echo mine >> stashed.nb");
    let edits = project.run(
        "git stash -q; git stash pop -q; rm re*.nb plain.nb; git checkout -q reset.nb
         echo 2 >> edited.nb; git commit -qm Edited edited.nb",
    );
    let report = project.apply(&edits);
    assert_eq!(paths(&report.skipped), ["removed.nb", "reset.nb", "stashed.nb"]);
    assert_eq!(paths(&report.written), ["edited.nb", "plain.nb"]);
    assert_eq!(edits.swept_in(Some(&project.folder)).unwrap(), [] as [PathBuf; 0]);
}

#[test]
fn a_file_that_gits_settings_name_is_replaced_only_with_consent() {
    let project = Project::repository(
        "mkdir tools; echo '# 1' | tee tools/merge tools/show tools/strip tools/other more",
    );
    project.shell(
        r#"git config filter.a.clean 'sh ./tools/strip %f'; git config diff.a.textconv "$PWD/tools/show"
           git config merge.a.driver '"$(git rev-parse --show-toplevel)/tools/merge" %A'; git config include.path ../more"#,
    );
    let report = project.apply(&project.run("echo '# 2' | tee -a tools/* more"));
    assert_eq!(paths(&report.skipped), ["more", "tools/merge", "tools/show", "tools/strip"]);
    assert_eq!(paths(&report.written), ["tools/other"]);
}

#[test]
fn each_version_that_the_agent_committed_or_stashed_can_be_checked_out() {
    let project = with_lfs("echo 1 > a.dat");
    let edits = project
        .run("for n in 2 3; do echo $n > a.dat; git commit -qam $n; done; echo 4 > a.dat; git stash -q");
    assert_complete(&project.apply(&edits));
    let show = "for at in run0~ run0 run0+stash; do git cat-file --filters proofrange/$at:a.dat; done";
    assert_eq!(project.shell(show), "2\n3\n4\n");
}

#[test]
fn a_store_under_another_name_gets_its_objects_and_not_a_submodules() {
    let project = with_lfs("git config lfs.storage store");
    let edits = project.run(
        "echo 1 > a.dat; git add .; git commit -qm One; mv .git/lfs .git/store
         echo 2 | git hash-object --stdin --path a.dat; mkdir -p .git/modules/sub; mv .git/lfs .git/modules/sub",
    );
    assert_complete(&project.apply(&edits));
    assert_eq!(project.shell("cat .git/store/objects/*/*/*"), "1\n");
}

#[test]
fn a_later_run_has_the_objects_of_commits_that_it_sets_aside() {
    let project = with_lfs("echo 1 > a.dat");
    let first = project.run("echo 2 > a.dat; git commit -qam Agent; echo 3 > a.dat");
    project.shell("git commit -q --allow-empty -m Mine");
    let second = project.start(Some(&first));
    let branch = &second.resumed.set_aside[0];
    assert_eq!(shell(&second.workspace(), &format!("git cat-file --filters {branch}:a.dat")), "2\n");
}

#[test]
fn an_object_that_does_not_fit_its_name_keeps_the_commits_out() {
    let project = with_lfs("true");
    let edits = project.run(
        "echo 2 > a.dat; git add .; git commit -qm Agent; rm a.dat; echo other | tee .git/lfs/objects/*/*/*",
    );
    let report = project.apply(&edits);
    assert!(report.skipped[0].1.contains("does not fit its name"), "{:?}", report.skipped);
    assert_eq!(project.shell("git branch --list 'proofrange/*'; find .git/lfs -type f"), "");
}

#[test]
fn a_file_in_git_lfs_is_named_as_swept_in_only_if_the_user_had_changed_it() {
    let project = with_lfs("echo 1 | tee clean.dat both.dat");
    project.shell("echo 2 > both.dat");
    let edits = project.run("echo 3 | tee -a clean.dat both.dat; git commit -qam Both");
    assert_eq!(edits.swept_in(Some(&project.folder)).unwrap(), [Path::new("both.dat")]);
}

#[test]
fn a_pointer_is_what_git_lfs_itself_writes() {
    let digest = "4355a46b19d348dc2f57c046f8ef63d4538ebb936000f3c9ee954a27460dd865";
    let own = format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 2\n");
    assert_eq!(crate::lfs::pointer(b"1\n"), own);
    assert_eq!(
        crate::lfs::object_named_by(own.as_bytes()),
        Some(Path::new("lfs/objects/43/55").join(digest))
    );
}
