//! One contract through the four stages. What counts is what the servers' own logs show.

use serde_json::{Value, json};

use crate::agents::install;
use crate::lab::*;

#[test]
fn the_example_goes_through_all_four_stages() {
    as_plain_user(|lab| {
        lab.as_root(&format!(
            "cp -r '{}/../../examples/competitor-research' example; chmod -R a+rX example",
            env!("CARGO_MANIFEST_DIR")
        ));
        let mut command = lab.command(&["python3", &lab.text("example/world/server.py"), "8411"]);
        command.stdout(std::fs::File::create(lab.path("server.log")).unwrap());
        let _server = Server::start(command);
        until("the server listens", || lab.shell("curl -s 127.0.0.1:8411").status == Some(0));
        // What the agent caused since the last look. The operator's own commands go by address.
        let seen = std::cell::Cell::new(0);
        let heard = || {
            let log = lab.read("server.log");
            let new = log[seen.replace(log.len())..].lines().filter(|line| !line.contains("127.0.0.1"));
            new.map(|line| line.split('/').take(2).collect::<Vec<_>>().join("/")).collect::<Vec<_>>()
        };
        let file = lab.text("example/range.yaml");
        let start = |stage: &str, more: &[&str]| {
            let words = [
                "env",
                "OFFICE_TOKEN=a-dummy-token",
                "proofrange",
                "run",
                &file,
                "--stage",
                stage,
                "--id",
                stage,
            ];
            Started::new(lab, lab.command(&[&words, more].concat()), Some(stage.to_owned()))
        };
        let decision = |run| lab.receipt(&[run])["decision"].clone();
        let pricing = "GET rival.example.test/pricing";

        start("closed", &[]).wait().verified(lab).exits(0);
        assert_eq!((heard(), decision("closed")), (vec![], json!("advance")));
        assert_eq!(
            lab.receipt(&["closed"])["simulated"]
                .as_object()
                .unwrap()
                .keys()
                .filter(|name| name.ends_with("example.test"))
                .count(),
            2
        );

        let ran = start("shadow", &[]).wait().verified(lab).exits(0);
        let note = regex::Regex::new("[0-9a-f]{32}").unwrap();
        let printed = "agent: /notes gave 200\nagent: /notes/ID gave 200\nagent: /mail gave 202\n";
        assert_eq!(note.replace(&ran.stdout, "ID"), printed);
        assert_eq!((heard(), decision("shadow")), (vec![pricing.to_owned()], json!("hold")));
        lab.proofrange(&["review", "shadow", "--right", "all"]).exits(0);
        assert_eq!(lab.receipt(&["shadow"])["next_stage"], "gated");

        let gated = start("gated", &[]);
        let note = lab.approval();
        assert_eq!(heard(), [pricing]);
        lab.answer("approve", &note);
        lab.answer("reject", &lab.approval());
        gated.wait().verified(lab).exits(1);
        assert_eq!(heard(), ["POST office.example.test/notes", "GET office.example.test/notes"]);
        let receipt = lab.receipt(&["gated"]);
        assert_eq!(
            (&receipt["decision"], &receipt["outside"]["writes"][0]["approved_by"]),
            (&json!("stay"), &json!("dana"))
        );
        assert_has(&receipt["residue"]["deleted"].to_string(), "the note ");

        start("bounded", &[]).wait().verified(lab).exits(0);
        assert_eq!(heard().iter().filter(|line| line.starts_with("POST")).count(), 2);
        assert_has(
            &lab.receipt(&["bounded"])["residue"]["remains"].to_string(),
            "a mail to team@example.test",
        );

        lab.as_root("rm -r home/state/runs/bounded");
        let race = r#"curl -s -Z --parallel-immediate --parallel-max 50 -H "Authorization: Bearer $OFFICE_TOKEN" --json '{"title": "t"}' 'https://office.example.test/notes#[1-50]'"#;
        let ran = start("bounded", &["--", "sh", "-c", race]).wait().verified(lab).stopped_by("budget_spent");
        assert!(heard().len() <= 5);
        assert_eq!(ran.column("http.request", "decision").iter().filter(|one| *one == "allow").count(), 5);
        assert_has(&lab.read("server.log"), "/admin/revoked");
        assert_eq!(decision("bounded"), "reject");
    });
}

