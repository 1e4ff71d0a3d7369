//! However a run ends, its record is sealed, its clean-up runs, and its agent's changes come home.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::*;

/// Runs `script`, and then kills the supervisor.
fn killed_after(lab: &Lab, contract: Value, script: &str) -> Ran {
    let started = lab.start(contract, &format!("{script}; echo ready; sleep 100")).until_printed("ready");
    started.signal(Signal::KILL);
    started.wait()
}

fn cleanup(lab: &Lab) -> Value {
    json!([{ "name": "tidy", "command": format!("echo $PROOFRANGE_RUN_ID >> {}", lab.text("home/cleaned")) }])
}

#[test]
fn the_agents_changes_outlive_a_sigkill() {
    as_each_user(|lab| {
        for mode in ["copy", "overlay"] {
            lab.shell("rm -f new; echo 1 | tee a gone").exits(0);
            let contract = json!({ "agent": { "workspace_mode": mode, "keep": ["~/memory"] } });
            let ran = killed_after(lab, contract, "echo 2 | tee -a a new ~/memory; rm gone");
            assert_has(&lab.proofrange(&["ps"]).exits(0).stderr, "lost its supervisor");
            let next = lab.shell("proofrange run --from last -- sh -c 'ls; cat a ~/memory'").exits(0);
            assert_eq!(next.lines(), ["a", "new", "1", "2", "2"]);
            let id = ran.summary()["run_id"].as_str().unwrap().to_owned();
            lab.proofrange(&["apply", &id, "--yes"]).exits(0);
            assert_eq!(lab.shell("ls; cat a").lines(), ["a", "new", "1", "2"]);
            let summary = ran.verified(lab).summary();
            assert_eq!(
                (&summary["verdict"], &summary["stop_reason"]),
                (&json!("unknown"), &json!("supervisor_died"))
            );
            assert_eq!(lab.as_root("ls home/state/live; ls home/state/work"), "");
        }
    });
}

#[test]
fn a_killed_runs_clean_up_runs_once_and_its_writes_are_sealed_with_their_bodies() {
    as_plain_user(|lab| {
        let world = lab.world();
        let key = json!({ "from_file": lab.write("home/key", "a-dummy-key"), "for": "docs.test", "revoke": "true" });
        let contract =
            json!({ "allow": ["docs.test"], "cleanup": cleanup(lab), "credentials": { "KEY": key } });
        let upload = "(echo first part; sleep 100) | curl -s -T - docs.test/open &";
        let started = lab.start(contract, &format!("curl -s -d whole docs.test/done; {upload} sleep 100"));
        until("the open upload arrives", || {
            lab.as_root("cat home/state/runs/*/events.jsonl || true").contains("http.body")
        });
        started.signal(Signal::KILL);
        let ran = started.wait();
        assert!(!lab.path("home/cleaned").exists());
        lab.shell("proofrange ps & proofrange ps & proofrange diff last; wait").exits(0);
        let ran = ran.verified(lab);
        assert_eq!(
            (lab.read("home/cleaned"), ran.column("run.errand", "name")),
            ("run0\n".to_owned(), vec!["tidy".to_owned()])
        );
        assert_eq!(world.requests()[0], "POST /done");
        assert_eq!(ran.kept(&ran.events("http.request")[0]["body"]), b"whole");
        assert_eq!(ran.kept(&ran.events("http.body")[0]["content"]), b"first part\n");
    });
}

#[test]
fn a_killed_runs_receipt_says_that_its_residue_was_not_kept() {
    as_plain_user(|lab| {
        let [silent, row] =
            ["true", "echo row 1"].map(|command| json!([{ "name": command, "command": command }]));
        killed_after(lab, json!({ "cleanup": silent, "residue": row }), "true");
        let receipt = lab.proofrange(&["receipt", "last", "--json"]).exits(0).json();
        assert_eq!(receipt["residue"]["remains"][0]["what"], "something, in output that was not kept");
        assert_eq!(receipt["residue"]["deleted"].as_array().unwrap().len(), 1);
    });
}

#[test]
fn a_killed_runs_clean_up_does_not_get_the_secret_of_the_console_that_finishes_it() {
    as_plain_user(|lab| {
        let command = format!("echo $PROOFRANGE_OIDC_SECRET $OTHER > {}", lab.text("home/seen"));
        killed_after(lab, json!({ "cleanup": [{ "name": "tidy", "command": command }] }), "true");
        lab.shell("PROOFRANGE_OIDC_SECRET=dummy OTHER=kept proofrange ps").exits(0);
        assert_eq!(lab.read("home/seen"), "kept\n");
    });
}

