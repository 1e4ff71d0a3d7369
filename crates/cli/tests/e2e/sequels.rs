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
        assert_has(&next.stderr, "yours stays, in place of the earlier run's: b");
        lab.proofrange(&["replay", "last"]).exits(0);
        lab.shell("echo >> ~/state/runs/one/contract.yaml").exits(0);
        assert_has(&lab.proofrange(&["run", "--from", "one", "--", "true"]).exits(125).stderr, "was changed");
    });
}
