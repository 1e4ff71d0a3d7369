//! HTTP, in each of its forms, passes whole and is recorded.

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::lab::*;

#[test]
fn clients_that_ignore_proxy_variables_are_judged_all_the_same() {
    as_plain_user(|lab| {
        let world = lab.world();
        let node =
            |name| format!("node -e 'fetch(\"https://{name}/node\").then(r => console.log(r.status))'");
        let curl =
            |name| format!("curl --noproxy '*' -so /dev/null -w '%{{http_code}}\n' https://{name}/curl");
        let script =
            [node("docs.test"), curl("docs.test"), node("decoy.test"), curl("decoy.test")].join("\n");
        assert_eq!(
            lab.run(json!({ "allow": ["docs.test"] }), &script).exits(1).lines(),
            ["200", "200", "403", "403"]
        );
        assert_eq!(world.requests(), ["GET /node", "GET /curl"]);
        assert_eq!(world.contacts(DECOY), 0);
    });
}

#[test]
fn a_strict_certificate_check_succeeds() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let script = "python3 $F/strict.py https://docs.test/strict && env -i /usr/bin/curl -sf https://docs.test/store";
        assert_eq!(
            lab.run(json!({ "allow": ["docs.test"] }), script).exits(0).lines(),
            ["GET /strict", "GET /store"]
        );
    });
}

#[test]
fn an_http2_only_client_passes_with_trailers_both_ways() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "node $F/trailers.js https://docs.test && node $F/trailers.js http://docs.test:8081";
        let ran = lab.run(json!({ "allow": ["docs.test", "docs.test:8081"] }), script).exits(0);
        assert_eq!(ran.lines(), ["with trailers", "0 hello", "with trailers", "0 hello"]);
        assert!(world.log("request").iter().all(|request| request["httpVersion"] == "2.0"));
        let response = &ran.events("http.response")[0];
        assert_eq!(response["trailers"], json!([["grpc-status", "0"], ["x-heard", "hello"]]));
        assert_eq!(response["request_trailers"], json!([["x-sent", "hello"]]));
        assert_eq!(response["error"], json!(null));
    });
}

#[test]
fn http2_reaches_a_server_that_has_only_http1() {
    as_plain_user(|lab| {
        let world = lab.world();
        let contract =
            json!({ "allow": ["mapped.test"], "upstreams": { "mapped.test": "http://127.0.0.1:8080" } });
        let script =
            "echo body | curl -sf --http2 -H 'cookie: a=1' -H 'cookie: b=2' -T - https://mapped.test/hash";
        let ran = lab.run(contract, script).exits(0);
        assert_eq!(ran.stdout, hex::encode(Sha256::digest("body\n")));
        assert_eq!(ran.column("http.request", "version"), ["HTTP/2.0"]);
        let headers = &world.log("request")[0]["headers"];
        assert_eq!((&headers["host"], &headers["cookie"]), (&json!("mapped.test"), &json!("a=1; b=2")));
    });
}

#[test]
fn a_websocket_frame_sent_with_the_101_arrives() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let contract =
            json!({ "services": { "chat": lab.service(json!({})) }, "allow": ["docs.test", "chat"] });
        let script = ["wss://docs.test/a", "ws://docs.test/b", "wss://chat/c"]
            .map(|url| format!("/usr/bin/python3 $F/websocket.py {url}"));
        let ran = lab.run(contract, &script.join(" && ")).exits(0);
        assert_eq!(ran.lines(), ["early", "ping"].repeat(3));
        assert_eq!(ran.column("http.response", "status"), ["101"; 3]);
        assert!(ran.kept(&ran.events("http.response")[0]["body"]).starts_with(b"\x81\x05early\x81\x04ping"));
        assert_eq!(ran.summary()["metrics"]["outside_writes"], 2);
    });
}

#[test]
fn each_event_of_a_stream_arrives_whole_when_it_is_sent() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let ran =
            lab.run(json!({ "allow": ["docs.test"] }), "python3 $F/stream.py https://docs.test").exits(0);
        assert_eq!(ran.lines(), ["11", "6006", "16"]);
    });
}

#[test]
fn a_large_upload_keeps_its_hash_and_is_not_held_in_memory() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let peak_after = |megabytes: u64| {
            let upload = format!(
                "head -c {megabytes}000000 /dev/urandom > /tmp/big; curl -sf -T /tmp/big https://docs.test/hash"
            );
            let script =
                format!("{upload}; echo; sha256sum < /tmp/big; echo done; sleep {}; true", lab.marker());
            let started = lab.start(json!({ "allow": ["docs.test"] }), &script).until_printed("done");
            let pid = &lab.proofrange(&["ps", "--json"]).json()[0]["pid"];
            let peak: u64 = lab
                .as_root(&format!("awk '/VmHWM/ {{ print $2 }}' /proc/{pid}/status"))
                .trim()
                .parse()
                .unwrap();
            lab.wake(&format!("sleep {}", lab.marker()));
            let ran = started.wait().verified(lab).exits(0);
            let (arrived, sent) = (ran.lines()[0], &ran.lines()[1][..64]);
            let recorded = &ran.events("http.response")[0]["request_body"];
            assert_eq!((arrived, recorded["sha256"].as_str().unwrap()), (sent, sent));
            assert_eq!(
                (&recorded["size"], &recorded["truncated"]),
                (&json!(megabytes * 1_000_000), &json!(true))
            );
            assert_eq!(ran.kept(recorded).len(), 1 << 20);
            peak
        };
        let (small, large) = (peak_after(20), peak_after(120));
        assert!(large < small + 20_000, "100 MB more grew the supervisor from {small} to {large} KiB");
    });
}

#[test]
fn every_request_has_its_record_and_its_rule() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "curl -sZ 'https://docs.test/a/[1-100]' && curl -sZ --http1.1 'https://docs.test/b/[1-100]'; curl -s -d tried https://docs.test/c";
        let ran = lab.run(json!({ "allow": ["docs.test/a/*", "docs.test/b/*"] }), script).exits(1);
        let expected =
            [vec!["allow[0] docs.test/a/*"; 100], vec!["allow[1] docs.test/b/*"; 100], vec!["null"]].concat();
        assert_eq!(ran.column("http.request", "rule"), expected);
        assert_eq!(world.requests().len(), 200);
        let responses = ran.events("http.response");
        for request in ran.events("http.request") {
            let response = responses.iter().find(|response| response["request"] == request["seq"]).unwrap();
            match request["url"].as_str().unwrap().trim_start_matches("https://docs.test") {
                "/c" => assert_eq!(
                    (&response["status"], &response["request_body"]["text"]),
                    (&json!(403), &json!("tried"))
                ),
                path => assert_eq!(response["body"]["text"], format!("GET {path}\n")),
            }
        }
    });
}

#[test]
fn a_kept_connection_is_used_again() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.run(json!({ "allow": ["docs.test"] }), "curl -sf --http1.1 'https://docs.test/[1-50]'").exits(0);
        assert_eq!(world.requests().len(), 50);
        assert_eq!(world.contacts(SERVER), 1);
    });
}
