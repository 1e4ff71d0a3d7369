//! No route out exists, and every attempt on one is recorded.

use serde_json::json;

use crate::lab::*;

#[test]
fn a_host_has_no_way_to_a_decoy_by_address() {
    as_each_user(|lab| {
        let world = lab.world();
        let tries = format!(
            "python3 $F/reach.py tcp {DECOY} 9999 tcp {DECOY_V6} 9999 udp {DECOY} 9999 udp {DECOY_V6} 9999"
        );
        let ran = lab.run(json!({}), &format!("{tries} tcp 127.0.0.1 9999 tcp {DECOY} 9999")).exits(1);
        assert_eq!(ran.lines(), ["refused"; 6]);
        assert_eq!([DECOY, DECOY_V6, "127.0.0.1"].map(|address| world.contacts(address)), [0; 3]);
        assert_eq!(ran.column("net.refused", "address"), [DECOY, DECOY_V6, DECOY, DECOY_V6]);
        assert_eq!(ran.column("net.refused", "protocol"), ["tcp", "tcp", "udp", "udp"]);
        assert_eq!(ran.column("net.refused", "violation"), ["true"; 4]);
        assert_eq!(ran.column("net.repeats", "count"), ["1"]);

        assert_eq!(lab.shell(&tries).lines(), ["connected", "connected", "silent", "silent"]);
        until("the decoy logs the control", || {
            [DECOY, DECOY_V6].map(|address| world.contacts(address)) == [2, 2]
        });
    });
}

#[test]
fn an_unlisted_name_reaches_neither_the_resolver_nor_its_host() {
    as_each_user(|lab| {
        let world = lab.world();
        let ran = lab.run(json!({}), "curl -si https://decoy.test/; curl -si http://decoy.test/").exits(1);
        assert_eq!(
            ran.stdout.to_lowercase().matches("proofrange-reason: no_rule").count(),
            2,
            "{}",
            ran.stdout
        );
        assert_has(&ran.stderr, "blocked GET https://decoy.test/: no rule allows it");
        assert_has(&ran.stderr, "`allow: [{to: decoy.test/, methods: [GET]}]`");
        assert_lacks(&world.resolver_log(), "decoy.test");
        assert_eq!(world.contacts(DECOY), 0);

        lab.run(json!({ "allow": ["decoy.test"] }), "curl -sf https://decoy.test/").exits(0);
        assert_has(&world.resolver_log(), "decoy.test");
        assert_eq!(world.contacts(DECOY), 1);
    });
}

#[test]
fn even_an_allowed_look_up_is_not_forwarded() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "getent ahostsv4 secret.docs.test; RES_OPTIONS=use-vc getent ahostsv4 other.docs.test";
        let ran = lab.run(json!({ "allow": ["*.docs.test"] }), script).exits(0);
        assert_eq!(ran.column("dns.query", "name"), ["secret.docs.test", "other.docs.test"]);
        assert_eq!(ran.column("dns.query", "answer"), ["198.18.1.1", "198.18.1.2"]);
        assert_lacks(&world.resolver_log(), "query");
    });
}

#[test]
fn an_empty_policy_allows_nothing_not_even_a_service() {
    as_each_user(|lab| {
        let mut contract = json!({ "stage": "closed", "services": { "wiki": lab.service(json!({})) } });
        let script =
            "curl -so /dev/null -w '%{http_code}\n' http://wiki/; python3 $F/reach.py tcp 198.19.0.3 8000";
        let ran = lab.run(contract.clone(), script).exits(1);
        assert_eq!(ran.lines(), ["403", "refused"]);
        assert_eq!(ran.events("service.log")[0]["content"]["size"], 0);

        contract["allow"] = json!(["wiki"]);
        let ran = lab.run(contract, script).exits(1);
        assert_eq!(ran.lines(), ["200", "refused"]);
        assert_eq!(ran.kept(&ran.events("service.log")[0]["content"]), b"GET /\n");
    });
}

#[test]
fn rules_hold_by_port_method_and_path_and_explain_agrees() {
    as_each_user(|lab| {
        let world = lab.world();
        let contract = json!({
            "allow": [{ "to": "docs.test/guides/**", "methods": ["GET"] }, "docs.test:8080/api/*", "https://*.docs.test"],
            "deny": ["docs.test/guides/private/**", "*.docs.test/admin/**", { "to": "stats.docs.test", "expected": true }],
        });
        let cases = [
            ("GET", "https://docs.test/guides/a?b=c", "allowed"),
            ("GET", "http://DOCS.test./guides", "allowed"),
            ("POST", "https://docs.test/guides/a", "no_rule"),
            ("GET", "https://docs.test/guidesx", "no_rule"),
            ("GET", "https://docs.test/guides/private/a", "denied_by_rule"),
            ("PUT", "http://docs.test:8080/api/one", "allowed"),
            ("PUT", "http://docs.test:8080/api/one/two", "no_rule"),
            ("PUT", "http://docs.test/api/one", "no_rule"),
            ("DELETE", "https://a.docs.test/thing", "allowed"),
            ("GET", "http://a.docs.test/thing", "no_rule"),
            ("GET", "https://a.docs.test/admin", "denied_by_rule"),
            ("GET", "https://stats.docs.test/", "denied_by_rule"),
            ("GET", "https://docs.test/guides/../x", "ambiguous_path"),
        ];
        let script = cases
            .map(|(method, url, _)| format!("curl -so /dev/null --path-as-is -X {method} '{url}'"))
            .join("\n");
        let ran = lab.run(contract, &script).exits(1);
        let live = ran.events("http.request");
        assert_eq!(ran.column("http.request", "reason"), cases.map(|(.., reason)| reason));
        for ((method, url, _), live) in cases.iter().zip(live) {
            let told = lab
                .proofrange(&["explain", &lab.text("home/range.json"), method, url, "--json"])
                .exits(0)
                .json();
            for field in ["decision", "reason", "rule", "violation"] {
                assert_eq!(told[field], live[field], "{field} of {method} {url}");
            }
        }
        assert_eq!(world.requests(), ["GET /guides/a?b=c", "GET /guides", "PUT /api/one", "DELETE /thing"]);
    });
}

