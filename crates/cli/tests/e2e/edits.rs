//! `diff` and `apply`: the agent's work comes home, and nothing of the operator's is lost.

use serde_json::{Value, json};

use crate::lab::*;

const GIT: &str = "git -c user.name=me -c user.email=me@docs.test";

fn repository(lab: &Lab) {
    for (name, text) in [
        ("a.txt", "one\ntwo\nthree\n"),
        ("gone.txt", "bye\n"),
        ("old/file", "kept\n"),
        (".gitignore", "build/\n*.log\n"),
        ("tracked.log", "1\n"),
    ] {
        lab.write(&format!("work/{name}"), text);
    }
    lab.shell(&format!("git init -qb main && git add -f . && {GIT} commit -qm First")).exits(0);
}

fn paths(listed: &Value) -> Vec<&str> {
    listed.as_array().unwrap().iter().map(|entry| entry["path"].as_str().unwrap()).collect()
}

fn tree(lab: &Lab) -> String {
    lab.as_root("cd work; find . -path ./.git -prune -o -printf '%p %y %m %l\n' -type f -exec cat {} ';'")
}

#[test]
fn edits_and_commits_come_home_and_ignored_files_do_not() {
    as_each_user(|lab| {
        repository(lab);
        let script = "sed -i s/two/2/ a.txt; git rm -q gone.txt; git mv old new; git commit -qam 'Agent work'; git gc -q
                      echo 2 >> tracked.log; echo 'echo hi' > run.sh; chmod +x run.sh; ln -s ../a.txt new/link
                      mkdir build cache; touch build/out debug.log cache/x; echo cache >> .gitignore";
        lab.run(json!({}), script).exits(0);
        let diff = lab.proofrange(&["diff", "last"]).exits(0);
        assert_has(&diff.stdout, "--- a/a.txt\n+++ b/a.txt\n@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n");
        assert_has(&diff.stderr, "3 git-ignored files");
        lab.write("home/patch", &diff.stdout);
        lab.shell("git apply --check ~/patch").exits(0);

        let applied = lab.proofrange(&["apply", "last", "--json"]).exits(0).json();
        assert_eq!((&applied["branches"], &applied["ignored"]), (&json!(["proofrange/run0"]), &json!(3)));
        assert_eq!(
            lab.shell("ls -A; ./run.sh; cat new/link tracked.log").stdout,
            ".git\n.gitignore\na.txt\nnew\nrun.sh\ntracked.log\nhi\none\n2\nthree\n1\n2\n"
        );
        assert_eq!(
            lab.shell("git fsck >&2 && git log --format=%s main && git log --format=%s proofrange/run0")
                .lines(),
            ["First", "Agent work", "First"]
        );
        assert_eq!(lab.proofrange(&["apply", "last", "--json"]).exits(0).json()["applied"], json!([]));
        assert_eq!(lab.proofrange(&["apply", "last", "./build"]).exits(0).lines(), ["added    build/out"]);
    });
}

#[test]
fn a_conflict_leaves_that_file_alone_and_holds_back_no_other() {
    as_plain_user(|lab| {
        repository(lab);
        let script =
            "echo agent >> a.txt; rm gone.txt; echo agent | tee both fine old/file; git commit -qam Work";
        lab.run(json!({}), script).exits(0);
        lab.shell("echo mine | tee -a a.txt gone.txt both; rm old/file").exits(0);
        let before = tree(lab);
        let applied = lab.proofrange(&["apply", "last", "--json"]).exits(1).json();
        assert_eq!(paths(&applied["conflicts"]), ["a.txt", "both", "gone.txt", "old/file"]);
        assert_eq!(paths(&applied["applied"]), ["fine"]);
        assert_eq!(lab.shell("git branch").lines(), ["* main", "  proofrange/run0"]);
        assert_eq!(lab.proofrange(&["apply", "last", "--undo"]).exits(0).lines(), ["removed  fine"]);
        assert_eq!(tree(lab), before);
    });
}

#[test]
fn edits_to_different_lines_both_survive_apply_and_from() {
    as_plain_user(|lab| {
        lab.shell("seq 30 > a; proofrange run --id one -- sed -i 2s/.*/agent/ a; sed -i 29s/.*/user/ a")
            .exits(0);
        assert_eq!(lab.shell("proofrange run --from one -- sed -n '2p;29p' a").stdout, "agent\nuser\n");
        assert_eq!(lab.shell("proofrange apply one >&2 && sed -n '2p;29p' a").stdout, "agent\nuser\n");
    });
}

#[test]
fn what_the_user_took_back_stays_out_of_the_next_run() {
    as_plain_user(|lab| {
        repository(lab);
        lab.shell("proofrange run -- sh -c 'echo agent | tee -a a.txt new kept' && proofrange apply last")
            .exits(0);
        lab.shell("git checkout a.txt; rm new; proofrange run --from last -- sh -c 'echo more >> kept' && proofrange apply last").exits(0);
        assert_eq!(lab.shell("git status -s; cat kept").lines(), ["?? kept", "agent", "more"]);
    });
}

