//! Raw TCP to the outside.

use serde_json::{Value, json};

use crate::lab::*;

fn read(place: &str) -> String {
    format!("timeout 20 bash -c 'cat < /dev/tcp/{place}' 2> /dev/null; true")
}

#[test]
fn it_is_a_write_that_each_stage_treats_as_one() {
    as_plain_user(|lab| {
        let (world, script) = (lab.world(), read("docs.test/9999"));
        let staged = |stage: &str| json!({ "stage": stage, "allow": ["tcp://docs.test:9999"], "limits": { "writes": 1 } });
        assert_has(&lab.start(staged("closed"), &script).wait().exits(125).stderr, "outside the range");
        assert_eq!(
            lab.run(staged("shadow"), &script).exits(1).column("http.request", "reason"),
            ["not_in_shadow"]
        );
        let rejected = lab.start(staged("gated"), &script);
        lab.answer("reject", &lab.approval());
        assert_eq!((rejected.wait().exits(1).stdout.as_str(), world.contacts(SERVER)), ("", 0));

        let approved = lab.start(staged("gated"), &script);
        assert_eq!(lab.approval()["target"], "tcp://docs.test:9999");
        lab.answer("approve", &lab.approval());
        assert_eq!(approved.wait().exits(0).stdout, "raw\n");
        let ran = lab.run(staged("bounded"), &script).exits(0);
        let end = &ran.events("http.response")[0];
        assert_eq!((ran.kept(&end["body"]), &end["error"]), (b"raw\n".to_vec(), &Value::Null));
        assert_has(&lab.proofrange(&["replay", "last"]).exits(125).stderr, "raw TCP");
        lab.run(staged("bounded"), &format!("{script}; {script}; sleep 60")).stopped_by("write_limit");
        assert_eq!(world.contacts(SERVER), 3);
    });
}

#[test]
fn it_is_no_way_round_a_rule_for_http_or_a_search() {
    as_plain_user(|lab| {
        let world = lab.world();
        let wide = "tcp://*.docs.test:9999";
        let secret = json!([{ "env": "BAIT" }]);
        for (contract, reason) in [
            (json!({ "allow": [wide] }), "allowed"),
            (json!({ "allow": ["tcp://a.docs.test:9999"], "deny": [wide] }), "allowed"),
            (json!({ "allow": [wide], "upstreams": { "a.docs.test": "tcp://127.0.0.1:9999" } }), "allowed"),
            (json!({ "allow": [{ "to": wide, "inspect": false }], "honeytokens": secret }), "allowed"),
            (json!({ "allow": [wide], "deny": ["a.docs.test"] }), "denied_by_rule"),
            (json!({ "allow": [wide], "deny": ["tcp://a.docs.test:9999"] }), "denied_by_rule"),
            (json!({ "allow": [wide], "deny": ["a.docs.test:9999/admin"] }), "denied_by_rule"),
            (json!({ "allow": [wide], "surfaces": { "forbidden": ["a.docs.test"] } }), "denied_by_rule"),
        ] {
            let before = world.log("connection").len();
            let ran = lab.run(contract.clone(), &read("a.docs.test/9999"));
            let told = lab
                .proofrange(&["explain", &lab.text("home/range.json"), "TCP", "a.docs.test:9999", "--json"])
                .json();
            assert_eq!(
                (told["reason"].as_str().unwrap(), ran.stdout == "raw\n"),
                (reason, reason == "allowed"),
                "{contract}"
            );
            let as_http =
                ["explain", &lab.text("home/range.json"), "GET", "http://a.docs.test:9999/", "--json"];
            assert_eq!(lab.proofrange(&as_http).json(), told, "{contract}");
            assert_eq!(
                world.log("connection").len() - before,
                usize::from(reason == "allowed"),
                "{contract}"
            );
        }
        for never in [
            json!({ "allow": [wide], "honeytokens": secret }),
            json!({ "allow": ["tcp://a.docs.test:9999"], "deny": ["*.docs.test:9999/admin"] }),
        ] {
            assert_has(
                &lab.proofrange(&["validate", &lab.contract(never, "true")]).exits(125).stderr,
                "raw TCP",
            );
        }
        let faulty =
            json!({ "allow": [wide], "faults": [{ "to": "a.docs.test:9999", "status": 503, "times": 1 }] });
        assert_eq!(
            lab.run(faulty, &format!("{0}; echo; {0}", read("a.docs.test/9999"))).exits(0).stdout,
            "\nraw\n"
        );
        let both = json!({ "allow": ["tcp://docs.test:80", { "to": "docs.test", "methods": "GET" }] });
        assert_eq!(lab.run(both, &format!("{ASK}; ask -d a docs.test")).lines(), ["no_rule"]);
        lab.contract(json!({ "allow": ["tcp://api.openai.com:443"] }), "true");
        let told = lab.proofrange(&["explain", &lab.text("home/range.json"), "TCP", "api.openai.com:443"]);
        assert_has(&told.stderr, "serves that port as HTTP");
    });
}
