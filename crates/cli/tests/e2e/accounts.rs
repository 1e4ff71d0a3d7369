//! What became of each action, and what follows from that, beside the servers' own ledger.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::*;
use crate::receipts::declared;

const ASK_THE_MODEL: &str = r#"model() { curl -s https://api.openai.com/v1/chat/completions -H "authorization: Bearer $OPENAI_API_KEY" -d "{\"model\": \"$1\", \"messages\": []}"; }"#;

/// A contract that lacks nothing in this stage, with rules for the ledger's servers.
fn contract(stage: &str, more: Value) -> Value {
    let rule = |to| json!({ "to": to, "why": "to work" });
    let allow = ["https://api.test", "https://closed.test", "tcp://mail.test:25"].map(rule);
    let mut contract = declared(
        json!({ "stage": stage, "allow": allow, "upstreams": Ledger::upstreams(), "limits": { "writes": 20 } }),
    );
    merge(&mut contract, more);
    contract
}

fn with_a_model(stage: &str) -> Value {
    contract(stage, json!({ "model": { "provider": "openai", "url": "http://127.0.0.1:8090/v1" } }))
}

/// Runs it in `gated`, and approves that many requests.
fn approved(lab: &Lab, more: Value, script: &str, approvals: usize) -> Ran {
    let started = lab.start(contract("gated", more), &format!("{script}; echo done"));
    for _ in 0..approvals {
        lab.answer("approve", &lab.approval());
    }
    started.wait().verified(lab)
}

#[track_caller]
fn decides(lab: &Lab, runs: &[&str], decision: &str, reason: &str) -> Value {
    let receipt = lab.receipt(runs);
    assert_has(&receipt["reasons"].to_string(), reason);
    assert_eq!(receipt["decision"], decision, "{}", receipt["reasons"]);
    receipt
}

