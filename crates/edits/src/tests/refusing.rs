//! What could run on this machine or lead out of the folder is not applied unasked, and ignored files stay out.

use super::*;

#[test]
fn what_this_machine_runs_by_itself_is_written_only_with_consent() {
    let project = Project::repository("echo 1 > a");
    let edits = project.run(
        "mkdir .vscode inner; echo x | tee .ENVRC .vscode/tasks.json .git/hooks/pre-commit range.yaml Makefile config
         echo '[core]' > inner/config; printf 'version: 1\nagent: {}\n' > other.yml",
    );
    let asked =
        [".ENVRC", ".git/hooks/pre-commit", ".vscode/tasks.json", "inner/config", "other.yml", "range.yaml"];
    let report = project.apply(&edits);
    assert_eq!(
        (paths(&report.skipped), paths(&report.written)),
        (asked.to_vec(), vec!["Makefile", "config"])
    );
    assert_eq!(paths(&project.apply_as(&edits, &project.request(), true).written), asked);
}

#[test]
fn a_link_that_leads_out_and_a_pipe_are_skipped_even_with_consent() {
    let project = Project::new("mkdir src; echo 1 > src/a");
    let edits = project.run(
        "ln -s /tmp absolute; ln -s ../a up; ln -s src/../a roundabout; ln -s .git/config gits; mkfifo pipe
         ln -s ../src/a src/inside",
    );
    let report = project.apply_as(&edits, &project.request(), true);
    assert_eq!(paths(&report.skipped), ["absolute", "gits", "pipe", "roundabout", "up"]);
    assert_eq!(paths(&report.written), ["src/inside"]);
}

#[test]
fn nothing_is_written_through_a_link_of_the_users() {
    let project = Project::new("mkdir ../outside src; echo 1 > src/a");
    let edits = project.run("echo agent > src/new");
    project.shell("rm -r src; ln -s ../outside src");
    assert_eq!(paths(&project.apply_as(&edits, &project.request(), true).conflicts), ["src/new"]);
    assert_eq!(project.shell("ls ../outside"), "");
}

#[test]
fn a_bundle_whose_path_leaves_the_workspace_is_refused() {
    for (path, opens) in
        [("src/a", true), ("../a", false), ("/a", false), ("src/../../a", false), ("", false)]
    {
        let project = Project::new("true");
        let running = project.start(None);
        let change =
            serde_json::json!({ "kind": "file.change", "host": "agent", "path": path, "change": "removed" });
        running.log.append(serde_json::from_value(change).unwrap());
        assert_eq!(Edits::read(Bundle::at(running.place.join("bundle"))).is_ok(), opens, "{path}");
    }
}

#[test]
fn an_ignored_file_is_applied_only_if_it_is_tracked_or_named() {
    let project = Project::repository("echo 1 > old.log; git add old.log; echo '*.log' > .gitignore");
    let edits = project.run("echo '*.tmp' >> .gitignore; echo 2 | tee -a old.log new.log new.tmp");
    let report = project.apply(&edits);
    assert_eq!((paths(&report.written), report.ignored), (vec![".gitignore", "old.log"], 2));
    let named = Request { paths: &["new.log".into()], ..project.request() };
    assert_eq!(paths(&project.apply_as(&edits, &named, false).written), ["new.log"]);
}

#[test]
fn a_removal_needs_consent_unless_git_has_looked_at_the_file_and_has_it() {
    let project =
        Project::repository("for name in clean modified assumed skipped; do echo $name > $name; done");
    project.shell(
        "git update-index --assume-unchanged assumed; git update-index --skip-worktree skipped
         echo mine | tee -a modified assumed skipped",
    );
    let report = project.apply(&project.run("rm clean modified assumed skipped"));
    assert_eq!(paths(&report.written), ["clean"]);
    assert_eq!(paths(&report.skipped), ["assumed", "modified", "skipped"]);
}

#[test]
fn settings_that_are_too_large_to_read_are_written_only_with_consent() {
    let project = Project::new("true");
    let edits = project.run("echo '[core]' > config; truncate -s 70M config data.json");
    let report = project.apply(&edits);
    assert_eq!((paths(&report.skipped), paths(&report.written)), (vec!["config"], vec!["data.json"]));
}
