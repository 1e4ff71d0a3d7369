//! How the gateway reaches what lies outside the range.

use serde_json::json;

use crate::lab::*;

const STATUS: &str = "curl -so /dev/null -w '%{http_code} %header{proofrange-reason}\n'";

#[test]
fn a_name_that_leads_to_loopback_is_refused_unless_the_contract_maps_it() {
    as_each_user(|lab| {
        let world = lab.world();
        let script = format!("{STATUS} http://loopback.test/");
        let ran = lab.run(json!({ "allow": ["loopback.test"] }), &script);
        assert_eq!(ran.lines(), ["403 private_address"]);
        assert_has(&ran.column("http.response", "error")[0], "map it under `upstreams`");
        assert_eq!(world.contacts("127.0.0.1"), 0);

        let mapped =
            json!({ "allow": ["loopback.test"], "upstreams": { "loopback.test": "http://127.0.0.1:8080" } });
        assert_eq!(lab.run(mapped, &script).lines(), ["200 "]);
        assert_eq!(world.contacts("127.0.0.1"), 1);
    });
}

#[test]
fn the_upstreams_certificate_must_fit_the_name_and_a_trusted_ca() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = format!(
            "{STATUS} https://wrong-certificate.test/a; {STATUS} https://docs.test/b; {STATUS} https://mapped.test/c"
        );
        let upstream = json!({ "url": "https://127.0.0.1", "ca": lab.path("ca.pem") });
        let contract = json!({ "allow": ["*.test"], "upstreams": { "mapped.test": upstream } });
        assert_eq!(lab.run(contract, &script).lines(), ["502 upstream_tls", "200 ", "200 "]);
        let without_the_labs_ca =
            lab.start_with(&["env", "-u", "SSL_CERT_FILE"], &lab.text("home/range.json")).wait();
        assert_eq!(without_the_labs_ca.lines(), ["502 upstream_tls", "502 upstream_tls", "200 "]);
        assert_eq!(world.requests(), ["GET /b", "GET /c", "GET /c"]);
    });
}

#[test]
fn a_redirect_is_the_clients_to_follow_and_is_judged_again() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = format!("{STATUS} -L 'https://docs.test/redirect?to=https://decoy.test/'");
        assert_eq!(lab.run(json!({ "allow": ["docs.test"] }), &script).exits(1).lines(), ["403 no_rule"]);
        assert_eq!(world.contacts(DECOY), 0);
        assert_eq!(
            lab.run(json!({ "allow": ["docs.test", "decoy.test"] }), &script).exits(0).lines(),
            ["200 "]
        );
    });
}

#[test]
fn the_operators_proxy_is_used_and_its_password_stays_outside() {
    as_each_user(|lab| {
        let world = lab.world();
        let proxy = "http://operator:hunter2canary@127.0.0.1:3128";
        let settings =
            ["env", &format!("HTTPS_PROXY={proxy}"), &format!("http_proxy={proxy}"), "NO_PROXY=decoy.test"];
        let script = "curl -sf https://docs.test/a http://docs.test/b https://decoy.test/c; env; cat /proc/*/environ /proc/*/cmdline; true";
        let file = lab.contract(json!({ "allow": ["docs.test", "decoy.test"] }), script);
        let ran = lab.start_with(&settings, &file).wait().verified(lab).exits(0);
        assert_eq!(ran.lines()[..3], ["GET /a", "from the proxy", "GET /c"]);
        let basic = "b3BlcmF0b3I6aHVudGVyMmNhbmFyeQ";
        let proxied: Vec<_> = world
            .log("proxied")
            .iter()
            .map(|entry| (entry["url"].clone(), entry["credentials"].clone()))
            .collect();
        assert_eq!(
            proxied,
            ["docs.test:443", "http://docs.test/b"]
                .map(|url| (json!(url), json!(format!("Basic {basic}=="))))
        );
        assert_eq!(
            lab.as_root(&format!("grep -rl -e hunter2canary -e {basic} home/state world.log")),
            "world.log\n"
        );
    });
}

#[test]
fn a_closed_stage_takes_no_outside_rule() {
    as_plain_user(|lab| {
        let world = lab.world();
        let ran = lab
            .start(json!({ "stage": "closed", "allow": ["decoy.test"] }), "curl http://decoy.test/")
            .wait()
            .exits(125);
        assert_has(&ran.stderr, "the stage is `closed`");
        assert_eq!(world.contacts(DECOY), 0);
    });
}

#[test]
fn an_upstream_that_is_down_is_a_502_with_its_cause_on_record() {
    as_plain_user(|lab| {
        let contract =
            json!({ "allow": ["mapped.test"], "upstreams": { "mapped.test": "http://127.0.0.1:1" } });
        let ran = lab.run(contract, &format!("{STATUS} https://mapped.test/")).exits(0);
        assert_eq!(ran.lines(), ["502 upstream_failed"]);
        assert_has(&ran.column("http.response", "error")[0], "Connection refused");
        assert_has(&ran.stderr, "a request to mapped.test failed: cannot connect");
        assert_eq!(ran.summary()["metrics"]["requests_failed"], 1);
    });
}