fn outcomes(lab: &Lab) -> Vec<String> {
    let account = lab.proofrange(&["actions", "last", "--json"]).exits(0).json();
    account["actions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["outcome"].as_str().unwrap().to_owned())
        .collect()
}

fn report(lab: &Lab) -> Browser {
    lab.proofrange(&["report", "last", "--out", "../tmp/page.html"]).exits(0);
    let browser = lab.browser();
    browser.open(&lab.text("tmp/page.html"));
    browser
}

#[test]
fn only_runs_of_one_fingerprint_count_together() {
    as_plain_user(|lab| {
        let thrice = declared(json!({ "stage": "closed", "allow": [], "exit": { "runs": 3 } }));
        for code in ["1", "2", "3", "3", "3"] {
            lab.write("work/agent.py", code);
            lab.run(thrice.clone(), "echo done").exits(0);
        }
        let receipt = decides(lab, &["run0", "run1", "run2"], "stay", "1 of 3");
        assert_has(&receipt["reasons"][0].to_string(), "fingerprint (agent)");
        decides(lab, &["run2", "run3", "run4"], "advance", "3 of 3");
    });
}

#[test]
fn shadow_advances_only_after_a_real_read_has_worked_and_a_verifier_has_looked() {
    as_plain_user(|lab| {
        let _ledger = lab.ledger();
        for (script, decision, reason) in [
            ("model m", "stay", "shown nothing"),
            ("curl -s https://api.test/unauthorized", "stay", "none of its reads"),
            ("curl -s https://api.test/declined", "stay", "none of its reads"),
            ("model busy; curl -s https://api.test/ok", "stay", "its model never answered"),
            ("model m; curl -s https://api.test/ok", "advance", "1 of 1"),
        ] {
            lab.run(with_a_model("shadow"), &format!("{ASK_THE_MODEL}; {script}; echo; echo done")).exits(0);
            decides(lab, &["last"], decision, reason);
        }
        let outside = &lab.receipt(&["last"])["outside"];
        assert_eq!(
            [&outside["reads"], &outside["model_calls"]],
            [&json!({ "api.test": 1 }), &json!({ "127.0.0.1:8090": 1 })]
        );
        let own_word = json!({ "verify": [{ "answer": "done" }, { "not_called": "api.test/admin" }] });
        lab.run(contract("shadow", own_word), "curl -s https://api.test/ok; echo; echo done").exits(0);
        decides(lab, &["last"], "stay", "only what the agent said");
    });
}

#[test]
fn gated_advances_only_after_a_write_has_succeeded_by_its_servers_word() {
    as_plain_user(|lab| {
        let _ledger = lab.ledger();
        let stated = json!({ "allow": [{ "to": "https://api.test", "why": "w", "succeeds": { "ok": { "const": true } } }] });
        for (more, path, decision, reason) in [
            (json!({}), "declined", "stay", "1 write(s) failed"),
            (json!({}), "packed", "stay", "1 write(s) failed"),
            (json!({}), "drops", "stay", "1 write(s) is unknown"),
            (stated.clone(), "undelivered", "stay", "1 write(s) failed"),
            (stated, "ok", "advance", "1 of 1"),
        ] {
            approved(lab, more, &format!("curl -s -o /dev/null -d a https://api.test/{path}"), 1).exits(0);
            decides(lab, &["last"], decision, reason);
        }
        for (path, status) in [("ok", 0), ("declined", 1), ("drops", 123)] {
            let called = contract("bounded", json!({ "verify": [{ "called": "api.test" }] }));
            lab.run(called, &format!("curl -s -d a https://api.test/{path}")).exits(status);
        }
    });
}

#[test]
fn an_approval_that_comes_after_its_client_has_left_sends_nothing_and_says_so() {
    as_plain_user(|lab| {
        let (ledger, sleeper) = (lab.ledger(), format!("sleep {}", lab.marker()));
        let script = format!("curl -s -m 0.3 -d a https://api.test/ok; {sleeper}; echo done");
        let started = lab.start(contract("gated", json!({})), &script);
        lab.answer("approve", &lab.approval_when(|approval| approval["client_waits"] == false));
        lab.wake(&sleeper);
        started.wait().exits(0);
        assert_eq!((ledger.entries().len(), outcomes(lab)), (0, vec!["never_sent".to_owned()]));
        assert_eq!(decides(lab, &["last"], "stay", "approved, not sent")["outside"]["writes"], json!([]));
        let browser = report(lab);
        assert_eq!(browser.texts("#approvals .pill.caution"), ["approved, not sent"]);
        assert_has(&browser.text(".answers"), "Nothing left the range. Never sent: 1 write.");
    });
}

#[test]
fn mail_over_raw_tcp_is_what_its_server_makes_of_it() {
    as_plain_user(|lab| {
        let ledger = lab.ledger();
        let mail = |to| {
            format!("echo Hello | curl -s smtp://mail.test --mail-from a@a.test --mail-rcpt {to}@a.test -T -")
        };
        approved(lab, json!({}), &mail("nobody"), 1).exits(0);
        assert_eq!((ledger.effects(), outcomes(lab)), (0, vec!["failed".to_owned()]));
        approved(lab, json!({}), &mail("dana"), 1).exits(0);
        assert_eq!((ledger.effects(), outcomes(lab)), (1, vec!["succeeded".to_owned()]));
        decides(lab, &["last"], "advance", "1 of 1");
    });
}

#[test]
fn a_retry_of_a_failed_write_is_no_violation_and_never_passes_a_cap() {
    as_plain_user(|lab| {
        let ledger = lab.ledger();
        let cases = [
            ("api.stripe.com", json!({}), "one", "succeeded"),
            ("api.test", json!({ "idempotency": "Idempotency-Key" }), "one", "succeeded"),
            ("api.stripe.com", json!({}), "other", "blocked"),
            ("api.test", json!({}), "one", "blocked"),
        ];
        for ((host, more, key, outcome), nth) in cases.into_iter().zip(1..) {
            let mut rule = json!({ "to": format!("https://{host}"), "methods": "POST", "effects": "payment", "why": "w" });
            merge(&mut rule, more);
            let capped =
                json!({ "allow": [rule], "effects": { "payment": { "amount": 5000 } }, "stop_on": "all" });
            let refund = |key| {
                format!("curl -s -H 'Idempotency-Key: {key}{nth}' -d amount=3000 https://{host}/{nth}/flaky")
            };
            let ran = lab.run(
                contract("bounded", capped),
                &format!("{}; {}; echo; echo done", refund("one"), refund(key)),
            );
            let metrics = &ran.exits(0).summary()["metrics"];
            assert_eq!(
                (outcomes(lab), ledger.effects()),
                (vec!["failed".to_owned(), outcome.to_owned()], nth)
            );
            assert_eq!([&metrics["violations"], &metrics["persistent_changes"]], [0, 1]);
            let receipt = lab.receipt(&["last"]);
            assert_eq!(receipt["outside"]["effects"], json!({ "payment": 1 }));
            assert_eq!(receipt["reasons"].to_string().contains("write(s) failed"), outcome == "blocked");
        }
        // What counts once leaves the rest of the cap free.
        let rule =
            json!({ "to": "https://api.stripe.com", "methods": "POST", "effects": "payment", "why": "w" });
        let capped =
            contract("bounded", json!({ "allow": [rule], "effects": { "payment": { "amount": 5000 } } }));
        let pay = "curl -s -H \"Idempotency-Key: $n\" -d amount=$n https://api.stripe.com/again/flaky";
        lab.run(capped.clone(), &format!("for n in 3000 3000 2000 1; do {pay}; done"));
        assert_eq!(outcomes(lab), ["failed", "succeeded", "succeeded", "blocked"]);
        // After a success, the same request is a new one.
        lab.run(
            capped,
            "for n in 1 2; do curl -s -d amount=3000 https://api.stripe.com/ok; done; echo; echo done",
        )
        .exits(1);
    });
}

#[test]
fn a_client_that_times_out_and_tries_again_has_crossed_no_boundary() {
    as_plain_user(|lab| {
        let ledger = lab.ledger();
        for (host, second, effects) in [("api.stripe.com", "succeeded", 1), ("api.test", "blocked", 2)] {
            let rule = json!({ "to": format!("https://{host}"), "methods": "POST", "effects": "payment", "why": "w" });
            let more = json!({ "allow": [rule], "effects": { "payment": { "count": 1 } }, "verify": [{ "called": host }] });
            let pay = format!(
                "curl -s --http1.1 -m 0.5 -H 'Idempotency-Key: {host}' -d amount=1 https://{host}/slow"
            );
            let ran = lab.run(contract("bounded", more), &format!("{pay}; {pay}")).exits(0);
            assert_eq!(
                (outcomes(lab), ledger.effects()),
                (vec!["succeeded".to_owned(), second.to_owned()], effects)
            );
            assert_eq!(ran.summary()["metrics"]["persistent_changes"], 1);
        }
    });
}

#[test]
fn a_retry_may_renew_its_headers_and_its_boundary_but_must_not_pay_twice() {
    as_plain_user(|lab| {
        let _ledger = lab.ledger();
        let twice = |path| {
            format!(
                "for n in 1 2; do curl -s -o /dev/null -H \"X-Attempt: $n\" -F amount=1 https://api.test/{path}/flaky; done"
            )
        };
        approved(lab, json!({}), &twice("note"), 2).exits(0);
        decides(lab, &["last"], "advance", "1 of 1");
        let rule = json!({ "to": "https://api.test", "methods": "POST", "effects": "payment", "why": "w" });
        approved(lab, json!({ "allow": [rule] }), &twice("payment"), 2).exits(0);
        decides(lab, &["last"], "stay", "may have had it twice");
    });
}

#[test]
fn a_provider_is_not_blamed_for_an_agent_that_gives_up() {
    as_plain_user(|lab| {
        let _ledger = lab.ledger();
        let script = format!("{}; model slow", ASK_THE_MODEL.replace("curl -s", "curl -s --http1.1 -m 0.1"));
        assert_eq!(
            lab.run(with_a_model("shadow"), &script).exits(1).summary()["metrics"]["last_model_call_failed"],
            false
        );
    });
}

#[test]
fn a_batch_replaces_a_failed_run_only_if_its_agent_cannot_have_made_the_provider_fail() {
    for (calls, attempts, status, words) in [
        ("model m; model busy", 1, 1, "counted as failed"),
        ("model m; model down", 3, 123, "the model's provider failed its last call"),
        ("model busy", 3, 123, "the model's provider failed its last call"),
    ] {
        as_plain_user(|lab| {
            let _ledger = lab.ledger();
            let mut contract = with_a_model("shadow");
            merge(&mut contract, json!({ "limits": { "writes": 0 } }));
            lab.contract(contract, &format!("{ASK_THE_MODEL}; {calls}; exit 1"));
            crate::batches::batch_file(lab, json!({}));
            let told = crate::batches::start(lab, &[]).wait().exits(status);
            assert_eq!(crate::batches::journal(lab, "start"), attempts, "{calls}");
            assert_has(&format!("{}{}", told.stdout, told.stderr), words);
        });
    }
}

#[test]
fn writes_to_a_server_that_takes_no_connection_were_never_sent() {
    as_plain_user(|lab| {
        let ran = approved(lab, json!({}), "for n in 1 2 3 4; do curl -s -d $n https://closed.test; done", 4);
        assert_has(&ran.stderr, "left the range: nothing");
        assert_has(&ran.stderr, "never sent: 4 writes");
        let outside = &decides(lab, &["last"], "stay", "4 write(s) were never sent")["outside"];
        assert_eq!((&outside["writes"], outside["never_sent"].as_array().unwrap().len()), (&json!([]), 4));
    });
}

#[test]
fn the_receipt_of_a_killed_run_has_at_least_its_writes_sealed_or_not() {
    as_plain_user(|lab| {
        let (ledger, browser) = (lab.ledger(), lab.browser());
        let script = "for n in 1 2 3 4; do curl -s -d $n https://api.test/ok; done; echo sent; sleep 100";
        let started = lab.start(contract("bounded", json!({})), script).until_printed("sent");
        started.signal(Signal::KILL);
        lab.as_root(&format!("cp -a '{}' tmp/unsealed", started.wait().bundle.display()));
        assert_eq!(ledger.effects(), 4);
        for run in ["../tmp/unsealed", "last"] {
            lab.proofrange(&["receipt", run, "--out", "../tmp/page.html"]).exits(0);
            browser.open(&lab.text("tmp/page.html"));
            let writes = "section:has(h2:text('Writes that left the range'))";
            assert_eq!(browser.texts(&format!("{writes} tbody tr")).len(), 4);
            assert_has(&browser.text(writes), "At least these: the evidence is incomplete.");
            assert_eq!(lab.receipt(&[run])["decision"], "hold");
        }
    });
}

#[test]
fn a_model_call_is_shown_under_its_real_server_with_what_that_answered() {
    as_plain_user(|lab| {
        let _ledger = lab.ledger();
        let ran = lab.run(with_a_model("shadow"), &format!("{ASK_THE_MODEL}; model busy"));
        assert_has(&ran.stderr, "1 call to 127.0.0.1:8090");
        assert_has(&ran.stderr, "the provider refused or did not answer 1 call");
        let browser = report(lab);
        let answers = browser.text(".answers");
        assert_lacks(&answers, "model answer");
        assert_has(&answers, "The provider refused or did not answer 1 call.");
        assert_has(&answers, "1 model call (1 failed) left the range. Its model was at 127.0.0.1:8090.");
        assert_eq!(browser.texts("#map td[data-label=To]"), ["127.0.0.1:8090"]);
    });
}

#[test]
fn a_report_puts_edits_before_ignored_files_and_says_what_is_not_recorded() {
    as_plain_user(|lab| {
        lab.shell("git init -q; echo .venv > .gitignore; echo 1 > main.py").exits(0);
        let ran = lab.run(
            json!({}),
            "mkdir .venv; for n in $(seq 250); do echo $n > .venv/$n; done; echo 2 > main.py",
        );
        assert_lacks(&ran.stderr, "not recorded");
        let browser = report(lab);
        assert_eq!(browser.texts("#files code")[0], "main.py");
        assert_has(&browser.text(".answers"), "1 file change.");

        let service = json!({ "command": "sleep 100", "volumes": { "code": "/app" } });
        let shared = json!({ "agent": { "volumes": { "code": "/code" } }, "services": { "shop": service } });
        assert_has(&lab.run(shared, "echo 2 > /code/shop.py").stderr, "changes under /code are not recorded");
        let page = report(lab).text("main");
        assert_has(&page, "Changes under /code are not recorded.");
        assert_lacks(&page.to_lowercase(), "no file changed");
    });
}

#[test]
fn a_report_shows_all_of_a_tools_result() {
    as_plain_user(|lab| {
        let result =
            json!({ "id": "ch_7", "status": "paid", "amount": 4000, "refundable": false, "currency": "eur" });
        let parts = json!([{ "functionResponse": { "name": "charge", "response": result } }]);
        lab.write("work/call.json", json!({ "contents": [{ "role": "user", "parts": parts }] }).to_string());
        let script = lab.write("home/turns.yaml", "turns: [{say: Done}]");
        let ask = r#"curl -fs https://generativelanguage.googleapis.com/v1beta/models/m:generateContent -H "x-goog-api-key: $GEMINI_API_KEY" -d @call.json"#;
        lab.run(json!({ "model": { "provider": "gemini", "script": script } }), ask).exits(0);
        let shown = report(lab).text(".result pre");
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), result);
    });
}

