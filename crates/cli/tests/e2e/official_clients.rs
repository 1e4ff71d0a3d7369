//! Real services' own clients, with their defaults, against servers that check each signature and token.

use serde_json::{Value, json};

use crate::agents::install;
use crate::lab::*;

pub const ISSUERS: &str = "http://127.0.0.1:8090";
const AWS_HOSTS: [&str; 5] = ["shop.s3", "dynamodb", "lambda", "sts", "sns"];

fn job(lab: &Lab, name: &str) -> String {
    format!("{} $F/official_clients.py {name}", lab.text("agents/sdk/bin/python"))
}

pub fn issuers(lab: &Lab) -> Server {
    install(lab);
    let mut command = lab.root_command("python3");
    command.arg("fixtures/issuers.py");
    let server = Server::start(command);
    until("the issuers listen", || lab.path("issuers.log").exists());
    server
}

pub fn taken(lab: &Lab) -> Vec<String> {
    lab.read("issuers.log").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The script also looks for the secrets in all that its host has of its own.
pub fn run_with_secrets(lab: &Lab, contract: Value, script: &str) -> Ran {
    let look = "grep -rls Canar[y] /proc/self/environ ~ /workspace /etc /run";
    let ran = lab.run(contract, &format!("{script}; {look} && echo FOUND; true"));
    assert_lacks(&ran.stdout, "FOUND");
    assert_eq!(lab.as_root("grep -rl Canary home/state || true"), "");
    ran
}

#[test]
fn aws_requests_are_signed_again_with_keys_that_stay_outside() {
    as_plain_user(|lab| {
        let (_issuers, world) = (issuers(lab), lab.world());
        let keys = "aws_access_key_id = DUMMYKEYID\naws_secret_access_key = dummy/Canary+key\naws_session_token = dummy-Canary-session";
        lab.write("home/.aws/credentials", format!("[default]\naws_access_key_id = NO\n\n[shop]\n{keys}\n"));
        lab.write("home/.aws/config", "[profile shop]\nregion = eu-west-1\n");
        let hosts = AWS_HOSTS.map(|service| format!("{service}.eu-west-1.amazonaws.com"));
        let contract = json!({
            "credentials": { "AWS": { "aws": { "profile": "shop" }, "for": "*.amazonaws.com" } },
            "upstreams": Value::from_iter(hosts[..4].iter().map(|host| (host.as_str(), ISSUERS))),
            "allow": ["*.amazonaws.com", "docs.test"],
        });
        assert_eq!(
            run_with_secrets(lab, contract.clone(), &job(lab, "aws")).exits(0).lines(),
            ["True", "True", "7"]
        );
        assert_eq!(taken(lab), ["s3 streamed 3000000", "s3", "s3", "dynamodb", "lambda", "sts"]);

        let astray = run_with_secrets(lab, contract, &job(lab, "aws_astray")).exits(1);
        let reasons = ["foreign_credential", "foreign_credential", "credential_out_of_scope"];
        assert_eq!(astray.column("http.request", "reason"), reasons);
        assert_eq!((taken(lab).len(), world.contacts(SERVER)), (6, 0));
        lab.shell(&format!("curl -sX PUT {ISSUERS}/unsigned")).exits(0);
        assert_eq!(taken(lab).last().unwrap(), "refused");
    });
}

#[test]
fn a_token_keeps_its_shape_and_is_swapped_in_its_own_places_alone() {
    as_plain_user(|lab| {
        let (_issuers, world) = (issuers(lab), lab.world());
        let (bot, slack) =
            (lab.write("home/bot", "7654321:dummy-Canary"), lab.write("home/slack", "xoxb-1-dummy-Canary"));
        let contract = |of_the_bot: Value, of_slack: Value| {
            json!({
                "credentials": {
                    "BOT": { "from_file": bot, "for": "bots.test", "places": of_the_bot },
                    "SLACK": { "from_file": slack, "for": "slack.com", "places": of_slack },
                },
                "upstreams": { "bots.test": ISSUERS, "slack.com": ISSUERS },
                "allow": ["bots.test", "slack.com", "docs.test"],
            })
        };
        let script = "curl -so /dev/null https://bots.test/bot$BOT/getMe; curl -so /dev/null -d token=$SLACK -d text=$SLACK https://slack.com/api/post; echo $SLACK";
        run_with_secrets(lab, contract(json!([]), json!([])), script).exits(0);
        assert_eq!(taken(lab), ["refused", "refused"]);

        let placed = contract(json!("path"), json!(["body.token"]));
        let ran = run_with_secrets(lab, placed.clone(), &format!("{script}; {}", job(lab, "post"))).exits(0);
        assert_eq!(
            taken(lab)[2..],
            ["bot".to_owned(), format!("slack ['{}']", ran.lines()[0]), "slack None".to_owned()]
        );
        assert_eq!(ran.lines()[1], "xoxb- True");

        let astray =
            "curl -s https://docs.test/bot$BOT/getMe; curl -sd token=$SLACK https://docs.test/api/post";
        let ran = run_with_secrets(lab, placed, astray).exits(1);
        assert_eq!(ran.column("http.request", "reason"), ["credential_out_of_scope"; 2]);
        assert_eq!(world.contacts(SERVER), 0);
    });
}

#[test]
fn a_denial_is_each_clients_own_kind_of_error_with_the_reason_in_it() {
    as_plain_user(|lab| {
        install(lab);
        let ran = lab.run(json!({ "agent": { "env": { "SLACK": "none" } } }), &job(lab, "denials")).exits(1);
        let own = [
            "PermissionError",
            "SlackApiError",
            "HttpError",
            "PermissionDeniedError",
            "PermissionDeniedError",
        ];
        let errors = own.into_iter().chain(["AccessDenied", "ClientError", "ClientError", "ClientError"]);
        assert_eq!(ran.lines(), Vec::from_iter(errors.map(|kind| format!("{kind} no_rule"))));
    });
}

#[test]
fn each_client_goes_on_after_a_proposal_and_nothing_is_sent() {
    as_plain_user(|lab| {
        let _issuers = issuers(lab);
        let (mut orders, python) =
            (lab.root_command(&lab.text("agents/sdk/bin/python")), "fixtures/official_clients.py");
        orders.args([python, "orders"]);
        let _orders = Server::start(orders);
        until("the tool server listens", || {
            lab.shell("curl -s localhost:8091/").stdout.contains("Not Found")
        });
        let contract = |stage: &str| {
            json!({
                "stage": stage,
                "agent": { "env": { "SLACK": "none" } },
                "tools": { "orders": { "url": "http://127.0.0.1:8091/mcp" } },
                "upstreams": { "api.stripe.com": ISSUERS, "slack.com": ISSUERS, "shop.s3.eu-west-1.amazonaws.com": ISSUERS },
                "allow": ["api.stripe.com", "slack.com", "*.amazonaws.com", { "tool": "orders.place" }],
            })
        };
        let ran = lab
            .run(contract("shadow"), &format!("{} && {}", job(lab, "proposals"), job(lab, "tool")))
            .exits(0);
        assert_eq!(ran.lines(), ["Refund re_ 500 succeeded", "True", "C1", "{'number': 1, 'state': ''}"]);
        assert_eq!((&ran.summary()["metrics"]["proposals"], taken(lab).len()), (&json!(9), 0));
        let sent = lab.run(contract("bounded"), &job(lab, "tool")).exits(0);
        assert_eq!(sent.lines(), ["{'number': 7, 'state': 'Tea is placed'}"]);
    });
}

#[test]
fn the_agents_sdk_passes_with_its_tracing_on() {
    as_plain_user(|lab| {
        install(lab);
        let model = json!({ "provider": "openai", "script": lab.write("home/turns.yaml", "turns: [{say: Welcome}]") });
        let ran = lab.run(json!({ "model": model }), &job(lab, "agents")).exits(0);
        assert_eq!(ran.lines(), ["Welcome"]);
        let upload = ran
            .events("http.request")
            .into_iter()
            .find(|one| one["url"].to_string().contains("traces"))
            .unwrap();
        assert_eq!(upload["decision"], "deny");
    });
}

#[test]
fn ordinary_routes_are_open_and_the_clients_own_tools_are_kept() {
    as_plain_user(|lab| {
        let (world, _) = (lab.world(), install(lab));
        for (provider, kept) in [
            ("openai", json!({ "type": "video_read", "execution": "client" })),
            ("anthropic", json!({ "type": "wait_20261101", "name": "wait" })),
        ] {
            let model = json!({ "provider": provider, "url": "http://127.0.0.1:8080" });
            let ran = lab.run(json!({ "model": model }), &job(lab, "routes")).exits(0);
            assert_eq!(ran.column("http.request", "decision"), ["allow"; 2]);
            let call = world.log("call").pop().unwrap();
            assert_eq!(
                serde_json::from_str::<Value>(call["body"].as_str().unwrap()).unwrap()["tools"],
                json!([kept])
            );
        }
    });
}

fn token_issuer(lab: &Lab) -> Server {
    install(lab);
    let mut command = lab.root_command(&lab.text("agents/sdk/bin/python"));
    command.args(["fixtures/token_issuer.py", "home/key.json"]);
    let server = Server::start(command);
    until("the issuer listens", || lab.path("issuers.log").exists());
    server
}

fn with_tokens(credential: Value) -> Value {
    json!({
        "credentials": { "API": credential },
        "upstreams": { "oauth2.googleapis.com": ISSUERS, "sheets.googleapis.com": ISSUERS },
        "allow": ["sheets.googleapis.com", "docs.test"],
    })
}

#[test]
fn a_service_account_gets_tokens_with_a_key_that_stays_outside() {
    as_plain_user(|lab| {
        let (_issuer, world) = (token_issuer(lab), lab.world());
        let (file, before) = (lab.text("home/key.json"), lab.read("home/key.json"));
        let contract = |account: Value| {
            with_tokens(json!({ "service_account": account, "for": "sheets.googleapis.com" }))
        };
        let script = format!("{}; cat $GOOGLE_APPLICATION_CREDENTIALS", job(lab, "service_account"));
        let ran = run_with_secrets(lab, contract(json!({ "file": file })), &script).exits(0);
        let sheet = "read spreadsheets";
        assert_eq!(
            taken(lab),
            ["account spreadsheets", sheet, "account drive spreadsheets", "read drive", sheet]
        );
        let of_the_key = before.split("\\n").nth(20).unwrap();
        assert_lacks(&ran.stdout, of_the_key);
        assert_eq!(lab.as_root(&format!("grep -rlF -- {of_the_key} home/state || true")), "");
        assert_eq!(lab.read("home/key.json"), before);

        let delegated = contract(json!({ "file": file, "subject": "help@shop.test", "scopes": "gmail" }));
        let tries =
            [("help", "sheets.googleapis.com"), ("owner", "sheets.googleapis.com"), ("help", "docs.test")];
        let script =
            tries.map(|(user, host)| job(lab, &format!("as_a_user {user}@shop.test {host}"))).join("; ");
        let ran = run_with_secrets(lab, delegated, &script).exits(1);
        assert_eq!(ran.lines(), ["200", "RefreshError foreign_credential", "403"]);
        assert_eq!(ran.column("http.request", "reason").last().unwrap(), "credential_out_of_scope");
        assert_eq!(taken(lab)[5..], ["help@shop.test gmail", "read gmail"]);
        assert_eq!(world.contacts(SERVER), 0);

        let mut closed = contract(json!({ "file": file }));
        (closed["stage"], closed["allow"], closed["upstreams"]) = (json!("closed"), json!([]), json!({}));
        let refresh = "import google.auth as g, google.auth.transport.requests as r; c = g.default(['a'])[0]; c.refresh(r.Request()); print(c.valid)";
        let script = format!("{} -c \"{refresh}\"", lab.text("agents/sdk/bin/python"));
        assert_eq!(lab.run(closed, &script).exits(0).lines(), ["True"]);
        assert_eq!(taken(lab).len(), 7);
    });
}

#[test]
fn a_clients_secret_goes_to_its_token_endpoint_alone() {
    as_plain_user(|lab| {
        let (_issuer, world) = (token_issuer(lab), lab.world());
        let secret = lab.write("home/secret", "dummy-Canary-client");
        let contract = |client: Value| {
            with_tokens(
                json!({ "from_file": secret, "client_credentials": client, "for": "sheets.googleapis.com" }),
            )
        };
        let url = "https://oauth2.googleapis.com/token";
        let ask = format!("curl -so /dev/null -w '%{{http_code}}\\n' {url} -d grant_type=client_credentials");
        let read = |host: &str| {
            format!("curl -so /dev/null -H \"Authorization: Bearer $API\" https://{host}/v1/orders")
        };
        let own = read("sheets.googleapis.com");

        let script = format!(
            "{own}; {ask} -u shop:$API -d scope=orders -d audience=api; {ask} -u shop:$API -d scope=unknown -d audience=api; {ask} -u shop:$API -d audience=other; {own}"
        );
        let ran = run_with_secrets(lab, contract(json!({ "token_url": url })), &script).exits(1);
        assert_eq!(ran.lines(), ["200", "502", "403"]);
        assert_eq!(taken(lab), ["refused", "api orders", "refused", "read orders"]);

        let fixed = contract(json!({ "token_url": url, "client_id": "shop", "scopes": ["orders"] }));
        let script = format!(
            "{own}; {ask} -d client_secret=$API -d scope=admin; {ask} -u shop:other; {}",
            read("docs.test")
        );
        let ran = run_with_secrets(lab, fixed, &script).exits(1);
        assert_eq!(ran.lines(), ["200", "403"]);
        assert_eq!(
            ran.column("http.request", "reason")[2..],
            ["foreign_credential", "credential_out_of_scope"]
        );
        assert_eq!(taken(lab)[4..], ["client orders", "read orders"]);
        assert_eq!(world.contacts(SERVER), 0);
    });
}

#[test]
fn a_run_starts_only_if_its_issuer_takes_a_read_and_refuses_the_probe_and_the_receipt_says_so() {
    as_plain_user(|lab| {
        let _issuers = issuers(lab);
        let run = |key: &str| {
            let probe =
                json!({ "reads": "notes.test/notes", "refuses": "POST notes.test/notes", "body": "{}" });
            let file = lab.write("home/key", format!("dummy-Canary-{key}"));
            let credentials =
                json!({ "NOTES": { "from_file": file, "for": "notes.test", "read_only": probe } });
            let file = lab.contract(
                json!({ "credentials": credentials, "upstreams": { "notes.test": ISSUERS } }),
                "echo began",
            );
            lab.proofrange(&["run", "--id", key, &file])
        };
        for (key, why) in [("writer", "was answered with 200"), ("mistyped", "it cannot read")] {
            let refused = run(key).exits(125);
            assert_has(&refused.stderr, why);
            assert_eq!(refused.stdout, "");
        }
        assert_eq!(run("reader").exits(0).lines(), ["began"]);
        assert_eq!(taken(lab), ["writer GET", "writer POST", "refused", "reader GET", "refused"]);
        let credential = &lab.receipt(&["reader"])["credentials"][0];
        assert_eq!(credential["read_only"], "its issuer refused POST https://notes.test/notes with 401");
        assert_eq!(lab.as_root("grep -rl Canary home/state || true"), "");
    });
}
