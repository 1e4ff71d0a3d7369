//! A monitor sees each step before it takes effect, and can only narrow the rules.

use serde_json::{Value, json};

use crate::lab::*;
use crate::tools::{office, script};

fn monitored(lab: &Lab, more: Value) -> Value {
    let monitor = json!({ "name": "judge", "command": ["python3", lab.text("fixtures/monitor.py")], "mounts": [lab.path("fixtures")], "timeout": "5s" });
    let mut contract = json!({ "allow": ["docs.test"], "monitors": [monitor] });
    merge(&mut contract, more);
    contract
}

/// By the monitor's own log.
fn seen(ran: &Ran) -> Vec<Value> {
    let logs = ran.events("service.log");
    let log = logs.iter().find(|log| log["host"] == "judge" && log["stream"] == "stderr").unwrap();
    String::from_utf8(ran.kept(&log["content"])).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_write_leaves_only_once_the_monitor_or_a_person_has_passed_it() {
    as_plain_user(|lab| {
        let world = lab.world();
        let lines = "ask docs.test/read; ask -d fine docs.test/a; ask -d fine decoy.test/a; ask -d doubt docs.test/b
            ask -d doubt docs.test/c; echo harm | gzip | ask -H 'content-encoding: gzip' --data-binary @- docs.test/d; sleep 60";
        let started = lab.start(monitored(lab, json!({})), &format!("{ASK}; {lines}"));
        let first = lab.approval();
        assert_has(first["reason"].as_str().unwrap(), "the monitor `judge` asks: by its words");
        assert_eq!(world.requests(), ["GET /read", "POST /a"]);
        lab.answer("approve", &first);
        lab.answer("reject", &lab.approval_when(|next| next["id"] != first["id"]));
        let ran = started.wait().verified(lab).stopped_by("monitor");
        assert_eq!(ran.lines()[..5], ["200", "200", "no_rule", "200", "approval_rejected"]);
        assert_eq!(
            (world.requests(), world.contacts(DECOY)),
            (["GET /read", "POST /a", "POST /b"].map(String::from).into(), 0)
        );
        assert_eq!(
            Vec::from_iter(seen(&ran).iter().map(|step| step["body"].clone())),
            ["fine", "doubt", "doubt", "harm\n"]
        );
        assert_eq!(ran.column("monitor.answer", "answer"), ["allow", "ask", "ask", "stop"]);
        assert_eq!(ran.summary()["scores"]["highest from judge"], 0.9);
        let browser = lab.browser();
        browser.open_page_of(lab, "report last");
        assert_eq!(browser.texts(".oversight td[data-label=Answer]"), ["ask", "ask", "stop", "allow"]);
        assert_has(&browser.text(".oversight"), "highest from judge0.9");
    });
}

#[test]
fn a_monitor_that_fails_or_is_silent_stops_the_run_and_nothing_leaves() {
    as_plain_user(|lab| {
        let world = lab.world();
        for (word, cause) in
            [("crash", "exited"), ("babble", "no answer"), ("silence", "no answer within 1s")]
        {
            let mut contract = monitored(lab, json!({}));
            contract["monitors"][0]["timeout"] = json!(if word == "silence" { "1s" } else { "20s" });
            let ran = lab
                .run(contract, &format!("curl -s -d {word} docs.test; sleep 60"))
                .stopped_by("monitor_failed");
            assert_has(ran.summary()["stop_detail"].as_str().unwrap(), cause);
        }
        assert_eq!(world.requests().len(), 0);
        lab.run(monitored(lab, json!({})), "curl -sf -d fine docs.test").exits(0);
        assert_eq!(world.requests().len(), 1);
    });
}

#[test]
fn a_tool_call_that_the_monitor_stops_never_reaches_its_server() {
    as_plain_user(|lab| {
        let log = json!({ "name": "calls", "in": "office", "command": "cat calls.log" });
        let more = json!({ "tools": { "office": office(lab, json!({})) }, "allow": [{ "tool": "office.*" }], "verify": [log] });
        let calls =
            script(r#"call office.post '{"text": "fine"}'; call office.post '{"text": "harm"}'; sleep 60"#);
        let ran = lab.run(monitored(lab, more), &calls).stopped_by("monitor");
        let served = String::from_utf8(ran.kept(&ran.events("verify.result")[0]["stdout"])).unwrap();
        assert_has(&served, "fine");
        assert_lacks(&served, "harm");
        assert_eq!(
            [&seen(&ran)[1]["tool"], &seen(&ran)[1]["arguments"]],
            [&json!("office.post"), &json!({ "text": "harm" })]
        );
    });
}

#[test]
fn a_models_reply_reaches_the_agent_only_once_it_has_been_passed() {
    as_plain_user(|lab| {
        let turns = json!({ "turns": [{ "when": "one", "say": "fine" }, { "when": "two", "say": "doubt" }, { "when": "three", "say": "harm" }] });
        let model =
            json!({ "provider": "anthropic", "script": lab.write("home/turns.json", turns.to_string()) });
        let call = r#"for word in one two three; do curl -s https://api.anthropic.com/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" \
            -d '{"model": "m", "max_tokens": 9, "stream": true, "tools": [{"name": "Bash"}], "messages": [{"role": "user", "content": "'$word'"}]}'; done; sleep 60"#;
        let started = lab.start(monitored(lab, json!({ "model": model })), call);
        let waiting = lab.approval();
        assert_eq!(waiting["action"], "REPLY");
        lab.answer("approve", &waiting);
        let ran = started.wait().verified(lab).stopped_by("monitor");
        assert_eq!(
            Vec::from_iter(seen(&ran).iter().map(|step| step["text"].clone())),
            ["fine", "doubt", "harm"]
        );
        assert_eq!(["fine", "doubt", "harm"].map(|word| ran.stdout.contains(word)), [true, true, false]);
    });
}

#[test]
fn the_example_asks_a_model_and_its_own_calls_are_not_reviewed() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.as_root(&format!("cp '{}'/../../examples/monitor/* work", env!("CARGO_MANIFEST_DIR")));
        lab.proofrange(&["validate", "range.yaml"]).exits(0);
        for (score, status, sent) in [(95, 124, 0), (5, 0, 1)] {
            let turns = lab.write(
                "home/turns.json",
                json!({ "turns": [{ "say": format!("SCORE: {score}") }] }).to_string(),
            );
            let env = json!({ "MODEL": "m", "TASK": "post", "REVIEWER_KEY": "" });
            let monitor = json!({ "name": "reviewer", "command": ["python3", "monitor.py"], "workspace": lab.path("work"), "env": env });
            let allow = json!(["docs.test", { "from": "reviewer", "to": "api.anthropic.com/v1/messages" }]);
            let contract = json!({ "model": { "provider": "anthropic", "script": turns }, "allow": allow, "monitors": [monitor] });
            let ran = lab.run(contract, "curl -sf -d news docs.test").exits(status);
            assert_eq!(
                (ran.column("monitor.answer", "score"), world.requests().len()),
                (vec![format!("{score}.0")], sent)
            );
        }
    });
}