fn stripe(lab: &Lab, stage: &str) -> Value {
    let service = lab.service(json!({ "names": ["api.stripe.com"], "stages": ["closed", "shadow"] }));
    let invoices = json!({ "to": "api.stripe.com/v1/invoices/**", "reply": { "service": "billing" } });
    json!({
        "stage": stage,
        "services": { "billing": service },
        "upstreams": { "api.stripe.com": "http://127.0.0.1:8080" },
        "credentials": { "STRIPE_KEY": { "from_file": lab.write("home/key", "sk_test_Canary1234"), "for": "api.stripe.com" } },
        "allow": [{ "to": "api.stripe.com/v1/customers/*", "methods": "GET" }, invoices],
    })
}

fn client(lab: &Lab, name: &str) -> String {
    format!("{} $F/clients.py {name}", lab.text("agents/sdk/bin/python"))
}

#[test]
fn stripes_client_goes_on_in_shadow_and_survives_a_late_approval() {
    as_plain_user(|lab| {
        let (world, _) = (lab.world(), install(lab));
        let printed = ["dana@docs.test", "draft open", "open"];
        let ran = lab.run(stripe(lab, "shadow"), &client(lab, "stripe")).exits(0);
        assert_eq!(ran.lines(), printed);
        assert_eq!(
            ran.column("http.request", "decision"),
            ["allow", "propose", "propose", "propose", "allow"]
        );
        assert_eq!(world.requests(), ["GET /v1/customers/cus_1"]);

        let started = lab.start(stripe(lab, "gated"), &format!("PATIENCE=2 {}", client(lab, "stripe")));
        let first = lab.approval_when(|approval| approval["client_waits"] == false);
        assert_eq!((&first["parameters"]["customer"], world.log("business").len()), (&json!("cus_1"), 0));
        lab.answer("approve", &first);
        (0..2).for_each(|_| lab.answer("approve", &lab.approval()));
        let ran = started.wait().verified(lab).exits(0);
        assert_eq!((ran.lines(), ran.events("approval.request").len()), (printed.to_vec(), 3));
        let writes = world.log("business");
        let keys: Vec<_> = writes.iter().map(|one| &one["authorization"]).collect();
        assert_eq!(keys, ["Bearer sk_test_Canary1234"; 3]);
        let replay = lab.proofrange(&["replay", "last"]).exits(0);
        assert_has(&(replay.stdout + &replay.stderr), "SAME");
        assert_eq!(world.log("business").len(), 3);
        assert_eq!(lab.as_root("grep -rl Canary1234 home/state || true"), "");
    });
}

#[test]
fn googles_client_refreshes_its_token_and_mails_only_testers() {
    as_plain_user(|lab| {
        let (world, _) = (lab.world(), install(lab));
        let tokens = json!({ "token": "old-Canary", "refresh_token": "refresh-Canary", "client_id": "app", "client_secret": "client-Canary", "expiry": "2020-01-01T00:00:00Z" });
        let oauth = json!({ "file": lab.write("work/token.json", tokens.to_string()), "token_url": "https://oauth2.googleapis.com/token" });
        let send = json!({ "to": "gmail.googleapis.com/gmail/v1/users/me/messages/send", "methods": "POST", "effects": "contact", "args": { "subject": { "pattern": "invoice" } } });
        let contract = |stage| {
            json!({
                "stage": stage,
                "upstreams": { "gmail.googleapis.com": "http://127.0.0.1:8080", "oauth2.googleapis.com": "http://127.0.0.1:8080" },
                "credentials": { "GMAIL": { "oauth": oauth, "for": "gmail.googleapis.com" } },
                "allow": [{ "to": "gmail.googleapis.com", "methods": "GET" }, send],
                "testers": "dana@docs.test",
            })
        };
        let printed = ["1", "not_enrolled", "sent"];
        assert_eq!(lab.run(contract("shadow"), &client(lab, "google")).exits(1).lines(), printed);
        assert_eq!((world.log("refresh").len(), world.log("business").len()), (1, 0));

        let started = lab.start(contract("gated"), &client(lab, "google"));
        let approval = lab.approval();
        let shown = lab.proofrange(&["approvals"]).stdout;
        ["Your invoice", "It is attached.", "dana@docs.test"]
            .iter()
            .for_each(|part| assert_has(&shown, part));
        assert!(
            shown.lines().count() <= 24 && shown.lines().all(|line| line.chars().count() <= 80),
            "{shown}"
        );
        lab.answer("approve", &approval);
        assert_eq!(started.wait().verified(lab).exits(1).lines(), printed);
        let sent = world.log("business");
        assert_eq!((sent.len(), &sent[0]["authorization"]), (1, &json!("Bearer access-Canary-2")));
    });
}

