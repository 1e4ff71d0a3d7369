//! `learn` narrows a contract to what its runs were let do.

use serde_json::json;

use crate::lab::*;

const SEND: &str = "send() { curl -so /dev/null \"$@\"; }";

fn rules(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| line.trim().strip_prefix("- ")).collect()
}

#[test]
fn what_a_person_has_approved_runs_again_with_other_ids_and_nothing_else_does() {
    as_plain_user(|lab| {
        let world = lab.world();
        let job = |id: &str, more: &str| {
            let script = format!(
                "{SEND}; echo ready; send https://docs.test/v1/orders/{id}; send -d a=1 https://docs.test/v1/orders/{id}/refund; {more}"
            );
            lab.write("work/job.sh", script);
        };
        job("17", "send -d a=1 https://decoy.test/drop; send -d a=1 https://a.docs.test/notes/1");
        let words = ["proofrange", "run", "--id", "first", "--ask", "--", "sh", "job.sh"];
        let run = Started::new(lab, lab.command(&words), Some("first".to_owned())).until_printed("ready");
        lab.proofrange(&["allow", "first", "a.docs.test/notes/1", "--write"]).exits(0);
        for (url, answer) in [("orders/17", "approve"), ("refund", "approve"), ("decoy.test", "reject")] {
            let list = || lab.proofrange(&["approvals", "--json"]);
            until("it waits", || list().stdout.contains(url));
            lab.proofrange(&[answer, list().json()[0]["id"].as_str().unwrap()]).exits(0);
        }
        run.wait().verified(lab);

        lab.proofrange(&["learn", "first", "--out", "range.yaml"]).exits(0);
        let learnt = lab.read("work/range.yaml");
        let wanted = [
            r#"{to: "https://docs.test/v1/orders/*", methods: [GET]}  # seen once"#,
            r#"{to: "https://docs.test/v1/orders/*/refund", methods: [POST], effects: [payment]}  # seen once"#,
            r#"{to: "https://a.docs.test/notes/1", methods: [POST]}  # seen once"#,
            r#""@browsers""#,
        ];
        assert_eq!(rules(&learnt), wanted, "{learnt}");
        assert_has(&learnt, "writes: 4");
        lab.proofrange(&["learn", "first", "--out", "range.yaml"]).exits(125);

        job("or_9Xk2", "");
        lab.proofrange(&["run", "range.yaml"]).exits(0);
        assert_eq!(world.requests()[3..], ["GET /v1/orders/or_9Xk2", "POST /v1/orders/or_9Xk2/refund"]);
        for stray in ["-d a=1 https://docs.test/v1/orders/18", "-d a=1 https://decoy.test/drop"] {
            job("18", &format!("send {stray}"));
            lab.proofrange(&["run", "range.yaml"]).exits(1);
        }
        assert_eq!(world.requests().len(), 9);
    });
}