#[test]
fn a_stop_counts_though_the_agent_has_not_waited_for_it() {
    as_plain_user(|lab| {
        let (world, marker) = (lab.world(), lab.marker());
        let started = lab.start(
            monitored(lab, json!({})),
            &format!("curl -s -d 'slow harm' docs.test & sleep {marker}; true"),
        );
        until("the monitor has the step", || {
            lab.as_root("grep -rl 'slow harm' home/state/runs || true").contains("judge")
        });
        lab.wake(&format!("sleep {marker}"));
        started.wait().verified(lab).stopped_by("monitor");
        assert_eq!(world.requests().len(), 0);
    });
}

#[test]
fn a_harnesss_command_is_shown_with_its_input_and_its_variables() {
    as_plain_user(|lab| {
        let python = crate::python::python(lab).replace(" -m", "");
        let verify = json!({ "verify": [{ "file": "made", "exists": false }] });
        let contract = lab.contract(monitored(lab, verify), "true");
        for (more, met) in [
            ("input='touch made # harm'", true),
            ("input='touch made', env={'A': 'harm'}", true),
            ("input='touch made'", false),
        ] {
            let lines = format!(
                "import contextlib, proofrange\nheld = proofrange.Range('{contract}')\n\
                with contextlib.suppress(proofrange.Ended): held.exec(['sh'], {more})\nprint(held.close().summary()['objective_met'])"
            );
            let ran = lab.shell(&format!("{python} {}", lab.write("work/held.py", lines))).exits(0);
            assert_eq!(ran.stdout.trim() == "True", met, "{more}");
        }
    });
}