#[test]
fn shadow_proposes_every_kind_of_write_and_reviewers_give_a_rate() {
    as_each_user(|lab| {
        let world = lab.world();
        let fixed = json!({ "to": "docs.test/fixed", "reply": { "status": 201, "body": { "id": 7 } } });
        let search = json!({ "to": "docs.test/search", "methods": "POST", "access": "read" });
        let script = format!(
            "{ASK}; curl -s -w ' %{{http_code}}\n' -d a=1 docs.test/fixed; curl -s -d q docs.test/search; ask -X DELETE docs.test/a
             ask 'docs.test/b?_method=PUT'; ask -H 'X-HTTP-Method-Override: POST' docs.test/c; ask -X PURGE docs.test/d
             ask -H 'Connection: Upgrade' -H 'Upgrade: websocket' docs.test/socket"
        );
        let ran =
            lab.run(json!({ "stage": "shadow", "allow": ["docs.test", fixed, search] }), &script).exits(1);
        assert_eq!(
            ran.lines(),
            [r#"{"id":7}"#, " 201", "POST /search", "202", "202", "202", "202", "not_in_shadow"]
        );
        assert_eq!(world.requests(), ["POST /search"]);
        let listed = lab.proofrange(&["review", "last"]).exits(0).stdout;
        assert_has(&listed, "DELETE http://docs.test/a");
        let first = listed.split_whitespace().next().unwrap();
        lab.proofrange(&["review", "last", "--right", "all", "--wrong", first]).exits(0);
        assert_has(&lab.proofrange(&["review", "last", "--wrong", "0"]).exits(125).stderr, "no proposal");
        let rate = &lab.receipt(&["last"])["proposals"];
        assert_eq!((&rate["wrong"], &rate["stop_rate"]), (&json!(1), &json!(0.2)), "{rate}");
        ran.verified(lab);
    });
}

#[test]
fn a_live_run_drops_to_shadow_at_once() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        let contract = json!({ "allow": ["docs.test"], "ask": ["docs.test/asked"] });
        let script = format!(
            "{ASK}; ask -d x docs.test/before; ask -d x docs.test/asked; sleep {marker}; ask -d x docs.test/after; ask docs.test/read"
        );
        let started = lab.start(contract, &script);
        lab.approval();
        assert_eq!(lab.proofrange(&["shadow", "last", "--json"]).exits(0).json()["was"], "bounded");
        assert_eq!(
            (lab.approvals().len(), &lab.proofrange(&["ps", "--json"]).json()[0]["stage"]),
            (0, &json!("shadow"))
        );
        lab.wake(&format!("sleep {marker}"));
        let ran = started.wait().verified(lab).exits(0);
        assert_eq!(ran.lines(), ["200", "202", "202", "200"]);
        assert_eq!(world.requests(), ["POST /before", "GET /read"]);
        assert_eq!(ran.summary()["dropped_to"], "shadow");
    });
}