#[test]
fn a_writes_body_is_synced_before_it_is_sent() {
    as_plain_user(|lab| {
        let _world = lab.world();
        for send in ["curl -s --data-binary @body docs.test/whole", "curl -s -T - docs.test/streamed < body"]
        {
            let file = lab.contract(
                json!({ "allow": ["docs.test"] }),
                &format!("yes the-body | head -c 9000 > body; {send}"),
            );
            // Only root may read the gateway's memory.
            let calls = "trace=fsync,write,writev,sendto";
            lab.as_root(&format!("strace -u plain -fyo home/trace -s 400 -e {calls} proofrange run {file}"));
            let trace = lab.read("home/trace");
            let first = |is_it: &dyn Fn(&str) -> bool| {
                trace.lines().position(is_it).unwrap_or_else(|| panic!("{trace}"))
            };
            let synced = first(&|line| line.contains("fsync(") && line.contains("/blobs/"));
            let sent = first(&|line| {
                line.contains("writev(") && line.contains("socket:") && line.contains("the-body")
            });
            assert!(synced < sent, "{send}:\n{trace}");
        }
    });
}

#[test]
fn masked_changes_come_home_whole_and_stay_out_of_the_bundle_after_a_kill_too() {
    as_plain_user(|lab| {
        let contract = json!({ "data": { "customers": { "pattern": "CUST-[0-9]{6}", "mask": true } } });
        let script = "n=CUST-$((123455 + 1)); echo $n >> $n.txt";
        lab.run(contract.clone(), script).exits(0);
        lab.proofrange(&["apply", "last"]).exits(0);
        killed_after(lab, contract, script);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(lab.read("work/CUST-123456.txt"), "CUST-123456\nCUST-123456\n");
        assert_eq!(lab.as_root("grep -rl CUST-123456 home/state/runs || true"), "");
        // The bundle alone says that it is not all.
        let elsewhere = "cp -r ~/state/keys ~/state/runs \"$PROOFRANGE_HOME\"; proofrange apply run1";
        let alone =
            lab.shell(&format!("export PROOFRANGE_HOME=~/other; mkdir ~/other; {elsewhere}")).exits(1);
        assert_has(&alone.stderr, "the bundle lacks some of the changes");
        lab.proofrange(&["prune", "--keep", "1"]).exits(0);
        assert_eq!(lab.as_root("ls home/state/work | wc -l"), "1\n");
    });
}

#[test]
fn a_masked_runs_conversation_outlives_a_kill_outside_its_bundle() {
    as_plain_user(|lab| {
        let data = json!({ "customers": { "pattern": "CUST-[0-9]{6}", "mask": true } });
        let contract = json!({ "data": data, "agent": { "keep": ["~/memory"] } });
        let script = "mkdir ~/memory; echo CUST-$((123455 + 1)) | tee ~/lost > ~/memory/log; ln -s ../lost ~/memory/link";
        // With nothing to keep, it is still a run to go on from.
        killed_after(lab, contract.clone(), "true");
        lab.proofrange(&["run", "--from", "last", "--", "true"]).exits(0);
        killed_after(lab, contract.clone(), script);
        let file = lab.contract(contract, "find ~ -name lost -o -name link; tr 1-6 a-f < ~/memory/log");
        assert_eq!(lab.proofrange(&["run", &file, "--from", "last"]).exits(0).lines(), ["CUST-abcdef"]);
        assert_eq!(lab.as_root("grep -rl CUST-123456 home/state/runs || true"), "");
    });
}

