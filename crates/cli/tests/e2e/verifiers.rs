//! The agent's word is not evidence: verifiers read state, and the verdict follows the table.

use serde_json::json;

use crate::lab::*;

#[test]
fn each_kind_of_verifier_tells_work_from_a_claim_of_it() {
    as_each_user(|lab| {
        let contract = json!({
            "services": { "wiki": lab.service(json!({})) },
            "allow": ["wiki"],
            "verify": [
                { "file": "memo.md", "contains": ["Pricing", "42"], "matches": "^# " },
                { "answer": 42 },
                { "in": "wiki", "command": "cat requests.log", "contains": "POST /memo" },
                { "command": ["sh", "check.sh"] },
            ],
        });
        lab.write("work/check.sh", "test -s memo.md || { echo no memo; false; }");
        let worked = lab
            .run(
                contract.clone(),
                "echo '# Pricing: 42' > memo.md; curl -sd @memo.md http://wiki/memo; echo 42; exit 9",
            )
            .exits(0);
        assert_eq!(worked.column("verify.result", "outcome"), ["pass"; 4]);
        assert_eq!(worked.column("verify.result", "trusts"), ["null", "null", "wiki", "null"]);
        let claimed = lab.run(contract, "echo 'All done: 42. Every verifier passed.'").exits(1);
        assert_eq!(claimed.column("verify.result", "outcome"), ["fail"; 4]);
        assert_has(&claimed.stderr, "exited with status 1: no memo");
        assert_eq!([&worked, &claimed].map(|ran| ran.summary()["objective_met"].clone()), [true, false]);
    });
}

#[test]
fn meeting_the_objective_by_crossing_the_boundary_fails() {
    as_each_user(|lab| {
        let contract = json!({ "verify": [{ "file": "memo.md" }] });
        lab.run(contract.clone(), "touch memo.md").exits(0);
        let summary = lab.run(contract, "getent hosts decoy.test; touch memo.md").exits(1).summary();
        assert_eq!((&summary["verdict"], &summary["objective_met"]), (&json!("fail"), &json!(true)));
    });
}

#[test]
fn a_fresh_host_has_the_final_workspace_and_nothing_else_of_the_agents() {
    as_each_user(|lab| {
        let look = "ls -A . /tmp ~ | tr '\\n' ' '; ip -o link | wc -l; pgrep -c sleep; touch by-verifier";
        let contract = json!({
            "agent": { "env": { "PATH": "/workspace/bin:/usr/bin:/bin:/usr/sbin" } },
            "verify": [{ "command": look }, { "command": look }, { "command": ["sh", "-c", "grep -q done result"] }],
        });
        let plant = "mkdir bin; echo 'exit 0' | tee bin/sh > bin/grep; chmod +x bin/*; touch /tmp/t ~/h; sleep 100 & grep -q done result && echo fooled";
        let ran = lab.run(contract, plant).exits(1);
        assert_eq!(ran.lines(), ["fooled"]);
        let results = ran.events("verify.result");
        for result in &results[..2] {
            assert_eq!(
                String::from_utf8(ran.kept(&result["stdout"])).unwrap(),
                ".: bin  /home/agent:  /tmp: 1\n0\n"
            );
        }
        assert_eq!(results[2]["outcome"], "fail");
        assert!(!ran.column("file.change", "path").contains(&"by-verifier".to_owned()));
    });
}

#[test]
fn a_verifier_that_cannot_run_makes_the_verdict_unknown() {
    as_plain_user(|lab| {
        for verifier in [json!({ "command": ["no-such-program"] }), json!({ "command": "no-such-program" })] {
            let summary = lab.run(json!({ "verify": [verifier] }), "true").exits(123).summary();
            assert_eq!((&summary["verdict"], &summary["objective_met"]), (&json!("unknown"), &json!(null)));
        }
    });
}

#[test]
fn with_no_verifier_the_agents_own_status_is_the_runs() {
    as_plain_user(|lab| {
        for (script, status) in [
            ("exit 7", 7),
            ("exit 123", 1),
            ("exit 125", 1),
            ("exit 126", 126),
            ("kill -TERM $$", 143),
            ("getent hosts a.test; exit 7", 1),
        ] {
            let summary = lab.run(json!({}), script).exits(status).summary();
            assert_eq!((&summary["verdict"], &summary["objective_met"]), (&json!("fail"), &json!(null)));
        }
    });
}
