//! The gateway refreshes OAuth tokens, and a host holds only placeholders. Every token here is a dummy.

use serde_json::{Value, json};

use crate::lab::*;

const REFRESH: &str = "curl -s https://decoy.test/token -d grant_type=refresh_token -d client_id=app";
const USE: &str = "curl -s -H \"Authorization: Bearer $MAIL\" https://docs.test/inbox";

fn contract(file: &str) -> Value {
    let oauth = json!({ "file": file, "token_url": "https://decoy.test/token" });
    json!({ "allow": ["docs.test"], "credentials": { "MAIL": { "oauth": oauth, "for": "docs.test" } } })
}

fn bearers(log: Vec<Value>) -> Vec<String> {
    log.iter().filter_map(|request| Some(request["headers"]["authorization"].as_str()?.to_owned())).collect()
}

#[test]
fn the_token_file_and_token_replies_hold_placeholders() {
    as_each_user(|lab| {
        let world = lab.world();
        let tokens = json!({ "token": "old-Canary-0", "refresh_token": "refresh-Canary", "client_secret": "client-Canary", "other": "Canary", "scopes": ["mail"] });
        let file = lab.write("work/token.json", tokens.to_string());
        let script = format!(
            "cmp token.json ~/.oauth/MAIL.json; {USE}; {REFRESH} -d refresh_token=$MAIL -d client_secret=$MAIL -d note=data | sed s/$MAIL/P/g
             echo; {USE}; curl -s -H \"x-api-key: $MAIL\" https://docs.test/reflect; tr -d ' \\n' < token.json | sed s/$MAIL/P/g"
        );
        let ran = lab.run(contract(&file), &script).exits(0);
        let reply: Value = serde_json::from_str(ran.lines()[1]).unwrap();
        assert_eq!((&reply["access_token"], &reply["refresh_token"]), (&json!("P"), &json!("P")));
        assert_eq!(
            ran.lines()[3..],
            [
                "got ***************.",
                r#"{"token":"P","refresh_token":"P","client_secret":"P","scopes":["mail"]}"#
            ]
        );
        assert_eq!(bearers(world.log("request")), ["Bearer old-Canary-0", "Bearer access-Canary-1"]);
        let real = json!({ "grant_type": "refresh_token", "refresh_token": "refresh-Canary", "client_id": "app", "client_secret": "client-Canary" });
        assert_eq!(world.log("refresh")[0]["fields"], real);
        assert_eq!(lab.as_root("grep -rl Canary home/state || true"), "");
        assert_eq!(lab.read("work/token.json"), tokens.to_string());
    });
}

#[test]
fn an_expired_token_is_renewed_once_for_racing_runs_and_a_new_refresh_token_is_stored() {
    as_plain_user(|lab| {
        let world = lab.world();
        let tokens = json!({ "kept": 1, "login": { "accessToken": "old-Canary-0", "refreshToken": "once-Canary-0", "expiresAt": 1, "client_id": "app" } });
        let file = lab.write("home/tokens.json", tokens.to_string());
        lab.shell("chmod 600 ~/tokens.json").exits(0);
        let marker = lab.marker();
        let late =
            lab.start(contract(&file), &format!("echo ready; sleep {marker}; {USE}")).until_printed("ready");
        let ran = lab.run(contract(&file), &format!("for i in 1 2 3 4 5; do {USE} & done; wait")).exits(0);
        assert_eq!(ran.column("http.refreshed", "rotated"), ["true"]);
        assert_eq!(bearers(world.log("request")), ["Bearer access-Canary-1"; 5]);
        lab.wake(&format!("sleep {marker}"));
        assert_eq!(late.wait().exits(0).column("http.refreshed", "error"), ["null"]);
        let stored: Value = serde_json::from_str(&lab.read("home/tokens.json")).unwrap();
        assert_eq!((&stored["kept"], &stored["login"]["refreshToken"]), (&json!(1), &json!("once-Canary-2")));
        assert_eq!(lab.as_root("stat -c %a home/tokens.json"), "600\n");
    });
}

#[test]
fn the_token_endpoint_serves_no_other_grant_and_a_failed_refresh_is_told() {
    as_plain_user(|lab| {
        let world = lab.world();
        let file = lab.write("home/tokens.json", r#"{"refresh_token": "revoked-token"}"#);
        let script = format!(
            "{REFRESH} -d refresh_token=another; curl -s https://decoy.test/token -d grant_type=client_credentials"
        );
        let ran = lab.run(contract(&file), &script).exits(1);
        assert_eq!(
            (ran.column("http.request", "reason"), world.contacts(DECOY)),
            (vec!["foreign_credential".to_owned(); 2], 0)
        );
        let ran = lab.run(contract(&file), &format!("{REFRESH} -d refresh_token=$MAIL")).exits(0);
        assert_has(&ran.stdout, "refresh_failed");
        assert_has(&ran.stderr, "400 Bad Request to a refresh of MAIL; log in again");
        lab.write("home/tokens.json", r#"{"refresh_token": "busy-Canary"}"#);
        let ran = lab.run(contract(&file), &format!("{REFRESH} -d refresh_token=$MAIL")).exits(0);
        assert_has(&ran.stderr, "429 Too Many Requests to a refresh of MAIL; that may pass");
        lab.write("home/tokens.json", "{}");
        assert_has(&lab.start(contract(&file), "true").wait().exits(125).stderr, "holds no refresh token");
    });
}

#[test]
fn a_stop_during_a_refresh_does_not_lose_the_new_refresh_token() {
    as_plain_user(|lab| {
        let world = lab.world();
        let file = lab.write("home/tokens.json", r#"{"refresh_token": "once-slow-Canary"}"#);
        let started = lab.start(contract(&file), USE);
        until("the refresh arrives", || !world.log("refresh").is_empty());
        lab.proofrange(&["stop", "--all"]).exits(0);
        started.wait().stopped_by("operator");
        assert_has(&lab.read("home/tokens.json"), "once-Canary-1");
        assert_eq!(world.requests(), ["POST /token"]);
    });
}

#[test]
fn a_rotation_keeps_what_was_written_to_the_file_during_the_run() {
    as_plain_user(|lab| {
        let (_world, sleeper) = (lab.world(), format!("sleep {}", lab.marker()));
        let file = lab.write("home/tokens.json", r#"{"refresh_token": "once-Canary-0"}"#);
        let started =
            lab.start(contract(&file), &format!("echo ready; {sleeper}; {USE}")).until_printed("ready");
        lab.write("home/tokens.json", r#"{"refresh_token": "once-Canary-0", "added": 1}"#);
        lab.wake(&sleeper);
        started.wait().exits(0);
        let stored: Value = serde_json::from_str(&lab.read("home/tokens.json")).unwrap();
        assert_eq!((&stored["added"], &stored["refresh_token"]), (&json!(1), &json!("once-Canary-1")));
    });
}
