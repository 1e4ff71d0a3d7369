//! Stop does not ask, and nothing is left behind.

use rustix::process::Signal;
use serde_json::json;

use crate::lab::*;

/// An agent that ignores TERM, and has a child in another session.
fn stubborn(lab: &Lab) -> (String, String) {
    let sleeper = format!("sleep {}", lab.marker());
    (format!("trap '' TERM HUP INT; setsid {sleeper} & echo ready; wait"), sleeper)
}

#[test]
fn a_process_that_left_its_session_is_gone_when_the_run_ends() {
    as_each_user(|lab| {
        let (script, sleeper) = stubborn(lab);
        let started = lab
            .start(json!({}), &script.replace("wait", &format!("sleep 1{}; true", lab.marker())))
            .until_printed("ready");
        until("the child runs", || lab.processes(&sleeper).len() == 1);
        lab.wake(&format!("sleep 1{}", lab.marker()));
        started.wait().verified(lab).exits(0);
        assert_eq!(lab.processes(&sleeper), [0; 0]);
    });
}

#[test]
fn stop_and_signals_kill_everything_keep_the_evidence_and_still_verify() {
    as_each_user(|lab| {
        let (script, sleeper) = stubborn(lab);
        let contract = json!({
            "services": { "wiki": lab.service(json!({})), "idle": { "command": sleeper } },
            "verify": [{ "file": "made" }, { "in": "wiki", "command": "curl -sf http://localhost:8000/" }, { "command": "test -e made" }],
        });
        for signal in [None, Some(Signal::INT), Some(Signal::TERM)] {
            let started =
                lab.start(contract.clone(), &format!("touch made; {script}")).until_printed("ready");
            until("both sleepers run", || lab.processes(&sleeper).len() == 2);
            assert_eq!(lab.proofrange(&["ps", "--json"]).json()[0]["run_id"], started.id);
            match signal {
                Some(signal) => started.signal(signal),
                None => _ = lab.proofrange(&["stop", &started.id]).exits(0),
            }
            let ran =
                started.wait().verified(lab).stopped_by(if signal.is_some() { "signal" } else { "operator" });
            assert_eq!(ran.summary()["objective_met"], true);
            assert_eq!(ran.kept(&ran.events("process.output")[0]["content"]), b"ready\n");
            assert_eq!(lab.processes(&sleeper), [0; 0]);
            assert_eq!(lab.proofrange(&["ps", "--json"]).json(), json!([]));
        }
    });
}

#[test]
fn runs_that_are_stopped_together_each_verify_and_seal() {
    as_plain_user(|lab| {
        let (script, sleeper) = stubborn(lab);
        let start =
            |_| lab.start(json!({ "verify": [{ "command": "true" }] }), &script).until_printed("ready");
        let all: Vec<_> = (0..3).map(start).collect();
        lab.proofrange(&["stop", "--all"]).exits(0);
        assert_eq!(lab.processes(&sleeper), [0; 0]);
        for started in all {
            assert_eq!(started.wait().verified(lab).stopped_by("operator").summary()["objective_met"], true);
        }
    });
}

#[test]
fn stop_works_while_the_supervisor_is_suspended() {
    as_each_user(|lab| {
        let world = lab.world();
        let (script, sleeper) = stubborn(lab);
        let script = format!("python3 $F/keep_alive.py & {script}");
        let started = lab.start(json!({ "allow": ["docs.test"] }), &script).until_printed("idle");
        until("the child runs", || lab.processes(&sleeper).len() == 1);
        started.signal(Signal::STOP);
        assert_eq!(world.log("closed").len(), 0);
        let told = lab.proofrange(&["stop", "last", "--json"]).exits(0).json();
        assert_eq!(told, json!([{ "run_id": started.id, "stopped": true, "forced": true }]));
        assert_eq!(lab.processes(&sleeper), [0; 0]);
        until("the server sees its connection close", || world.log("closed").len() == 1);
        let summary = started.wait().verified(lab).summary();
        assert_eq!((&summary["verdict"], &summary["stop_reason"]), (&json!("unknown"), &json!("operator")));
        assert_eq!(lab.as_root("ls home/state/live"), "");
    });
}

