//! Snapshots, and the files that lie beside the workspace.

use serde_json::json;

use crate::images::layout;
use crate::lab::*;

#[test]
fn a_run_is_forked_at_a_step_and_each_fork_has_the_files_of_every_host() {
    as_each_user(|lab| {
        let image = layout(
            lab,
            "box",
            json!({}),
            &[json!([["etc/gone", "file", "old"], ["workspace/own", "file", "own\n"]])],
        );
        let db = json!({ "command": "echo x >> ~/starts; sleep 100", "health": "test -e ~/starts", "volumes": { "data": "/data" } });
        let agent = json!({ "image": image, "command": "true", "volumes": { "data": "/data" } });
        let file = lab.write(
            "home/range.json",
            json!({ "version": 1, "agent": agent, "services": { "db": db } }).to_string(),
        );
        let run = |flags: &str, script: &str| {
            lab.shell(&format!("proofrange run {file} {flags} -- sh -c '{script}'"))
        };
        let set_up = "rm /etc/gone; echo image > /etc/made; echo work > made; echo volume > /data/made; echo ready; sleep 100";
        let started =
            lab.start_line("first", "", &format!("{file} -- sh -c '{set_up}'")).until_printed("ready");
        lab.proofrange(&["snapshot", "first", "--name", "step"]).exits(0);
        assert_has(&lab.proofrange(&["snapshot", "first", "--name", "step"]).exits(125).stderr, "already");
        lab.proofrange(&["exec", "first", "--", "sh", "-c", "echo later > /etc/made"]).exits(0);
        lab.proofrange(&["stop", "first"]).exits(0);
        assert_eq!(started.wait().verified(lab).column("snapshot.saved", "name"), ["step"]);

        let look = "cat /etc/made made own /data/made; ls /etc/gone || echo gone";
        let saved = ["image", "work", "own", "volume", "gone"];
        assert_eq!(
            run("--snapshot step --save next", &format!("{look}; rm /etc/made own; echo new > made"))
                .exits(0)
                .lines(),
            saved
        );
        assert_has(&lab.proofrange(&["diff", "last"]).exits(0).stdout, "-work\n+new");
        lab.proofrange(&["prune", "--cache"]).exits(0);
        assert_eq!(run("--snapshot step", look).exits(0).lines(), saved);
        lab.proofrange(&["snapshot", "--remove", "step"]).exits(0);
        assert_has(&lab.proofrange(&["replay", "last"]).exits(125).stderr, "has been removed");
        let started = lab
            .start_line("third", "", &format!("{file} --snapshot next -- sh -c '{look}; sleep 100'"))
            .until_printed("gone");
        until("the service has started again", || {
            lab.shell("proofrange exec third --in db -- sh -c 'wc -l < ~/starts'").stdout == "3\n"
        });
        lab.proofrange(&["stop", "third"]).exits(0);
        assert_eq!(started.wait().lines(), ["new", "volume", "gone"]);

        assert_has(&run("--save never", "exit 3").exits(3).stderr, "was not saved");
        assert_eq!(lab.proofrange(&["snapshot", "--list", "--json"]).json().as_array().unwrap().len(), 1);
        assert_has(
            &lab.shell("proofrange run --snapshot next -- true").exits(125).stderr,
            "has the hosts agent, db",
        );
        assert_has(&run("--save ../out", "true").exits(125).stderr, "a snapshot's name");
    });
}

#[test]
fn a_plain_host_starts_from_its_saved_workspace_and_home_and_apply_keeps_the_users_later_edit() {
    as_plain_user(|lab| {
        lab.write("work/notes", "one\n");
        lab.shell("proofrange run --save ready -- sh -c 'echo built > out; echo kept > ~/cache'").exits(0);
        lab.write("work/notes", "mine\n");
        let ran = lab
            .shell("proofrange run --snapshot ready -- sh -c 'cat notes out ~/cache; echo new > more'")
            .exits(0);
        assert_eq!(ran.lines(), ["one", "built", "kept"]);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!((lab.read("work/notes"), lab.read("work/more")), ("mine\n".into(), "new\n".into()));
    });
}

#[test]
fn diff_and_verifiers_look_at_an_images_paths_and_at_volumes() {
    as_each_user(|lab| {
        let files = json!([["app/a", "file", "one\n"], ["app/same", "file", "x"], ["app/gone", "file", "x"]]);
        let script = "echo two > /app/a; touch /app/same /etc/other; rm /app/gone; echo kept > /data/b; chmod 0 /data/b";
        let agent = json!({ "image": layout(lab, "box", json!({}), &[files]), "command": script, "volumes": { "data": "/data" }, "record": ["/app", "/data"] });
        let verify = json!([
            { "file": "/app/a", "equals": "two" }, { "file": "/data/b", "equals": "kept" }, { "file": "/app/gone", "exists": false },
            { "in": "agent", "command": "cat /app/a; echo three > /app/a", "equals": "two" }, { "in": "agent", "name": "again", "command": "cat /app/a", "equals": "two" },
            { "name": "fresh", "command": "cat /app/a", "equals": "one" }, { "name": "control", "file": "/app/same", "equals": "y" },
        ]);
        let file = lab
            .write("home/range.json", json!({ "version": 1, "agent": agent, "verify": verify }).to_string());
        let ran = lab.start_with(&[], &file).wait().verified(lab).exits(1);
        assert_eq!(
            ran.column("verify.result", "outcome"),
            ["pass", "pass", "pass", "pass", "pass", "pass", "fail"],
            "{}",
            ran.stderr
        );
        assert_eq!(ran.column("file.recorded", "path"), ["/app/a", "/app/gone", "/data/b"]);
        let shown = lab.proofrange(&["diff", "last", "/app/a"]).exits(0).stdout;
        assert_has(&shown, "-one\n+two");
        assert_lacks(&shown, "kept");
    });
}

#[test]
fn a_snapshot_on_a_built_image_outlasts_a_prune_and_a_new_build() {
    as_plain_user(|lab| {
        lab.write("home/app/Dockerfile", "FROM base AS maker\nRUN cat /proc/sys/kernel/random/uuid > /built\nFROM base\nCOPY --from=maker /built /\n");
        let images = json!({ "overrides": { "base": layout(lab, "box", json!({}), &[]) } });
        let file = lab.write(
            "home/range.json",
            json!({ "version": 1, "images": images, "agent": { "build": "app", "command": "cat /built" } })
                .to_string(),
        );
        let first = lab
            .shell(&format!("proofrange fetch {file} >&2; proofrange run {file} --save one"))
            .exits(0)
            .stdout;
        let rebuilt = lab
            .shell(&format!("proofrange prune --cache; proofrange fetch {file} >&2; proofrange run {file}"))
            .exits(0)
            .stdout;
        let again = lab.proofrange(&["run", &file, "--snapshot", "one"]).exits(0);
        assert_eq!((rebuilt == first, &again.stdout), (false, &first));
        assert_has(&again.stderr, "the saved one is used");
    });
}
