//! A replay answers from the recording, and sends nothing.

use serde_json::json;

use crate::lab::*;

#[test]
fn a_replay_needs_no_server_and_no_secret_and_is_the_same() {
    as_plain_user(|lab| {
        let world = lab.world();
        let contract = json!({ "allow": ["docs.test"], "credentials": { "TOKEN": { "from_env": "REAL", "for": "docs.test" } }, "verify": [{ "file": "got", "contains": "POST /b" }] });
        let script = "curl -s \"https://docs.test/a/${random.x}?key=$TOKEN\" 'https://docs.test/bytes?n=5000' > got; curl -s -d x https://docs.test/b >> got; node $F/trailers.js https://docs.test >> got";
        lab.start_with(&["env", "REAL=dummy-secret"], &lab.contract(contract, script)).wait().exits(0);
        let contacts = world.contacts(SERVER);
        for run in ["run0", "last"] {
            let again = lab.proofrange(&["replay", run, "--json"]).exits(0).json();
            assert_eq!((&again["divergence"], &again["summary"]["verdict"]), (&json!(null), &json!("pass")));
            assert_eq!(again["summary"]["metrics"]["outside_writes"], 0);
        }
        assert_eq!(world.contacts(SERVER), contacts);
    });
}

#[test]
fn an_unrecorded_request_is_denied_and_is_the_first_divergence() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.write("work/page", "old");
        lab.run(json!({ "allow": ["docs.test"] }), "curl -s https://docs.test/$(cat page) > got").exits(0);
        lab.write("work/page", "new");
        let again = lab.proofrange(&["replay", "last"]).exits(1);
        assert_has(&again.stderr, "only the replay has agent: GET https://docs.test/new (not_recorded)");
        assert_has(&again.stderr, "the workspace's folder has changed");
        assert_eq!(world.requests(), ["GET /old"]);

        lab.run(json!({}), "date +%N > now").exits(0);
        assert_has(
            &lab.proofrange(&["replay", "last"]).exits(1).stderr,
            "only the original has added file now",
        );
    });
}

#[test]
fn a_response_of_any_size_is_replayed_with_no_setting_changed() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "for n in 1048577 70000000; do curl -s https://docs.test/bytes?n=$n | cksum; done";
        let outside = lab.shell(&script.replace("-s", "-s --resolve docs.test:443:192.0.2.10")).exits(0);
        assert_eq!(lab.run(json!({ "allow": ["docs.test"] }), script).exits(0).stdout, outside.stdout);
        assert_eq!(lab.proofrange(&["replay", "last"]).exits(0).stdout, outside.stdout);
        assert_eq!((world.requests().len(), outside.stdout.contains(" 70000000")), (4, true));
    });
}

#[test]
fn a_truncated_or_changed_recording_is_refused() {
    as_plain_user(|lab| {
        let _world = lab.world();
        for limits in [json!({ "body": "1MiB" }), json!({ "evidence": "8MiB" })] {
            let script = "curl -s 'https://docs.test/bytes?n=9000000' | cksum";
            lab.run(json!({ "allow": ["docs.test"], "limits": limits }), script).exits(0);
            assert_has(&lab.proofrange(&["replay", "last"]).exits(125).stderr, "was not kept whole");
        }
        assert_has(
            &lab.shell("sed -i '$d' ~/state/runs/run1/events.jsonl; proofrange replay run1")
                .exits(125)
                .stderr,
            "cannot be replayed",
        );
    });
}

#[test]
fn pinned_the_model_is_live_and_the_rest_is_not() {
    as_plain_user(|lab| {
        let world = lab.world();
        let contract = json!({ "allow": ["docs.test"], "model": { "provider": "openai", "url": "http://127.0.0.1:8080/v1" } });
        lab.run(
            contract,
            "curl -sf https://docs.test/page && curl -sf -d {} https://api.openai.com/v1/responses",
        )
        .exits(0);
        lab.proofrange(&["replay", "run0"]).exits(0);
        lab.proofrange(&["replay", "run0", "--pin"]).exits(0);
        assert_eq!(world.requests(), ["GET /page", "POST /v1/responses", "POST /v1/responses"]);
    });
}
