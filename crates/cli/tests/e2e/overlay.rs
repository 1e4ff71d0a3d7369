//! `workspace_mode: overlay` gives the agent, the evidence and `apply` what a copy gives them.

use serde_json::json;

use crate::lab::*;

const WORK: &str = "cat same; ls -A; echo after > edited; rm removed; chmod +x mode; mv folder renamed; ln -s same link
    rm -r redone; mkdir redone; echo new > redone/new; rm -r became-file; echo file > became-file; touch touched; cat .env";

#[test]
fn the_same_work_leaves_the_same_evidence_as_in_a_copy() {
    as_each_user(|lab| {
        for name in [
            "same",
            "touched",
            "edited",
            "removed",
            "mode",
            "folder/in/moved",
            "redone/old",
            "became-file/old",
        ] {
            lab.write(&format!("work/{name}"), "before\n");
        }
        lab.write("work/.env", "TOKEN=canary-4be1\n");
        lab.write("work/checks/expected", "after\n");
        let listing = || lab.as_root("ls -lAR --full-time work; cat work/edited");
        let before = listing();
        let verify = json!([
            { "file": "edited", "equals": "after" },
            { "command": "cmp edited /verify/checks/expected && test -e same -a ! -e removed -a ! -e redone/old", "files": [lab.path("work/checks")] },
        ]);
        let [copy, overlay] = ["copy", "overlay"].map(|mode| {
            let ran =
                lab.run(json!({ "agent": { "workspace_mode": mode }, "verify": verify }), WORK).exits(0);
            assert_eq!(listing(), before);
            (ran.stdout, lab.proofrange(&["diff", "last"]).exits(0).stdout)
        });
        assert_eq!(overlay, copy);
        assert_has(&overlay.1, "+after");
        ["canary", "checks"].iter().for_each(|hidden| assert_lacks(&overlay.0, hidden));
        lab.proofrange(&["apply", "last", "--yes"]).exits(0);
        assert_eq!(
            lab.as_root("cd work; cat edited became-file renamed/in/moved; ls redone"),
            "after\nfile\nbefore\nnew\n"
        );
        assert_eq!(lab.as_root("ls home/state/live"), "");
    });
}

#[test]
fn nothing_is_copied_and_so_a_workspace_may_be_larger_than_the_disk_limit() {
    as_each_user(|lab| {
        lab.write("work/large", vec![1; 8 << 20]);
        let contract = |mode| json!({ "agent": { "workspace_mode": mode }, "limits": { "disk": "2MiB" } });
        lab.start(contract("copy"), "true").wait().exits(125);
        assert_eq!(lab.run(contract("overlay"), "wc -c < large").exits(0).stdout, "8388608\n");
        lab.run(contract("overlay"), "echo >> large; sleep 100").stopped_by("disk_limit");
    });
}

#[test]
fn a_file_that_the_operator_changed_meanwhile_is_a_conflict() {
    as_plain_user(|lab| {
        lab.write("work/shared", "before\n");
        let sleeper = format!("sleep {}", lab.marker());
        let script = format!("echo agent > shared; echo ready; {sleeper}; true");
        let started =
            lab.start(json!({ "agent": { "workspace_mode": "overlay" } }), &script).until_printed("ready");
        lab.write("work/shared", "operator\n");
        lab.wake(&sleeper);
        started.wait().verified(lab).exits(0);
        lab.proofrange(&["apply", "last"]).exits(1);
        assert_eq!(lab.read("work/shared"), "operator\n");
    });
}

#[test]
fn what_an_overlay_cannot_hide_or_show_is_refused() {
    as_plain_user(|lab| {
        let file = lab.contract(json!({ "agent": { "workspace_mode": "overlay" } }), "true");
        lab.proofrange(&["run", &file]).exits(0);
        let state_inside =
            lab.shell(&format!("PROOFRANGE_HOME=state proofrange run {file}; s=$?; rm -r state; exit $s"));
        assert_has(&state_inside.exits(125).stderr, "overlay");
        lab.as_root("mkdir work/mounted; mount -t tmpfs tmpfs work/mounted");
        assert_has(&lab.proofrange(&["run", &file]).exits(125).stderr, "overlay");
        lab.as_root("umount work/mounted");
    });
}