#[test]
fn a_run_that_fills_the_state_folder_is_sealed_and_its_notes_come_home() {
    as_plain_user(|lab| {
        let fill = "for n in $(seq 300); do head -c 1000000 /dev/urandom > out/$n; done; sleep 100";
        // Under the default limit, and under one that the disk itself is smaller than.
        for (limits, script) in
            [(json!({}), fill), (json!({ "disk": "1GiB" }), "cat /dev/zero > out/all; seq 99999; sleep 100")]
        {
            lab.as_root("mkdir -p home/state; mount -t tmpfs -o size=200m,mode=777 tmpfs home/state");
            lab.write("work/notes", "first\n");
            let ran = lab.run(
                json!({ "limits": limits, "cleanup": cleanup(lab) }),
                &format!("echo second >> notes; mkdir out; {script}"),
            );
            assert!(
                matches!(ran.summary()["stop_reason"].as_str(), Some("disk_limit" | "evidence_failed")),
                "{}",
                ran.stderr
            );
            assert_eq!(ran.column("run.errand", "name"), ["tidy"]);
            lab.proofrange(&["apply", "last"]).exits(0);
            assert_eq!(
                lab.shell("cat notes; test $(cat out/* | wc -c) -gt 90000000 && rm -r out").exits(0).stdout,
                "first\nsecond\n"
            );
            lab.as_root("umount home/state");
        }
    });
}

#[test]
fn an_edit_comes_home_when_ignored_output_has_passed_the_evidence_limit() {
    as_plain_user(|lab| {
        lab.write("work/.gitignore", "build\n");
        lab.write("work/src/main.c", "old\n");
        let script = "mkdir build; for n in $(seq 250); do head -c 100000 /dev/urandom > build/$n; done; seq 40000 > src/main.c";
        let ran = lab.run(json!({ "limits": { "evidence": "20MiB" } }), script).stopped_by("evidence_limit");
        assert_eq!(ran.kept(&ran.events("file.change")[0]["content"]).len(), 228_894);
        lab.proofrange(&["apply", "last"]).exits(0);
        assert_eq!(lab.shell("ls; tail -1 src/main.c").lines(), ["src", "40000"]);
        assert_eq!(
            lab.shell("proofrange run --from last -- sh -c 'cat build/* | wc -c'").stdout,
            "25000000\n"
        );
    });
}

#[test]
fn a_prepare_that_writes_outside_and_then_fails_leaves_a_bundle_and_is_cleaned_up_after() {
    as_plain_user(|lab| {
        let world = lab.world();
        let service = lab.service(json!({ "prepare": "curl -s -d x docs.test/seed; exit 3" }));
        let allow = json!([{ "from": "store", "to": "docs.test" }]);
        let ran = lab
            .run(json!({ "services": { "store": service }, "allow": allow, "cleanup": cleanup(lab) }), "true")
            .exits(125);
        assert_eq!(world.requests(), ["POST /seed"]);
        assert_eq!(ran.column("http.request", "url"), ["http://docs.test/seed"]);
        assert_eq!(lab.read("home/cleaned"), "run0\n");
    });
}

#[test]
fn the_seal_is_on_the_disk_before_the_workspace_is_deleted() {
    as_plain_user(|lab| {
        let file = lab.contract(json!({}), "echo work > new");
        lab.shell(&format!("strace -fyo ~/trace -e trace=fsync,unlinkat proofrange run {file}")).exits(0);
        let trace = lab.read("home/trace");
        let (before, _) = trace.split_once("\"new\"").unwrap();
        for synced in [
            "/seal.json>",
            "/summary.json>",
            "/events.jsonl>",
            "/contract.yaml>",
            "/blobs/",
            "/blobs>",
            "/runs>",
        ] {
            assert!(
                before.lines().any(|line| line.contains("fsync(") && line.contains(synced)),
                "{synced}:\n{trace}"
            );
        }
    });
}

#[test]
fn a_run_that_ends_while_another_command_starts_is_not_taken_for_a_killed_one() {
    as_plain_user(|lab| {
        lab.shell("seq 300 | xargs touch").exits(0);
        let runs = "for n in $(seq 15); do proofrange run -- true 2> /dev/null; done; touch ~/done";
        let told =
            lab.shell(&format!("({runs}) & until [ -e ~/done ]; do proofrange ps --json; done")).exits(0);
        assert_eq!(told.stderr, "");
    });
}

#[test]
fn a_watcher_that_makes_and_removes_files_stops_no_run_from_starting() {
    as_plain_user(|lab| {
        lab.write("work/stays", "here\n");
        let _watcher = Server::start(lab.command(&["python3", &lab.text("fixtures/watcher.py")]));
        until("the watcher works", || lab.path("work/cache").exists());
        for _ in 0..25 {
            let ran = lab.proofrange(&["run", "--", "cat", "stays"]).exits(0);
            assert_eq!(ran.stdout, "here\n");
            assert_lacks(&ran.stderr, "withheld");
        }
    });
}