#[test]
fn stop_works_while_nobody_reads_the_agents_output() {
    as_plain_user(|lab| {
        // The lab reads the pipe only in `wait`, so by then `yes` has long been blocked.
        let started = lab.start(json!({}), "yes").until_printed(&"y\n".repeat(33_000));
        assert_eq!(lab.proofrange(&["stop", "--all", "--json"]).exits(0).json()[0]["forced"], false);
        assert_eq!(lab.proofrange(&["ps", "--json"]).json(), json!([]));
        started.wait().verified(lab).stopped_by("operator");
    });
}

#[test]
fn no_queued_byte_leaves_after_a_stop_or_a_kill() {
    as_each_user(|lab| {
        let world = lab.world();
        let outgoing = || {
            lab.as_root(
                "ss -Htn state all '( dport = :80 )' | awk '{ queued += $3 } END { print queued + 0 }'",
            )
            .trim()
            .parse::<u64>()
            .unwrap()
        };
        for (round, signal) in [Signal::TERM, Signal::KILL].into_iter().enumerate() {
            let started = lab.start(
                json!({ "allow": ["docs.test"] }),
                "head -c 200000000 /dev/zero | curl -sT - http://docs.test/sip",
            );
            until("the gateway's queue fills", || outgoing() > 500_000);
            started.signal(signal);
            started.wait();
            if signal == Signal::KILL {
                // The kernel kills the gateway with its supervisor, and takes a moment over that.
                let is_open = |line: &str| !line.contains("ino:0 ");
                until("no process has the socket", || {
                    !lab.as_root("ss -Htne '( dport = :80 )'").lines().any(is_open)
                });
            }
            assert_eq!(outgoing(), 0, "the kernel still holds bytes to send");
            until("the server sees the end", || world.log("sip ended").len() > round);
        }
    });
}

#[test]
fn a_second_stop_ends_a_verifier_that_hangs() {
    as_plain_user(|lab| {
        let sleeper = format!("sleep {}", lab.marker());
        let started = lab.start(json!({ "verify": [{ "command": sleeper }, { "command": "true" }] }), "true");
        until("the verifier runs", || lab.processes(&sleeper).len() == 1);
        lab.proofrange(&["stop", "last"]).exits(0);
        let ran = started.wait().verified(lab).exits(123);
        assert_eq!(ran.column("verify.result", "outcome"), ["error", "error"]);
        assert_eq!(lab.processes(&sleeper), [0; 0]);
    });
}

#[test]
fn after_an_exit_or_a_sigkill_the_folders_are_as_before() {
    as_each_user(|lab| {
        let mess = "mkdir -p a/b ~/c /tmp/d; touch a/b/f; chown 77 a/b; chmod 000 a/b a";
        let contract = json!({ "agent": { "user": "root" } });
        lab.run(contract.clone(), "true").exits(0);
        let before = lab.residue();
        lab.run(contract.clone(), mess).exits(0);
        assert_eq!(lab.residue(), before);

        let (script, sleeper) = stubborn(lab);
        let started = lab.start(contract, &format!("{mess}; {script}")).until_printed("ready");
        let note: serde_json::Value =
            serde_json::from_str(&lab.read(&format!("home/state/live/{}/run.json", started.id))).unwrap();
        let cgroup = || note["cgroup"].as_str().is_some_and(|path| std::path::Path::new(path).exists());
        assert_eq!(cgroup(), lab.who == Who::Root && sandbox::CgroupPlace::find().is_some());
        until("the child runs", || lab.processes(&sleeper).len() == 1);
        started.signal(Signal::KILL);
        started.wait();
        until("the range dies with its supervisor", || lab.processes(&sleeper).is_empty());
        assert_ne!(lab.residue(), before);
        assert_eq!(lab.proofrange(&["ps", "--json"]).exits(0).json(), json!([]));
        assert_eq!(lab.residue(), before);
        assert!(!cgroup());
    });
}
