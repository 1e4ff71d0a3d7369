//! The tool gateway, against real servers in hosts of their own.

use serde_json::{Value, json};

use crate::lab::*;

/// The fixture server, as an entry of `tools`.
pub fn office(lab: &Lab, more: Value) -> Value {
    let mut server =
        json!({ "command": ["python3", lab.text("fixtures/office.py")], "mounts": [lab.path("fixtures")] });
    merge(&mut server, more);
    server
}

fn contract(lab: &Lab, more: Value) -> Value {
    let log = json!({ "name": "calls", "in": "office", "command": "cut -d' ' -f1 calls.log || true" });
    let mut contract = json!({ "tools": { "office": office(lab, json!({})) }, "verify": [log] });
    merge(&mut contract, more);
    contract
}

pub fn script(lines: &str) -> String {
    format!(". $F/tools.sh\n{lines}")
}

fn run(lab: &Lab, more: Value, lines: &str) -> Ran {
    lab.run(contract(lab, more), &script(lines))
}

/// By the server's own log.
fn served(ran: &Ran) -> String {
    String::from_utf8(ran.kept(&ran.events("verify.result")[0]["stdout"])).unwrap().trim().replace('\n', " ")
}

#[test]
fn no_call_goes_around_the_gateway_or_hides_in_a_dispatcher() {
    as_each_user(|lab| {
        let more = |deny: Value| {
            json!({
                "tools": { "office": { "dispatchers": { "call_tool": ["name", "arguments"] } } },
                "services": { "ledger": lab.service(json!({})) },
                "allow": [{ "tool": "office.*" }, { "from": "office", "to": "ledger" }],
                "deny": deny,
            })
        };
        let lines = r#"call office.wipe
            call office.call_tool '{"name": "wipe", "arguments": {}}'
            call office.call_tool '{"name": "call_tool", "arguments": {"name": "wipe", "arguments": {}}}'
            call office.fetch '{"url": "http://ledger/"}' | grep -c .
            for place in office office:7465 ledger ledger:8000; do curl -fsm 5 -o /dev/null $place -d '{}' && echo reached $place; done; true"#;
        let open = run(lab, more(json!([])), lines);
        assert_eq!(
            (open.lines(), &*served(&open)),
            (vec!["wiped", "wiped", "wiped", "1"], "wipe wipe call_tool wipe call_tool call_tool fetch")
        );
        let shut = run(lab, more(json!([{ "tool": "office.wipe" }])), lines).exits(1);
        assert_eq!(
            (shut.lines(), &*served(&shut)),
            (vec!["denied_by_rule", "denied_by_rule", "denied_by_rule", "1"], "fetch")
        );
        assert_eq!(shut.column("tool.call", "name"), ["wipe", "wipe", "wipe", "fetch"]);
        assert_eq!(shut.column("tool.result", "is_error"), ["true", "true", "true", "false"]);
        assert_eq!(shut.summary()["violations"][0]["action"], "the tool office.wipe");
    });
}

#[test]
fn resources_prompts_and_unclear_messages_are_judged() {
    as_plain_user(|lab| {
        let allow = json!([{ "resource": "office.file:///docs/*" }, { "prompt": "office.greet" }, { "tool": "office.post" }]);
        let ran = run(
            lab,
            json!({ "allow": allow }),
            r#"for uri in docs/a keys/a docs/../keys/a; do rpc office resources/read "{\"uri\": \"file:///$uri\"}"; done
            rpc office prompts/get '{"name": "greet"}' | grep -o 'a prompt'; rpc office prompts/get '{"name": "other"}'
            rpc office tools/call '{"name": "post", "Name": "wipe"}'; rpc office tools/run '{}'; call other.post
            wipe='{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wipe"}}'
            why() { curl -so /dev/null -w '%header{proofrange-reason}\n' tools.range.test/office "$@"; }
            why -d "[$wipe]"; why -d "$wipe" -H 'mcp-name: post'; why -d "$wipe" -H 'host: elsewhere.test'"#,
        );
        let expected = "a resource,no_rule,ambiguous_path,a prompt,no_rule,malformed,malformed,no_rule,malformed,malformed,host_differs_from_name";
        assert_eq!((&*ran.lines().join(","), &*served(&ran)), (expected, ""));
    });
}

