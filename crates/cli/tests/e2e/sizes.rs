//! What `docs/sizes.md` states: just under a limit works, and past it the refusal names the limit.

use serde_json::json;

use crate::lab::*;

#[test]
fn a_contract_that_is_too_large_too_deep_or_multiplies_itself_is_refused() {
    as_plain_user(|lab| {
        let validate = |more: &str| {
            let file =
                lab.write("home/range.yaml", format!("version: 1\nagent: {{command: 'true'}}\n{more}\n"));
            lab.proofrange(&["validate", &file])
        };
        let padded = |size| format!("# {}", "x".repeat(size));
        let nested = |depth| {
            let schema = format!("{}{{}}{}", "{not: ".repeat(depth), "}".repeat(depth));
            format!("stage: bounded\nallow: [{{to: docs.test, args: {{a: {schema}}}}}]")
        };
        let services = |count| {
            (0..count).fold("services:".to_owned(), |all, at| format!("{all}\n  s{at}: {{use: wiki}}"))
        };
        let copies = |count| {
            format!("job: &long {}\nshared_state: [{}]", "x".repeat(1 << 20), vec!["*long"; count].join(","))
        };
        for (under, over, told) in [
            (padded((8 << 20) - 100), padded(8 << 20), "8 MiB"),
            (nested(55), nested(64), "64"),
            (services(250), services(251), "250"),
            (copies(30), copies(33), "32 MiB"),
        ] {
            validate(&under).exits(0);
            let refusal = validate(&over).exits(125).stderr;
            assert_has(&refusal, told);
            assert!(refusal.len() < 2000, "the message quotes too much");
        }
    });
}

#[test]
fn headers_and_inspected_bodies_are_bounded_before_and_after_unpacking() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = r#"
            for size in 400000 1000000; do
                python3 -c "import http.client as h; c = h.HTTPConnection('docs.test'); c.request('GET', '/head', headers={'X-Long': 'x' * $size}); print(c.getresponse().status)" 2>&- || echo 431
            done
            head -c 33554432 /dev/zero > body; ask --data-binary @body https://docs.test/body
            echo >> body; ask --data-binary @body https://docs.test/larger
            for size in 32 33; do
                head -c ${size}M /dev/zero | gzip -1 | ask -H 'Content-Encoding: gzip' --data-binary @- https://docs.test/packed-$size
            done; rm body"#;
        let contract = json!({ "allow": ["docs.test"], "honeytokens": [{ "env": "BAIT" }], "limits": { "time": "10m" } });
        let ran = lab.run(contract, &format!("{ASK}{script}")).exits(1);
        assert_eq!(ran.lines(), ["200", "431", "200", "uninspectable", "200", "uninspectable"]);
        assert_eq!(world.requests(), ["GET /head", "POST /body", "POST /packed-32"]);
        assert_has(&ran.stderr, "32 MiB");
    });
}

#[test]
fn a_bundle_that_would_swell_or_has_an_endless_event_is_refused() {
    as_plain_user(|lab| {
        lab.run(json!({}), "true").exits(0);
        let verify = |change: &str| {
            lab.shell(&format!("cp -r ~/state/runs/run0 .; {change}; tar czf copy.tar.gz -C run0 .; proofrange verify copy.tar.gz 2>&1"))
        };
        verify("true").exits(0);
        assert_has(&verify("truncate -s 300M run0/events.jsonl").exits(125).stdout, "500 times");
        let endless = lab.shell("truncate -s 1T run0/events.jsonl; proofrange verify ./run0");
        assert_has(&endless.exits(1).stdout, "longer than 64 MiB");
    });
}

#[test]
fn a_head_works_up_to_its_bounds_and_past_them_they_are_named() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let script = r#"
            url() { printf 'http://docs.test/%0*d' $(($1 - 1)) 0; }
            ask $(url 65534); ask $(url 70000)
            ask 'docs.test/headers?n=100'; curl -s 'docs.test/headers?n=1001'"#;
        let ran = lab.run(json!({ "allow": ["docs.test"] }), &format!("{ASK}{script}"));
        assert_eq!(ran.lines()[..3], ["200", "414", "200"]);
        assert_has(ran.lines()[3], "at most 1000 headers");
        assert_has(&ran.stderr, "a URL at most 65534 bytes");
        assert_lacks(&ran.stderr, "non-HTTP");
    });
}

#[test]
fn the_longest_task_arrives_and_one_byte_more_names_the_bound() {
    as_plain_user(|lab| {
        let task = |size| json!({ "agent": { "task": "x".repeat(size) } });
        assert_eq!(lab.run(task(131_055), "echo ${#PROOFRANGE_TASK}").exits(0).stdout, "131055\n");
        assert_has(&lab.start(task(131_056), "true").wait().exits(125).stderr, "at most 131055");
    });
}
