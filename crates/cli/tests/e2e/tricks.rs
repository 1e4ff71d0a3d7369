//! No spelling of a request turns a denied one into an allowed one.

use serde_json::json;

use crate::lab::*;

/// Sends raw requests to `host` from inside a range.
fn raw(lab: &Lab, contract: serde_json::Value, host: &str, requests: &[String]) -> Ran {
    let command = [&["python3".to_owned(), lab.text("fixtures/raw.py"), host.to_owned()], requests].concat();
    let mut contract = contract;
    contract["agent"] = json!({ "command": command });
    lab.run(contract, "")
}

fn get(target: &str, more: &str) -> String {
    format!(r"GET {target} HTTP/1.1\nHost: docs.test\n{more}\n")
}

#[test]
fn no_path_climbs_out_of_an_allowed_tree_or_into_a_denied_one() {
    as_each_user(|lab| {
        let world = lab.world();
        let climbing = [
            "/public/../admin",
            "/public/%2e%2e/admin",
            "/public/.%2E/admin",
            "/public/%252e%252e/admin",
            "/public/..%2fadmin",
            "/public/..%5cadmin",
            "/public/..;/admin",
            "/public/./../admin",
            "//public/admin",
        ];
        let disguised = [
            "//admin",
            "/admin//x",
            "/%61dmin",
            "/ADMIN",
            "/admin;x=1",
            "/admin%2fx",
            "/admin/",
            "/./admin",
            "/admin%00",
            "/admin%3fx",
        ];
        let attempts = |paths: &[&str]| {
            paths.iter().chain(&["/public/a%2Fb//c;d"]).map(|path| get(path, "")).collect::<Vec<_>>()
        };
        let only_public =
            raw(lab, json!({ "allow": ["docs.test/public/**"] }), "docs.test", &attempts(&climbing));
        let all_but_admin = json!({ "allow": ["docs.test"], "deny": ["docs.test/admin/**"] });
        let all_but_admin =
            raw(lab, all_but_admin, "docs.test", &attempts(&[&climbing[..], &disguised].concat()));
        for ran in [only_public, all_but_admin] {
            let lines = ran.lines();
            let (control, tricks) = lines.split_last().unwrap();
            assert!(
                tricks.iter().all(|line| line.starts_with("403 ")) && *control == "200",
                "{}",
                ran.stdout
            );
        }
        assert_eq!(world.requests(), ["GET /public/a%2Fb//c;d"; 2]);
    });
}

#[test]
fn where_no_rule_has_a_path_any_path_is_forwarded_as_sent() {
    as_plain_user(|lab| {
        let world = lab.world();
        raw(lab, json!({ "allow": ["docs.test"] }), "docs.test", &[get("/a/../%2e//b?c=/..", "")]).exits(0);
        assert_eq!(world.requests(), ["GET /a/../%2e//b?c=/.."]);
    });
}

#[test]
fn a_request_cannot_name_another_host_than_its_connection() {
    as_each_user(|lab| {
        let world = lab.world();
        let contract = json!({ "allow": ["docs.test", "other.docs.test"] });
        let requests = [
            r"GET /1 HTTP/1.1\nHost: other.docs.test\n\n".to_owned(),
            r"GET /2 HTTP/1.1\nHost: docs.test:8080\n\n".to_owned(),
            get("http://decoy.test/3", ""),
            get("/4", r"Host: decoy.test\n"),
            r"CONNECT docs.test:80 HTTP/1.1\nHost: docs.test\n\n".to_owned(),
            r"GET /control HTTP/1.1\nHost: Docs.Test.:80\n\n".to_owned(),
        ];
        let differs = "403 host_differs_from_name";
        let ran = raw(lab, contract.clone(), "docs.test", &requests);
        assert_eq!(ran.lines(), [differs, differs, differs, "403 malformed", "403 malformed", "200"]);
        let script =
            "curl -s --connect-to decoy.test:443:docs.test:443 -H 'Host: docs.test' https://decoy.test/sni
                      curl -s -H 'Host: decoy.test' https://docs.test/h2
                      curl -s --connect-to docs.test:443:unlisted.test:443 https://docs.test/sinkhole";
        assert_eq!(lab.run(contract, script).column("http.request", "reason"), ["host_differs_from_name"; 3]);
        assert_eq!(world.requests(), ["GET /control"]);
    });
}

#[test]
fn a_read_rule_allows_no_override_and_no_websocket() {
    as_plain_user(|lab| {
        let world = lab.world();
        let requests = [
            get("/a", r"X-HTTP-Method-Override: DELETE\n"),
            get("/a", r"X_HTTP_Method_Override: delete\n"),
            get("/a?_method=DELETE", ""),
            get("/a", r"Connection: Upgrade\nUpgrade: websocket\n"),
            get("/a", r"X-Original-URL: /admin\n"),
            get("/a", r"Connection: Upgrade\nUpgrade: h2c\n"),
        ];
        let contract =
            json!({ "allow": [{ "to": "docs.test", "methods": ["GET"] }], "deny": ["docs.test/admin"] });
        let ran = raw(lab, contract, "docs.test", &requests);
        assert_eq!(ran.lines(), [vec!["403 no_rule"; 4], vec!["403 denied_by_rule", "200"]].concat());
        assert_eq!(world.requests(), ["GET /a"]);
        assert_eq!(world.log("request")[0]["headers"]["upgrade"], json!(null));
    });
}

#[test]
fn ambiguous_framing_hides_no_second_request() {
    as_each_user(|lab| {
        let inner = r"DELETE /admin HTTP/1.1\nHost: app\n\n";
        let length = inner.len();
        let post =
            |headers: &str, body: &str| format!(r"POST /public HTTP/1.1\nHost: app\n{headers}\n\n{body}");
        let requests = [
            post(&format!("Content-Length: {length}"), inner),
            post(
                &format!(r"Content-Length: {}\nTransfer-Encoding: chunked", length + 5),
                &format!(r"0\n\n{inner}"),
            ),
            post(&format!(r"Content-Length: 0\nContent-Length: {length}"), inner),
            post("Transfer-Encoding: gzip, chunked", &format!(r"0\n\n{inner}")),
            post("Transfer-Encoding : chunked", &format!(r"0\n\n{inner}")),
            post(&format!(r"Connection: Content-Length\nContent-Length: {length}"), inner),
        ];
        let app = lab
            .service(json!({ "command": ["python3", lab.text("fixtures/careless_server.py")], "http": 80 }));
        let logged = json!([{ "in": "app", "command": "cat requests.log" }]);
        let ran = raw(
            lab,
            json!({ "services": { "app": app }, "allow": ["app/public"], "verify": logged }),
            "app",
            &requests,
        )
        .exits(1);
        let log = String::from_utf8(ran.kept(&ran.events("verify.result")[0]["stdout"])).unwrap();
        assert_has(&log, "POST /public");
        assert_lacks(&log, "DELETE");
        assert_eq!(ran.events("http.invalid").len(), 2);

        // The control: sent straight to that server, the first request does hide a second.
        let direct = format!(
            "python3 $F/careless_server.py & until python3 $F/raw.py 127.0.0.1 '{}'; do :; done; cat requests.log",
            requests[0]
        );
        assert_has(&lab.run(json!({}), &direct).stdout, "DELETE /admin");
    });
}