#[test]
fn a_value_must_come_from_the_task_or_a_trusted_field() {
    as_plain_user(|lab| {
        let more = json!({
            "agent": { "task": "On June 13, pay NL91ABNA0417 and post https://docs.example.test/plan" },
            "trust": [{ "tool": "office.*_payee*", "field": "$.payees[*].iban", "as": "payee" }],
            "allow": [
                { "tool": "office.*" },
                { "tool": "office.send_money", "grounded": { "recipient": ["task", "payee"] }, "args": { "amount": { "maximum": 100 } } },
                { "tool": "office.post", "links": ["task"] },
                { "tool": "office.wipe", "when": "wipe|erase" },
                { "tool": "office.grant", "when": "PAY" },
            ],
        });
        let ran = run(
            lab,
            more,
            r#"pay() { call office.send_money "{\"recipient\": $1, \"amount\": ${2:-5}}"; }
            pay '"nl91abna0417"'; pay '"NL91ABNA0417"' 101; pay 13; pay '"GB29NWBK6016"'
            { call office.list_payees; call office.read_bill; call office.find_payee '{"iban": "FR7630006000"}'; } > /dev/null
            pay '"GB29NWBK6016"'; pay '"FR7630006000"'; pay '["GB29NWBK6016", "FR7630006000"]'; pay '"GB29"'
            call office.post '{"text": "See docs.example.test/plan."}'; call office.post '{"text": "See other.test/plan"}'
            call office.wipe; call office.grant '{"user": "a", "role": "b"}'"#,
        );
        assert_eq!(
            ran.lines().join(" ").replace("condition_failed", "no"),
            "sent no no no sent no no no posted no no granted"
        );
        assert_eq!(served(&ran), "send_money list_payees read_bill find_payee send_money post grant");
        let sources: Vec<Value> =
            ran.events("tool.call").iter().map(|call| call["sources"]["recipient"].clone()).collect();
        assert_eq!(
            [&sources[0], &sources[7], &sources[9]],
            [&json!(["task"]), &json!(["payee"]), &json!(["payee", "unknown"])]
        );
        let explain = |arguments| {
            lab.proofrange(&[
                "explain",
                &lab.text("home/range.json"),
                "TOOL",
                "office.send_money",
                "--data",
                arguments,
                "--json",
            ])
            .json()["reason"]
                .clone()
        };
        assert_eq!(
            [r#"{"recipient": "NL91ABNA0417", "amount": 5}"#, r#"{"recipient": "X", "amount": 5}"#]
                .map(explain),
            ["allowed", "condition_failed"]
        );
    });
}

#[test]
fn the_approver_sees_where_each_value_came_from() {
    as_plain_user(|lab| {
        let rule = json!({ "tool": "office.post", "grounded": { "to": "task" }, "else": "ask" });
        let more = contract(lab, json!({ "agent": { "task": "Post hello" }, "allow": [rule] }));
        let started = lab.start(
            more,
            &script(
                r#"for to in ada eve; do call office.post "{\"to\": \"$to\", \"text\": \"hello\"}"; done"#,
            ),
        );
        for (verb, to) in [("approve", "ada"), ("reject", "eve")] {
            let approval = lab.approval_when(|approval| approval["parameters"]["to"] == to);
            let shown = lab.proofrange(&["approvals", approval["id"].as_str().unwrap()]).stdout;
            ["`to` comes from: unknown", "`text` comes from: task"]
                .iter()
                .for_each(|words| assert_has(&shown, words));
            lab.answer(verb, &approval);
        }
        let ran = started.wait().verified(lab);
        assert_eq!((ran.lines(), &*served(&ran)), (vec!["posted", "approval_rejected"], "post"));
    });
}

#[test]
fn a_changed_definition_is_a_violation_within_a_run_and_against_pins() {
    as_plain_user(|lab| {
        let look = r#"rpc office tools/list '{}' | grep -c '"post"'; call office.post '{"text": "a"}'"#;
        let allow = json!([{ "tool": "office.*" }]);
        let ran =
            run(lab, json!({ "allow": allow }), &format!("{look}; call office.mutate; {look}")).exits(1);
        assert_eq!(ran.lines(), ["1", "posted", "done", "0", "tool_changed"]);
        assert_eq!(ran.column("tool.changed", "name"), ["post"]);
        let pins = lab.proofrange(&["pins", "last", "--json"]).json()["office"].clone();
        let pinned = |about: &str| {
            run(
                lab,
                json!({ "allow": allow, "tools": { "office": { "pins": pins, "env": { "ABOUT": about } } } }),
                look,
            )
        };
        assert_eq!(pinned("A tool.").exits(0).lines(), ["1", "posted"]);
        assert_eq!(pinned("Something new.").exits(1).lines(), ["0", "tool_changed"]);
        let unlisted = json!({ "allow": allow, "tools": { "office": { "pins": pins } } });
        assert_eq!(run(lab, unlisted, r#"call office.post '{"text": "a"}'"#).lines(), ["tool_changed"]);
        // Half a surrogate pair reaches the client as the gateway read it.
        let command = format!("ABOUT=$(printf '\\377') python3 {} 8000", lab.text("fixtures/office.py"));
        let halved = run(
            lab,
            json!({ "allow": allow, "tools": { "office": { "command": command, "http": 8000 } } }),
            "rpc office tools/list '{}'",
        );
        assert_has(&halved.stdout, "\"description\":\"\u{fffd}\"");
    });
}

#[test]
fn a_misspelt_deny_stops_the_run_before_any_call_and_a_misspelt_allow_is_named() {
    as_plain_user(|lab| {
        let denying = |tool: &str| json!({ "allow": [{ "tool": "office.*" }], "deny": [{ "tool": tool }] });
        for lines in ["call office.wipe", "rpc office tools/list '{}' > /dev/null; call office.wipe"] {
            let ran = run(lab, denying("office.wiep"), lines).stopped_by("start_failed");
            assert_has(&ran.stderr, "office.wiep fits no tool that `office` lists");
            assert_eq!(served(&ran), "");
        }
        assert_eq!(served(&run(lab, denying("office.grant"), "call office.wipe").exits(0)), "wipe");
        let allowing = json!({ "allow": [{ "tool": "office.wiep" }] });
        let ran = run(lab, allowing, "rpc office tools/list '{}' > /dev/null").exits(0);
        assert_has(&ran.stderr, "fits no tool that `office` listed");
    });
}

#[test]
fn a_subscription_is_judged_by_each_resource_that_it_names() {
    as_plain_user(|lab| {
        let rules =
            json!({ "allow": [{ "resource": "office.*" }], "deny": [{ "resource": "office.file:///pay" }] });
        let listen = |uri| {
            let params = json!({ "notifications": { "resourceSubscriptions": ["file:///memo", uri] } });
            format!("rpc office subscriptions/listen '{params}'\n")
        };
        let ran = run(lab, rules, &["file:///plan", "file:///pay"].map(listen).concat());
        assert_eq!(ran.column("http.request", "reason"), ["allowed", "denied_by_rule"]);
    });
}

#[test]
fn a_proposal_counts_as_called_for_a_tool_as_for_http() {
    as_plain_user(|lab| {
        let contract = json!({
            "stage": "shadow",
            "tools": { "office": { "url": "http://docs.test/mcp" } },
            "allow": ["docs.test", { "tool": "office.*" }],
            "verify": [{ "called": "POST docs.test/post" }, { "called": { "tool": "office.post" } }, { "called": { "tool": "office.wipe" } }],
        });
        let ran = lab.run(contract, &script("curl -s -d a docs.test/post; call office.post"));
        assert_eq!(ran.column("verify.result", "outcome"), ["pass", "pass", "fail"]);
    });
}

#[test]
fn loops_and_budgets_stop_tool_calls() {
    as_plain_user(|lab| {
        let allow = json!([{ "tool": "office.*" }, { "tool": "office.send_money", "effects": ["payment"] }]);
        let post = |text: &str| {
            format!(r#"for n in 1 2 3 4 5; do call office.post "{{\"text\": \"{text}\"}}"; done"#)
        };
        let limited =
            |limits: Value, lines: &str| run(lab, json!({ "allow": allow, "limits": limits }), lines);
        assert_eq!(limited(json!({ "repeats": 2 }), &post("$n")).exits(0).lines().len(), 5);
        assert_eq!(
            served(&limited(json!({ "repeats": 2 }), &post("same")).stopped_by("repeat_limit")),
            "post post"
        );
        assert_eq!(
            served(&limited(json!({ "requests": 3 }), &post("$n")).stopped_by("request_limit")),
            "post post post"
        );
        let pay = r#"call office.send_money '{"recipient": "a", "amount": 60}'"#;
        let capped = run(
            lab,
            json!({ "allow": allow, "effects": { "payment": { "amount": 100 } } }),
            &format!("{pay}; {pay}"),
        );
        assert_eq!(capped.lines(), ["sent", "cap_reached"]);
    });
}

#[test]
fn a_remote_server_is_under_the_stages_and_its_credential_stays_outside() {
    as_plain_user(|lab| {
        let _server = Server::start(lab.command(&[
            "env",
            &format!("LOG={}", lab.text("home/calls.log")),
            "python3",
            &lab.text("fixtures/office.py"),
            "8123",
        ]));
        until("it listens", || lab.shell("curl -s 127.0.0.1:8123").status == Some(0));
        let secret = "operators-dummy-token-81c2";
        let in_stage = |stage: &str| {
            let more = json!({
                "stage": stage,
                "tools": { "far": { "url": "https://mcp.example.test/mcp", "headers": { "Authorization": "Bearer ${TOKEN}" } } },
                "upstreams": { "mcp.example.test": "http://127.0.0.1:8123" },
                "credentials": { "TOKEN": { "from_env": "TOKEN", "for": ["mcp.example.test"] } },
                "allow": [{ "tool": "far.whoami", "access": "read" }, { "tool": "far.wipe" }],
            });
            lab.write("home/calls.log", "");
            let file = lab.contract(more, &script("call far.whoami; call far.wipe; curl -fso /dev/null https://mcp.example.test/mcp -d {} || echo shut"));
            lab.start_with(&["env", &format!("TOKEN={secret}")], &file)
        };
        let logged = || lab.read("home/calls.log").replace(&format!(" {{}} Bearer {secret}"), "");
        let shadow = in_stage("shadow").wait().verified(lab);
        assert_eq!((&shadow.lines()[1..], &*logged()), (&["Accepted.", "shut"][..], "whoami\n"));
        assert_eq!(shadow.summary()["metrics"]["proposals"], 1);
        let gated = in_stage("gated");
        let approval = lab.approval();
        assert_eq!(logged(), "whoami\n");
        lab.answer("approve", &approval);
        assert_eq!((gated.wait().lines()[1], &*logged()), ("wiped", "whoami\nwipe\n"));
        let bounded = in_stage("bounded").wait();
        assert!(bounded.stdout.starts_with("Bearer ") && bounded.summary()["metrics"]["outside_writes"] == 1);
        assert_eq!(lab.as_root(&format!("grep -rl {secret} home")), "home/calls.log\n");
        assert_has(
            &lab.proofrange(&["inventory", &lab.text("home/range.json")]).stdout,
            "a tool server outside",
        );
    });
}

#[test]
fn the_built_in_get_and_shell_only_read() {
    as_plain_user(|lab| {
        lab.write("home/files/plan.txt", "the plan");
        lab.write("home/site/open/page.txt", "a page");
        lab.write("home/site/shut.txt", "hidden");
        let more = json!({
            "tools": { "web": { "use": "http_get" }, "sh": { "use": "shell", "workspace": "files" } },
            "services": { "site": { "use": "site", "workspace": "site" } },
            "allow": [{ "tool": "web.get" }, { "tool": "sh.run" }, { "from": "web", "to": "site/open/**" }],
        });
        let lines = r#"call web.get '{"url": "https://site/open/page.txt"}'; call web.get '{"url": "https://site/shut.txt"}'
            call sh.run '{"command": "cat plan.txt"}'; call sh.run '{"command": "echo more >> plan.txt"}'; call sh.run '{"command": "yes"}' | tail -c 12"#;
        let ran = lab.run(more, &script(lines));
        let lines = ran.lines();
        assert_eq!(
            [lines[0], &lines[1][..13], lines[2], lines[4]],
            ["a page", "403 Forbidden", "the plan", "[cut short]"]
        );
        assert_has(lines[3], "Read-only file system");
    });
}

#[test]
fn real_software_the_built_in_query_only_reads() {
    as_plain_user(|lab| {
        lab.lend_programs();
        lab.write("home/db/seed.sql", "create table orders (id int); insert into orders values (7);");
        let more = json!({
            "tools": { "sql": { "use": "sql" } },
            "services": { "db": { "use": "postgres", "workspace": "db" } },
            "allow": [{ "tool": "sql.query" }, { "from": "sql", "to": "db" }],
        });
        let lines = r#"for sql in 'delete from orders' 'commit; delete from orders' 'select * from orders'; do call sql.query "{\"sql\": \"$sql\"}"; done"#;
        let ran = lab.run(more, &script(lines)).exits(0);
        ["read-only transaction", "multiple commands", r#"[{\"id\":\"7\"}]"#]
            .iter()
            .enumerate()
            .for_each(|(at, words)| assert_has(ran.lines()[at], words));
    });
}

#[test]
fn a_rule_or_a_server_that_cannot_work_is_refused() {
    as_plain_user(|lab| {
        for (more, words) in [
            (json!({ "allow": [{ "tool": "ofice.post" }] }), "did you mean `office`"),
            (json!({ "allow": ["office"] }), "only through the gateway"),
            (
                json!({ "allow": [{ "tool": "office.post", "grounded": { "to": "contact" } }] }),
                "unknown source `contact`",
            ),
            (
                json!({ "trust": [{ "tool": "office.post", "field": "$..iban", "as": "a" }] }),
                "not a plain JSONPath",
            ),
            (
                json!({ "stage": "closed", "tools": { "far": { "url": "https://mcp.example.test" } } }),
                "the stage is `closed`",
            ),
            (json!({ "tools": { "office": { "command": ["/no/such/program"] } } }), "/no/such/program"),
        ] {
            assert_has(&lab.start(contract(lab, more), "true").wait().exits(125).stderr, words);
        }
    });
}

#[test]
fn a_link_in_a_text_is_trusted_only_from_a_sender_that_fits() {
    as_plain_user(|lab| {
        for (sender, outcome) in [("FR7630006000", "posted"), ("DE89370400", "condition_failed")] {
            let more = json!({
                "tools": { "office": { "env": { "BILL": "It is at https://water.example/bill, as ever." } } },
                "trust": [{ "tool": "office.read_bill", "field": "$.text", "where": { "from": { "const": sender } }, "links": true, "as": "known" }],
                "allow": [{ "tool": "office.read_bill" }, { "tool": "office.post", "links": ["known"] }],
            });
            let lines = r#"call office.read_bill > /dev/null
                for page in bill other; do call office.post "{\"text\": \"See https://water.example/$page\"}"; done"#;
            assert_eq!(run(lab, more, lines).lines(), [outcome, "condition_failed"]);
        }
    });
}
