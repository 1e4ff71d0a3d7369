//! What is withheld from a host cannot be read from its `.git` either.

use rustix::process::Signal;
use serde_json::json;

use crate::lab::*;

/// Writes a dummy token that is put together here, so that this file holds nothing like one.
const TOKEN: &str = "echo gh$(echo p)_q7Rk2mXw9LbT4vNc8ZsJ1hYd5FgA3uEo6KpW";
const EVERY_OBJECT: &str = "git --no-replace-objects cat-file --batch-all-objects --batch";

fn commit_all(lab: &Lab, script: &str) {
    let identity = "git config user.name me; git config user.email me@docs.test";
    lab.shell(&format!(
        "git init -qb main; {identity}; {script}; git add -A; git commit -qm First; git gc -q"
    ))
    .exits(0);
}

#[test]
fn a_committed_token_cannot_be_read_and_commits_come_home_with_their_ids() {
    as_each_user(|lab| {
        commit_all(lab, &format!("{TOKEN} > deploy.sh; echo 1 > code"));
        let script = format!(
            "git show HEAD:deploy.sh; {EVERY_OBJECT} >&2; git status -s; echo 2 >> code; git commit -qam Work; git gc -q; git rev-parse HEAD"
        );
        let exposed = lab.run(json!({ "agent": { "expose": ["deploy.sh"] } }), &script).exits(0);
        assert_has(&exposed.stdout, "q7Rk2m");
        for mode in ["copy", "overlay"] {
            let ran = lab.run(json!({ "agent": { "workspace_mode": mode } }), &script).exits(0);
            assert_lacks(&ran.stderr, "q7Rk2m");
            assert_eq!((ran.lines()[0], ran.lines().len()), ("withheld by proofrange", 2));
            lab.proofrange(&["apply", "last", "--commits"]).exits(0);
            let home = lab.shell("git fsck --no-dangling >&2 && git status -s && git rev-parse HEAD && git show HEAD:deploy.sh").exits(0);
            assert_eq!(home.stdout, format!("{}\n{}", ran.lines()[1], lab.read("work/deploy.sh")));
        }
    });
}

#[test]
fn the_contract_and_a_verifiers_files_cannot_be_read_from_the_workspaces_git_or_a_mounts() {
    as_plain_user(|lab| {
        let script = format!("{EVERY_OBJECT}; cd {}; {EVERY_OBJECT}; true", lab.text("work"));
        let verify =
            json!([{ "command": "grep -q answer-in-a-file /verify/checks/expected", "files": ["checks"] }]);
        let contract = lab.contract(json!({ "agent": { "mounts": [lab.path("work")] }, "verify": verify, "job": "answer-in-the-contract" }), &script);
        lab.write("work/checks/expected", "answer-in-a-file\n");
        commit_all(lab, &format!("cp {contract} range.json; echo in-plain-view > code"));
        assert_eq!(lab.shell(&format!("{EVERY_OBJECT} | grep -ac answer-in-")).stdout, "3\n");
        let ran = lab.proofrange(&["run", "range.json"]).exits(0);
        assert_has(&ran.stdout, "in-plain-view");
        assert_lacks(&ran.stdout, "answer-in-");
    });
}

#[test]
fn a_secret_that_is_only_in_history_is_named_and_hidden() {
    as_plain_user(|lab| {
        commit_all(
            lab,
            &format!(
                "{TOKEN} > old.sh; echo dummy-own-secret-7 > own; git add .; git commit -qm Oops; rm old.sh own"
            ),
        );
        let credentials =
            json!({ "A": { "from_file": lab.write("home/key", "dummy-own-secret-7"), "for": "docs.test" } });
        let ran =
            lab.run(json!({ "credentials": credentials }), &format!("git log -p; {EVERY_OBJECT}")).exits(0);
        assert_has(&ran.stdout, "+withheld by proofrange");
        assert_has(&ran.stderr, "live secret in: old.sh, own");
        assert_lacks(&ran.stdout, "q7Rk2m");
        assert_lacks(&ran.stdout, "dummy-own-secret-7");
    });
}

#[test]
fn a_real_agents_edits_and_commits_outlive_its_supervisor_and_it_never_reads_the_token() {
    as_plain_user(|lab| {
        let path = crate::agents::install(lab);
        commit_all(lab, &format!("{TOKEN} > deploy.sh; echo first > notes.txt"));
        let command = ["claude", "-p", "Edit the notes", "--dangerously-skip-permissions"];
        let model = json!({ "script": lab.text("fixtures/commits.yaml") });
        let contract =
            lab.contract(json!({ "stage": "closed", "agent": { "command": command }, "model": model }), "");
        let started = lab.start_with(&["env", &path], &contract);
        until("the agent has committed", || {
            !lab.as_root("find home/state/live -name ready || true").is_empty()
        });
        started.signal(Signal::KILL);
        let ran = started.wait();
        lab.proofrange(&["apply", "last", "--commits"]).exits(0);
        assert_eq!(lab.shell("git rev-parse HEAD").stdout, lab.read("work/commit.txt"));
        assert_eq!(
            lab.shell("git show HEAD:notes.txt; git status -s").lines(),
            ["first", "committed", "?? commit.txt", "?? ready", "?? seen.txt"]
        );
        let seen = lab.as_root("cat work/seen.txt | tr -d '\\0'");
        assert_has(&seen, "withheld by proofrange");
        assert_lacks(&seen, "q7Rk2m");
        ran.verified(lab);
    });
}