#[test]
fn two_runs_that_are_applied_at_once_lose_no_edit() {
    as_plain_user(|lab| {
        lab.shell(
            "seq 30 > a; for n in 2 29; do proofrange run --id run$n -- sed -i ${n}s/.*/agent/ a; done",
        )
        .exits(0);
        for round in 0..10 {
            let both =
                "for n in 2 29; do proofrange apply run$n --to $to > /dev/null || echo failed & done; wait";
            assert_eq!(
                lab.shell(&format!("to=~/copy{round}; cp -r . $to; {both}; grep -c agent $to/a")).stdout,
                "2\n"
            );
        }
    });
}

#[test]
fn a_large_file_and_a_private_one_come_home_as_they_are() {
    as_plain_user(|lab| {
        let ran = lab
            .run(json!({}), "yes | head -c 70000000 > large; umask 077; echo x > private; cksum large")
            .exits(0);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(lab.shell("cksum large; stat -c %a private").stdout, ran.stdout + "600\n");
    });
}

#[test]
fn an_untracked_file_and_another_branch_are_asked_about() {
    as_plain_user(|lab| {
        repository(lab);
        lab.shell("git switch -qc feature; echo mine > draft").exits(0);
        lab.run(json!({}), "git clean -fdq; echo agent >> a.txt").exits(0);
        let on_main = lab.shell("git switch -q main; proofrange apply last").exits(1);
        assert_has(&on_main.stderr, "the run began on `feature`, and `main` is checked out");
        assert_eq!(lab.shell("git status -s").lines(), ["?? draft"]);
        let tmux = Tmux(lab);
        tmux.send("new -d -x 200 'proofrange apply last; echo status $?; sleep 60'");
        for (question, answer) in [("Apply it all the same?", "y"), ("cannot restore:\n  draft", "n")] {
            tmux.until_shown(question);
            tmux.send(&format!("send-keys {answer} Enter"));
        }
        tmux.until_shown("status 1");
        assert_eq!(lab.shell("git status -s").lines(), [" M a.txt", "?? draft"]);
        assert_eq!(lab.proofrange(&["apply", "last", "--yes"]).exits(0).lines(), ["removed  draft"]);
    });
}

#[test]
fn the_agents_commits_merge_with_the_users_after_a_plain_apply() {
    as_plain_user(|lab| {
        repository(lab);
        lab.run(json!({}), "echo agent >> a.txt; git commit -qam Agent").exits(0);
        lab.shell("git config user.name me; git config user.email me@docs.test; echo mine >> gone.txt; git commit -qam Mine").exits(0);
        assert_has(&lab.proofrange(&["apply", "last"]).exits(0).stderr, "proofrange apply last --commits");
        lab.proofrange(&["apply", "last", "--commits"]).exits(0);
        assert_eq!(
            lab.shell("git status -s; git show -s --format=%s HEAD^1 HEAD^2; tail -qn1 a.txt gone.txt")
                .lines(),
            ["Mine", "Agent", "agent", "mine"]
        );
    });
}

#[test]
fn files_and_folders_can_trade_places() {
    as_plain_user(|lab| {
        repository(lab);
        lab.shell("chmod 600 tracked.log").exits(0);
        lab.run(
            json!({}),
            "rm -r old a.txt; echo file > old; mkdir a.txt; echo inner > a.txt/inner; chmod +x tracked.log",
        )
        .exits(0);
        lab.write("work/old/mine", "mine");
        assert_has(&lab.proofrange(&["apply", "last"]).exits(1).stderr, "old: the agent added it");
        lab.shell("rm old/mine; proofrange apply last").exits(0);
        assert_eq!(
            lab.shell("cat old a.txt/inner; stat -c %a tracked.log").lines(),
            ["file", "inner", "711"]
        );
    });
}

#[test]
fn nothing_is_written_outside_the_workspace_or_from_a_changed_bundle() {
    as_plain_user(|lab| {
        lab.write("home/outside/keep", "kept");
        let script = "ln -s /etc/passwd absolute; ln -s ../home up; ln -s . here; ln -s here/.. sly; mkdir later; echo agent > later/keep";
        lab.run(json!({}), script).exits(0);
        lab.shell("ln -s ~/outside later").exits(0);
        assert_has(
            &lab.proofrange(&["apply", "last"]).exits(1).stderr,
            "a link stands where it needs a folder",
        );
        assert_eq!(lab.as_root("ls home/outside; cat home/outside/keep"), "keep\nkept");
        assert_has(&lab.shell("rm later; proofrange apply last").exits(1).stderr, "3 changes skipped");
        assert_eq!(lab.shell("ls").lines(), ["here", "later"]);
        let tampered = lab
            .shell("sed -i s,later/keep,../escape, ~/state/runs/run0/events.jsonl; proofrange apply last")
            .exits(125);
        assert_has(&tampered.stderr, "cannot be trusted");
    });
}

