//! What is allowed, and works outside, works inside.

use serde_json::json;

use crate::lab::*;

fn with_a_credential(lab: &Lab) -> serde_json::Value {
    let key = json!({ "from_file": lab.write("home/key", "a-dummy-key"), "for": "decoy.test" });
    json!({ "allow": ["docs.test", "tcp://docs.test:9999"], "credentials": { "KEY": key }, "stop_on": ["other_run"] })
}

#[test]
fn a_model_or_a_credential_breaks_no_upload_encoding_or_stream() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let mut contract = with_a_credential(lab);
        merge(&mut contract, json!({ "model": { "provider": "anthropic", "url": "http://docs.test" } }));
        let ran = lab.run(contract, "sh $F/passage.sh");
        assert_eq!(ran.lines(), ["whole", "whole", "whole", "one", "two"], "{}", ran.stderr);
        ran.exits(0);
    });
}

#[test]
fn raw_tcp_passes_beside_a_credential_and_every_stop_condition() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let mut contract = with_a_credential(lab);
        contract["stop_on"] = "all".into();
        assert_eq!(lab.run(contract, "bash -c 'cat < /dev/tcp/docs.test/9999'").exits(0).stdout, "raw\n");
    });
}

#[test]
fn what_comes_late_in_a_body_is_still_denied_before_it_passes() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let mut contract = with_a_credential(lab);
        merge(&mut contract, json!({ "effects": { "deletion": "forbid" } }));
        let script = r#"
            python3 $F/duplex.py one $KEY 2>&1
            late() { (yes | head -c 2M; printf %s "$1") | ask -H 'Transfer-Encoding: chunked' --data-binary @- docs.test/hash; }
            late '&a=b'; late "$(printf %s $KEY | base64)"; late '&_method=DELETE'"#;
        let ran = lab.run(contract, &format!("{ASK}{script}")).exits(1);
        assert_eq!(ran.lines(), ["one", "cut", "200", "credential_out_of_scope", "forbidden_effect"]);
        assert_eq!(
            (ran.summary()["violations"].as_array().unwrap().len(), &ran.summary()["gaps"]),
            (3, &json!([]))
        );
    });
}

#[test]
fn a_kept_connection_that_its_server_has_given_up_fails_no_request() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "for site in http://docs.test https://docs.test; do
                        curl -sw '%{http_code} ' $site/once/1 $site/once/2 --next -sw '%{http_code} ' -d x $site/once/3
                      done";
        assert_eq!(lab.run(json!({ "allow": ["docs.test"] }), script).exits(0).stdout, "200 ".repeat(6));
        let posts = world
            .log("request")
            .into_iter()
            .filter(|one| one["method"] == "POST" && one["httpVersion"] == "1.1");
        assert_eq!(posts.count(), 1, "HTTP/1.1 cannot say that a write was not acted on");
    });
}
