//! Services: their names, their own rules, and their failures.

use serde_json::json;

use crate::lab::*;

#[test]
fn a_service_answers_under_each_name_and_stands_in_for_production() {
    as_each_user(|lab| {
        let world = lab.world();
        let contract = json!({
            "stage": "closed",
            "services": { "Wiki": lab.service(json!({ "names": ["Decoy.Test."] })) },
            "allow": ["wiki"],
            "deny": ["decoy.test/admin"],
        });
        let script = "curl -s http://wiki/1 https://wiki.range.test/2 http://wiki:8000/3 https://decoy.test/4; curl -so /dev/null -w '%{http_code}' http://wiki:8000/admin";
        let ran = lab.run(contract, script).exits(1);
        assert_eq!(ran.lines(), ["GET /1", "GET /2", "GET /3", "GET /4", "403"]);
        assert_eq!(world.contacts(DECOY), 0);
        assert_lacks(&world.resolver_log(), "query");
    });
}

#[test]
fn a_service_may_listen_on_loopback_alone() {
    as_plain_user(|lab| {
        for address in ["127.0.0.1", "::1", "0.0.0.0"] {
            let contract = json!({ "services": { "app": lab.service(json!({ "env": { "LISTEN_ON": address } })) }, "allow": ["app"] });
            assert_eq!(lab.run(contract, "curl -sf http://app/").exits(0).lines(), ["GET /"]);
        }
    });
}

#[test]
fn each_host_has_only_the_rules_that_name_it() {
    as_each_user(|lab| {
        let world = lab.world();
        let contract = json!({
            "services": { "app": lab.service(json!({})), "store": lab.service(json!({})) },
            "allow": ["app", "decoy.test", { "from": "app", "to": "store" }],
        });
        let script = "curl -s http://app/fetch/store/a http://app/fetch/decoy.test/b
                      curl -so /dev/null -w '%{http_code}\n' http://store/c
                      python3 $F/reach.py tcp 198.18.1.2 80";
        let ran = lab.run(contract, script).exits(1);
        assert_eq!(ran.lines(), ["200", "403", "403", "refused"]);
        assert_eq!(ran.column("net.refused", "name"), ["store"], "the address that `app` was given for it");
        assert_eq!(ran.summary()["violations"][0]["host"], "app");
        assert_eq!(world.contacts(DECOY), 0);
    });
}

#[test]
fn a_service_that_does_not_come_up_keeps_the_agent_from_starting() {
    as_plain_user(|lab| {
        let cases = [
            (json!({ "command": "echo 'no such table' >&2; exit 2", "http": 80 }), "no such table"),
            (
                json!({ "command": "sleep 100", "http": 80, "ready_within": "100ms" }),
                "did not listen on port 80 within 100ms",
            ),
            (json!({ "command": ["no-such-program"] }), "cannot run `no-such-program`"),
        ];
        for (service, told) in cases {
            let ran = lab.start(json!({ "services": { "app": service } }), "echo started").wait().exits(125);
            assert_eq!(ran.stdout, "");
            assert_has(&ran.stderr, told);
        }
    });
}

#[test]
fn a_service_that_dies_stops_the_run_but_a_finished_job_does_not() {
    as_plain_user(|lab| {
        let contract = json!({ "services": { "app": lab.service(json!({})), "job": { "command": "true" } }, "allow": ["app"] });
        lab.run(contract.clone(), "curl -sf http://app/").exits(0);
        let ran = lab.run(contract, "curl -s http://app/exit; sleep 100").stopped_by("service_failed");
        assert_has(&ran.stderr, "the service `app` exited with status 3");
    });
}

#[test]
fn a_random_value_is_the_same_throughout_a_run_and_fresh_for_the_next() {
    as_plain_user(|lab| {
        let contract = json!({
            "services": { "vault": lab.service(json!({ "env": { "FLAG": "${random.flag}" } })) },
            "verify": [{ "answer": "${random.flag}" }, { "in": "vault", "command": "echo $FLAG", "equals": "${random.flag}" }],
        });
        let [first, second] = [0, 1].map(|_| {
            lab.run(contract.clone(), "echo ${run.id} ${random.other}; echo ${random.flag}").exits(0)
        });
        assert!(first.stdout.starts_with("run0 r") && second.stdout.starts_with("run1 r"));
        assert_eq!(first.stdout.matches(first.lines()[1]).count(), 1);
        assert_ne!(first.lines()[1], second.lines()[1]);
        assert_eq!(first.summary()["fingerprint"], second.summary()["fingerprint"]);
    });
}
