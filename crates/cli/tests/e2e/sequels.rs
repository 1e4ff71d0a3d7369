//! `run --from` goes on from an earlier run's work.

use serde_json::json;

use crate::lab::*;

#[test]
fn a_run_goes_on_from_the_earlier_workspace_commits_and_home_files() {
    as_each_user(|lab| {
        lab.shell("git init -q; echo 0 > notes; echo x > gone; git add .; git -c user.name=a -c user.email=a@a.test commit -qm zero").exits(0);
        let script = "echo more >> notes; rm -f gone; mkdir -p new/deep ~/memory; date +%N >> new/deep/file; git add .; git commit -qm step
                      echo x >> ~/memory/log; echo x >> ~/lost; ln -sf /etc/passwd ~/memory/link; cat ~/memory/log ~/lost | wc -l; git log --oneline | wc -l";
        let file = lab.contract(json!({ "agent": { "keep": ["~/memory"] } }), script);
        let first = lab.start_with(&[], &file).wait().exits(0);
        assert_eq!(
            (first.lines(), first.column("file.kept", "path")),
            (vec!["2", "2"], vec!["memory/log".to_owned()])
        );
        lab.shell("touch notes; git status").exits(0);
        assert_eq!(lab.proofrange(&["run", &file, "--from", "last"]).exits(0).lines(), ["3", "3"]);
        assert_eq!(lab.proofrange(&["run", &file, "--from", "last"]).exits(0).lines(), ["4", "4"]);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(
            lab.shell("cat notes; ls; git log --all --oneline | wc -l").lines(),
            ["0", "more", "more", "more", "new", "notes", "4"]
        );
    });
}

#[test]
fn what_the_operator_changed_meanwhile_stays_and_a_changed_bundle_is_refused() {
    as_plain_user(|lab| {
        lab.shell("echo 0 | tee a b").exits(0);
        lab.proofrange(&["run", "--id", "one", "--", "sh", "-c", "echo agent | tee a b"]).exits(0);
        lab.write("work/b", "mine\n");
        let next = lab.proofrange(&["run", "--from", "one", "--", "cat", "a", "b"]).exits(0);
        assert_eq!(next.lines(), ["agent", "mine"]);
        assert_has(&next.stderr, "so yours stay, and `apply one` still has those: b");
        lab.proofrange(&["replay", "last"]).exits(0);
        lab.shell("echo >> ~/state/runs/one/contract.yaml").exits(0);
        assert_has(&lab.proofrange(&["run", "--from", "one", "--", "true"]).exits(125).stderr, "was changed");
    });
}

#[test]
fn commits_outlast_git_gc_and_go_to_a_side_branch_once_the_operator_has_committed() {
    as_plain_user(|lab| {
        lab.shell("git init -qb main; git config user.name a; git config user.email a@a.test; echo 0 > b; git add .; git commit -qm zero; git gc -q").exits(0);
        lab.proofrange(&[
            "run",
            "--id",
            "one",
            "--",
            "sh",
            "-c",
            "echo n > n; git add n; git commit -qm agent; git gc -q",
        ])
        .exits(0);
        let look = || {
            lab.proofrange(&[
                "run",
                "--from",
                "one",
                "--",
                "sh",
                "-c",
                "git fsck && git log --format=%s && git status -s && git branch",
            ])
            .exits(0)
        };
        lab.shell("git tag other; git gc -q").exits(0);
        assert_eq!(look().lines(), ["agent", "zero", "* main"]);
        lab.shell("echo mine >> b; git commit -qam mine").exits(0);
        let moved = look();
        assert_eq!(moved.lines(), ["mine", "zero", "?? n", "* main", "  proofrange/one-main"]);
        assert_has(&moved.stderr, "commits are on: proofrange/one-main");

        lab.shell("proofrange apply one; proofrange apply one --undo").exits(0);
        lab.shell(
            "proofrange run --id two --from one -- sh -c 'echo e > e; git add e; git commit -qm later'",
        )
        .exits(0);
        let applied = lab.proofrange(&["apply", "two", "--commits"]).exits(1);
        assert_has(&applied.stderr, "`proofrange/two/proofrange/one-main` has an earlier run's commits");
        let merged = lab.shell("proofrange apply one --commits >&2 && git ls-files e n && git status -s");
        assert_eq!(merged.exits(0).lines(), ["e", "n"]);

        lab.shell("echo mine > draft; proofrange run --id all -- sh -c 'git add -A; git commit -qm all'")
            .exits(0);
        for line in ["diff all", "apply all --commits --dry-run", "apply all --commits"] {
            assert_has(
                &lab.shell(&format!("proofrange {line}")).exits(0).stderr,
                "not committed, in:\n  draft\n",
            );
        }
    });
}

#[test]
fn a_run_and_then_its_sequel_can_be_applied() {
    as_plain_user(|lab| {
        lab.write("work/a", "0\n");
        lab.shell("proofrange run --id one -- sh -c 'echo 1 | tee -a a new'; proofrange run --id two --from one -- sh -c 'echo 2 | tee -a a new'").exits(0);
        assert_eq!(
            lab.shell("proofrange apply one >&2 && proofrange apply two >&2; cat a new").lines(),
            ["0", "1", "2", "1", "2"]
        );
    });
}