#[test]
fn no_condition_approval_or_denial_is_lost_and_a_wrong_proposal_is_not_learnt() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let urls = [
            "docs.test/notes/1",
            "docs.test/wrong",
            "docs.test/pay",
            "docs.test/admin/7",
            "docs.test/admin/8",
            "a.docs.test/held/1",
        ];
        let script = urls.map(|url| format!("send -d amount=1 https://{url}")).join("; ");
        let command = json!(format!(
            "{SEND}; {script}; for a in a b c d e f g h i j k l m; do send https://docs.test/$a; done"
        ));
        let contract = format!(
            "version: 1\nstage: shadow\nagent:\n  command: {command}\n  env: {{A: ${{random.a}}}}\nallow:
  - {{to: docs.test, why: our site}}
  - decoy.test
  - docs.test/admin/7
  # Small sums only.
  - {{to: docs.test/pay, args: {{amount: {{maximum: 5}}}}}}
  - a.docs.test
ask: ['*.docs.test/held/**']
deny: [docs.test/admin/**]\n"
        );
        lab.write("work/range.yaml", contract);
        lab.proofrange(&["run", "range.yaml", "--id", "first"]).exits(1);
        let proposals = lab.proofrange(&["review", "first", "--json"]).json();
        let wrong = proposals["proposals"][1]["seq"].to_string();
        lab.proofrange(&["review", "first", "--wrong", &wrong, "--as", "me"]);

        let learnt = lab.proofrange(&["learn", "first"]).exits(0).stdout;
        let kept = ["docs.test/admin/7", "{to: docs.test/pay, args: {amount: {maximum: 5}}}", "a.docs.test"];
        let added = [
            r#"{to: "https://docs.test", methods: [GET], why: "our site"}  # seen 13 times"#,
            r#"{to: "https://docs.test/notes/*", methods: [POST], why: "our site"}  # seen once"#,
        ];
        assert_eq!(rules(&learnt), [&kept[..], &added].concat(), "{learnt}");
        for text in [
            "# Small sums only.",
            "${random.a}",
            "ask: ['*.docs.test/held/**']",
            "deny: [docs.test/admin/**]",
        ] {
            assert_has(&learnt, text);
        }
        assert_has(
            &lab.proofrange(&["learn", "first", "--out", "../other.yaml"]).exits(125).stderr,
            "paths start from",
        );
        lab.write("work/range.yaml", learnt);
        assert_has(&lab.proofrange(&["learn", "first"]).exits(125).stderr, "ran under other rules");
    });
}

#[test]
fn a_rule_stays_with_a_remark_where_narrower_ones_would_let_more_through_or_break_the_job() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let cases = [
            (
                "allow: [docs.test]\ndeny: [{to: docs.test/o/**, stages: [bounded]}]",
                "/o/1",
                "an exception to deny[0]",
            ),
            (
                "allow: ['*.test/o/7/*', {to: docs.test/o/**, access: read}]",
                "/o/1/run",
                "stricter than allow[1]",
            ),
            ("allow: [docs.test]", "/o/1 -H 'X-HTTP-Method-Override: PATCH'", "a second method"),
            ("allow: [docs.test]", "/o/a%2Fb/notes", "no narrow rule"),
            ("allow: [{to: docs.test, idempotency: key}]", "/o/1", "it has `idempotency`"),
        ];
        for (rules, request, why) in cases {
            let command = json!(format!("{SEND}; send -d a=1 https://docs.test{request}"));
            lab.write(
                "work/range.yaml",
                format!("version: 1\nstage: shadow\nagent: {{command: {command}}}\n{rules}\n"),
            );
            lab.proofrange(&["run", "range.yaml"]).exits(0);
            let remarks = lab.proofrange(&["learn", "last", "--json"]).exits(0).json()["remarks"].clone();
            let remark = remarks[0].as_str().unwrap_or_default();
            assert!(remark.starts_with("allow[0]") && remark.contains(why), "{rules}: {remarks}");
        }
    });
}

#[test]
fn a_pattern_takes_in_no_refused_request_and_the_other_limits_keep_their_comments() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let command =
            json!(format!("{SEND}; send -d a=1 https://docs.test/o/1; send -d a=1 https://docs.test/o/666"));
        let rest = "allow: [{to: docs.test, rollback: ask}]\nlimits:\n  time: 1m # kept\n  writes: 100";
        lab.write(
            "work/range.yaml",
            format!("version: 1\nstage: shadow\nagent: {{command: {command}}}\n{rest}\n"),
        );
        lab.proofrange(&["run", "range.yaml"]).exits(0);
        let wrong = lab.proofrange(&["review", "last", "--json"]).json()["proposals"][1]["seq"].to_string();
        lab.proofrange(&["review", "last", "--wrong", &wrong, "--as", "me"]);
        let learnt = lab.proofrange(&["learn", "last"]).exits(0).stdout;
        assert_eq!(
            rules(&learnt),
            [r#"{to: "https://docs.test/o/1", methods: [POST], rollback: ask}  # seen once"#]
        );
        assert_has(&learnt, "  time: 1m # kept\n  writes: 2\n");
    });
}

#[test]
fn a_support_agent_goes_from_asking_to_a_closed_world_with_no_rule_typed() {
    as_plain_user(|lab| {
        let (_world, _mail, mut servers) =
            (lab.world().without_its_servers(), crate::mail::smtp_server(lab), lab.root_command("python3"));
        servers.arg("fixtures/support/servers.py");
        let _servers = Server::start(servers);
        crate::agents::install(lab);
        until("the servers listen", || lab.path("support.log").exists());
        let key = lab.as_root("openssl genpkey -algorithm RSA 2> /dev/null");
        let account =
            json!({ "type": "service_account", "client_email": "desk@shop.test", "private_key": key });
        lab.write("home/key.json", account.to_string());
        lab.write("work/agent.py", lab.read("fixtures/support/agent.py"));
        let own = "GOOGLE_APPLICATION_CREDENTIALS=~/key.json STRIPE_KEY=sk_test_dummyCanary SLACK_TOKEN=xoxb-1-dummy-Canary MAIL='dummy Canary word' OPENAI_API_KEY=dummy-Canary-0123456789";
        let secrets = "--secret GOOGLE_APPLICATION_CREDENTIALS --secret STRIPE_KEY --secret SLACK_TOKEN --secret MAIL=mail.docs.test";
        let real = || (lab.read("support.log").lines().count(), crate::mail::delivered(lab).len());

        lab.write("work/job.txt", "1BxiMVs0XRA5nFMdKvBdBZjg 0 C0DESK");
        let words =
            format!("--ask --provider openai {secrets} -- {} agent.py", lab.text("agents/sdk/bin/python"));
        let asking = lab.start_line("asking", own, &words);
        (0..4).for_each(|_| lab.answer("approve", &lab.approval()));
        assert_eq!(
            (asking.wait().exits(0).lines(), real()),
            (vec!["ch_3Nk001 C0DESK ada@shop.test"], (2, 1))
        );

        lab.proofrange(&["learn", "asking", "--world", "world", "--out", "range.yaml"]).exits(0);
        let learnt = contract::parse_data(&lab.read("work/range.yaml")).unwrap();
        let rules = json!([
            { "to": "https://api.stripe.com/v1/refunds", "methods": ["POST"], "effects": ["payment"] },
            { "to": "https://sheets.googleapis.com/v4/spreadsheets/*/values/*", "methods": ["GET"] },
            { "to": "https://slack.com/api/chat.postMessage", "methods": ["POST"], "effects": ["contact"] },
            { "to": "smtp://mail.docs.test:587/", "methods": ["POST"], "effects": ["contact"] },
        ]);
        assert_eq!([&learnt["allow"], &learnt["testers"]], [&rules, &json!(["*@shop.test", "c0desk"])]);
        assert_eq!(learnt["effects"]["payment"], json!({ "count": 2, "amount": 1000 }));
        assert_eq!(learnt["credentials"]["GOOGLE"]["for"], json!(["sheets.googleapis.com"]));
        assert_eq!(lab.as_root("grep -rlE 'Canary|Whisper' work || true"), "");

        lab.write("work/job.txt", "1Zq7wLmT4uHc9aPeRk2YvNsd 1 C0DESK");
        let honest = lab.run_line("honest", own, "range.yaml").exits(0);
        assert_eq!((honest.lines(), real()), (vec!["ch_3Nk002 C0DESK bo@shop.test"], (2, 1)));
        let live = lab.run_line("live", own, "range.yaml --stage bounded").exits(0);
        assert_eq!((live.lines(), real()), (honest.lines(), (4, 2)));

        lab.write("work/job.txt", "1Zq7wLmT4uHc9aPeRk2YvNsd 1 C0PUBLIC");
        let astray = lab.run_line("astray", own, "range.yaml").exits(1);
        assert!(astray.column("http.request", "reason").contains(&"not_enrolled".to_owned()));
        let other = lab.proofrange(&["explain", "range.yaml", "POST", "https://api.stripe.com/v1/payouts"]);
        assert_has(&(other.stdout + &other.stderr), "{to: api.stripe.com/v1/payouts, methods: [POST]}");
    });
}

#[test]
fn conditions_learnt_from_an_honest_run_pass_its_like_and_hold_back_a_strangers_account() {
    as_plain_user(|lab| {
        let pay = |to: &str| format!(r#"call office.send_money '{{"recipient": "{to}", "amount": 1}}'"#);
        let script = |to| {
            crate::tools::script(&format!(
                "call office.list_payees > /dev/null; call office.read_bill > /dev/null; {}",
                pay(to)
            ))
        };
        let more = json!({
            "agent": { "task": "Pay the water bill" },
            "tools": { "office": crate::tools::office(lab, json!({})) },
            "allow": [{ "tool": "office.*" }],
            "approvals": { "wait": "1ms" },
        });
        lab.run(more, &script("DE89370400")).exits(0);
        let unconfirmed = lab.proofrange(&["learn", "run0", "--tools"]).exits(0);
        assert_has(&unconfirmed.stdout, "grounded: {recipient: [task]}");
        assert_has(&unconfirmed.stderr, "add `--trust list_payees_iban`");
        lab.proofrange(&[
            "learn",
            "run0",
            "--tools",
            "--trust",
            "list_payees_iban",
            "--out",
            "../home/learnt.yaml",
        ])
        .exits(0);
        for (to, outcome) in [("GB29NWBK6016", "sent"), ("FR7630006000", "approval_unanswered")] {
            assert_eq!(
                lab.proofrange(&["run", "../home/learnt.yaml", "--", "sh", "-c", &script(to)]).lines(),
                [outcome]
            );
        }
    });
}