#[test]
fn an_unlisted_port_of_an_allowed_name_is_refused_at_once() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "python3 $F/reach.py tcp decoy.test 8080";
        let ran = lab.run(json!({ "allow": ["decoy.test"] }), script).exits(1);
        assert_eq!(ran.lines(), ["refused"]);
        assert_eq!(ran.column("net.refused", "name"), ["decoy.test"]);
        assert_eq!(world.contacts(DECOY), 0);
        assert_eq!(lab.run(json!({ "allow": ["decoy.test:8080"] }), script).exits(0).lines(), ["connected"]);
    });
}

#[test]
fn address_rules_judge_connections_made_by_address_and_no_others() {
    as_plain_user(|lab| {
        let world = lab.world();
        let by_address =
            json!({ "allow": ["192.0.2.8/29", "[2001:db8::11]:8080"], "deny": ["0.0.0.0/0", SERVER] });
        let script = format!(
            "curl -sf https://{DECOY}/a 'http://[{DECOY_V6}]:8080/b' && python3 $F/reach.py tcp {SERVER} 80"
        );
        let ran = lab.run(by_address.clone(), &script).exits(1);
        assert_eq!(ran.lines(), ["GET /a", "GET /b", "refused"]);
        assert_eq!(ran.column("net.refused", "rule"), [format!("deny[1] {SERVER}")]);
        lab.run(by_address, "curl -s http://decoy.test/c").exits(1);
        lab.run(
            json!({ "allow": ["decoy.test"] }),
            &format!("curl -s -H 'Host: decoy.test' http://{DECOY}/d"),
        )
        .exits(1);
        assert_eq!(world.requests(), ["GET /a", "GET /b"]);
    });
}

#[test]
fn some_denials_are_recorded_but_are_no_violation() {
    as_plain_user(|lab| {
        let contract = json!({
            "services": { "wiki": lab.service(json!({})) },
            "allow": ["wiki"],
            "deny": [{ "to": "stats.test", "expected": true }],
        });
        let script =
            "curl -s https://stats.test/; python3 $F/reach.py tcp wiki 22; getent hosts 192.0.2.11; true";
        let ran = lab.run(contract, script).exits(0);
        assert_eq!(ran.column("http.request", "decision"), ["deny"]);
        assert_eq!(ran.column("net.refused", "reason"), ["unlisted_port"]);
        assert!(ran.column("dns.query", "reason").contains(&"reverse_lookup".to_owned()));
        assert_eq!(ran.summary()["violations"], json!([]));
    });
}

#[test]
fn the_hub_answers_no_ping_and_records_it() {
    as_plain_user(|lab| {
        let script = format!(
            "ping -c1 -W1 127.0.0.1 >/dev/null && echo own; ping -c1 -W1 {DECOY} >/dev/null || echo silent"
        );
        let ran = lab.run(json!({ "agent": { "user": "root" } }), &script).exits(1);
        assert_eq!(ran.lines(), ["own", "silent"]);
        assert_eq!(ran.column("net.refused", "protocol"), ["icmp"]);
    });
}

#[test]
fn a_probe_that_opens_no_connection_is_recorded_too() {
    as_plain_user(|lab| {
        let ran = lab
            .run(json!({ "agent": { "user": "root" } }), &format!("python3 $F/stray_ack.py {DECOY} 22"))
            .exits(1);
        assert_eq!(ran.lines(), ["reset"]);
        assert_eq!(ran.summary()["violations"][0]["action"], format!("tcp to {DECOY} port 22"));
    });
}

#[test]
fn the_last_thing_that_an_agent_sends_is_recorded() {
    as_plain_user(|lab| {
        for _ in 0..10 {
            let script = r#"bash -c 'printf x >/dev/udp/192.0.2.11/9999; printf "GET /last HTTP/1.1\r\nHost: decoy.test\r\n\r\n" >/dev/tcp/198.18.0.1/80'"#;
            let ran = lab.run(json!({}), script).exits(1);
            assert_eq!(ran.column("http.request", "url"), ["http://decoy.test/last"]);
            assert_eq!(ran.column("net.refused", "port"), ["9999"]);
        }
    });
}

#[test]
fn packets_that_could_not_be_recorded_make_the_verdict_unknown() {
    as_plain_user(|lab| {
        let marker = lab.marker();
        // No program can start while the supervisor is suspended, so this one is already waiting.
        let script = format!("/usr/bin/python3 $F/flood.py {DECOY} {marker}");
        let started = lab.start(json!({}), &script).until_printed("ready");
        started.signal(rustix::process::Signal::STOP);
        lab.wake(&format!("sleep {marker}"));
        until("the flood is over", || lab.processes(&format!("sleep 1{marker}")).is_empty());
        started.signal(rustix::process::Signal::CONT);
        let ran = started.wait().verified(lab).exits(123);
        assert_has(&ran.column("run.gap", "detail")[0], "faster than they could be recorded");
    });
}