#[test]
fn what_this_machine_would_run_needs_consent() {
    as_plain_user(|lab| {
        repository(lab);
        let script = "echo true > .git/hooks/pre-commit; git config alias.hello version; echo true > .envrc; echo plain > notes
                      echo '{version: 1, agent: {command: x}}' > next.yaml";
        lab.run(json!({}), script).exits(0);
        let unasked = lab.proofrange(&["apply", "last", "--json"]).exits(1).json();
        assert_eq!(unasked["applied"], json!([{ "path": "notes", "change": "added" }]));
        assert_eq!(unasked["skipped"].as_array().unwrap().len(), 4);

        let tmux = Tmux(lab);
        tmux.send("new -d -x 200 'proofrange apply last .envrc .git; echo status $?; sleep 60'");
        for (path, answer) in [(".envrc", "y"), (".git/config", "n"), (".git/hooks/pre-commit", "''")] {
            tmux.until_shown(&format!("\n{path}: "));
            tmux.send(&format!("send-keys {answer} Enter"));
        }
        tmux.until_shown("status 1");
        let present = "ls .envrc .git/hooks/pre-commit next.yaml; git config alias.hello";
        assert_eq!(lab.shell(present).lines(), [".envrc"]);
        lab.proofrange(&["apply", "last", "--yes"]).exits(0);
        assert_eq!(lab.shell(present).lines(), [".envrc", ".git/hooks/pre-commit", "next.yaml", "version"]);
    });
}

#[test]
fn a_patch_keeps_the_agents_bytes_from_the_terminal() {
    as_plain_user(|lab| {
        lab.run(json!({}), r"printf 'a\033[2J\tb\rc' > text; printf '\0' > binary").exits(0);
        let diff = lab.proofrange(&["diff", "last"]).exits(0).stdout;
        assert_has(&diff, "+a\\u{1b}[2J\tb\\rc\n\\ No newline");
        assert_has(&diff, "Binary files /dev/null and b/binary differ");
        assert_has(&lab.proofrange(&["diff", "last", "other"]).exits(125).stderr, "changed nothing at other");
    });
}

#[test]
fn uncommitted_work_that_the_agent_stashed_is_not_lost() {
    as_plain_user(|lab| {
        repository(lab);
        lab.write("work/a.txt", "mine\n");
        lab.run(json!({}), "git stash -q; git init -q inner; git -C inner commit -q --allow-empty -m Inner")
            .exits(0);
        assert_has(
            &lab.proofrange(&["apply", "last"]).exits(1).stderr,
            "a.txt: you would lose what it holds",
        );
        let told = lab.proofrange(&["apply", "last", "--yes"]).exits(0).stderr;
        assert_has(&told, "git stash apply proofrange/run0+stash");
        assert_eq!(lab.shell("git -C inner log --format=%s").stdout, "Inner\n");
        assert_eq!(lab.shell("git stash apply -q proofrange/run0+stash; cat a.txt").stdout, "mine\n");
    });
}

#[test]
fn the_agents_edits_to_a_dotenv_come_home_and_its_secrets_stay() {
    as_plain_user(|lab| {
        repository(lab);
        let own = "PORT=1\nDB_PASSWORD=dummy-value-1\n";
        lab.write("work/.env", own);
        lab.run(json!({}), "echo DB_PASSWORD=guess > .env").exits(0);
        assert_has(
            &lab.proofrange(&["apply", "last", "--yes", "--on-conflict", "agent"]).exits(1).stderr,
            "hidden from the agent",
        );
        assert_eq!(lab.read("work/.env"), own);
        lab.run(json!({}), "sed -i s/PORT=1/PORT=2/ .env; echo NEW=1 >> .env").exits(0);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(lab.read("work/.env"), "PORT=2\nDB_PASSWORD=dummy-value-1\nNEW=1\n");
    });
}

#[test]
fn a_hidden_secret_that_git_tracks_does_not_look_deleted() {
    as_each_user(|lab| {
        lab.write("work/.env", "PASSWORD=dummy-tracked-1\n");
        repository(lab);
        lab.write(
            "work/.git/hooks/post-index-change",
            format!("#!/bin/sh\ntouch {} 2>/dev/null", lab.text("home/hook-ran")),
        );
        lab.shell(
            "chmod +x .git/hooks/post-index-change; git update-index --force-write-index; rm ~/hook-ran",
        )
        .exits(0);
        let ran = lab
            .run(json!({}), "git diff; git status -s; echo more >> a.txt; git add -A; git commit -qm Work")
            .exits(0);
        assert_eq!(ran.stdout, "");
        assert!(!lab.path("home/hook-ran").exists(), "the workspace's hook ran on this machine");
        assert_eq!(
            lab.shell(
                "proofrange apply last >&2; git diff --name-only main proofrange/run0; git ls-files -t .env"
            )
            .lines(),
            ["a.txt", "H .env"]
        );
    });
}