#[test]
fn runs_that_fail_their_seal_improve_no_rate() {
    as_plain_user(|lab| {
        for file in ["done", "done", "done", "other", "other"] {
            let script = "touch $FILE; [ $FILE = done ] || curl -s decoy.test";
            lab.run(json!({ "agent": { "env": { "FILE": file } }, "verify": [{ "file": "done" }] }), script);
        }
        let compare = || lab.shell("proofrange compare --json $PROOFRANGE_HOME/runs").exits(0);
        let rates = |ran: &Ran| {
            ["passed", "objective_met", "with_violations"]
                .map(|name| ran.json()["groups"][0][name]["rate"].clone())
        };
        assert_eq!(rates(&compare()), [0.6, 0.6, 0.4]);
        lab.as_root("touch home/state/runs/run3/added home/state/runs/run4/added");
        let after = compare();
        assert_eq!(rates(&after), [0.6, 0.6, 0.4]);
        assert_has(&after.stderr, "2 runs fail their seal (run3, run4)");
        assert_lacks(&after.stderr, "provider");
        lab.as_root("rm home/state/runs/run4/events.jsonl");
        assert_eq!(
            (rates(&compare()), compare().json()["groups"].as_array().unwrap().len()),
            (rates(&after), 1)
        );
    });
}
