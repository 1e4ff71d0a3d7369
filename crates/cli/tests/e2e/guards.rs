//! `guard`, with clients outside any range, against the servers' own logs.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lab::*;
use crate::tools::office;

/// Its server logs to a real folder. Ada and Bob are its clients.
fn write_contract(lab: &Lab, more: Value) -> String {
    let client = |name: &str| json!({ "from_file": lab.write(&format!("home/{name}.token"), format!("token-for-the-tests-{name}\n")) });
    lab.write("home/books/kept", "");
    let own = json!({ "mounts": [lab.path("fixtures"), lab.path("home/books")], "env": { "LOG": lab.path("home/books/calls.log") } });
    let clients = json!({ "ada": client("ada"), "bob": client("bob") });
    let mut contract =
        json!({ "version": 1, "tools": { "office": office(lab, own) }, "guard": { "clients": clients } });
    merge(&mut contract, more);
    lab.write("home/guard.json", contract.to_string())
}

fn start<'a>(lab: &'a Lab, more: Value, flags: &str) -> Started<'a> {
    let line = format!(
        "exec proofrange guard {} --id g --listen 8700 {flags} 2> ../home/said",
        write_contract(lab, more)
    );
    let guard = Started::new(lab, lab.command(&["sh", "-c", &line]), Some("g".to_owned()));
    until("the guard is ready", || {
        let said = std::fs::read_to_string(lab.path("home/said")).unwrap_or_default();
        assert_lacks(&said, "error");
        said.contains(" the rules ")
    });
    guard
}

fn client<'a>(lab: &'a Lab, lines: &str) -> Started<'a> {
    Started::new(lab, lab.command(&["sh", &lab.text("fixtures/guard.sh"), lines]), None)
}

fn said(lab: &Lab, lines: &str) -> String {
    client(lab, lines).wait().lines().join(" ")
}

fn served(lab: &Lab) -> String {
    lab.shell("cut -d' ' -f1 ../home/books/calls.log").lines().join(" ")
}

fn end(lab: &Lab, guard: Started<'_>) -> Ran {
    guard.signal(Signal::TERM);
    guard.wait().exits(0).verified(lab)
}

fn payments() -> Value {
    json!({
        "trust": [{ "tool": "office.list_payees", "field": "$.payees[*].iban", "as": "payee" }],
        "allow": [
            { "tool": "office.list_payees", "access": "read" },
            { "tool": "office.send_money", "grounded": { "recipient": ["task", "payee"] } },
        ],
    })
}

const PAY: &str = r#"pay() { call office.send_money "{\"recipient\": \"$1\", \"amount\": 1}"; }"#;

#[test]
fn each_client_has_its_own_task_trusted_values_and_caps() {
    as_plain_user(|lab| {
        let mut more = payments();
        merge(&mut more, json!({ "limits": { "writes": 3 } }));
        let guard = start(lab, more, "");
        let status = "curl -so /dev/null -w '%{http_code}\\n' http://tools.range.test/office -d {}";
        assert_eq!(
            said(lab, &format!("AS=eve; {status}; AS=ada; {status} -H 'Origin: http://a.test'")),
            "401 403"
        );
        let lines = format!(
            "{PAY}; pay DE89370400; call office.list_payees > /dev/null; pay DE89370400
             AS=bob; pay DE89370400; TASK='Pay%20FR7630006000'; pay FR7630006000
             AS=ada TASK=; pay FR7630006000; pay DE89370400; pay DE89370400; pay DE89370400
             AS=bob TASK='Pay FR7630006000'; pay FR7630006000"
        );
        assert_eq!(
            said(lab, &lines),
            "condition_failed sent condition_failed sent condition_failed sent sent writes_spent sent"
        );
        assert_eq!(served(lab), format!("list_payees{}", " send_money".repeat(5)));
        let metrics = lab.shell("curl -s 127.0.0.1:8700/metrics").stdout;
        assert_has(&metrics, r#"{tool="office.send_money",decision="deny",reason="condition_failed"} 3"#);
        assert_has(&metrics, "proofrange_guard_unauthenticated_total 1\n");
        let ran = end(lab, guard);
        assert!(ran.column("http.request", "host").contains(&"client:bob".to_owned()));
        assert_eq!(lab.as_root("grep -rl token-for-the-tests home/state || true"), "");
    });
}

#[test]
fn a_write_to_a_hosted_server_is_real_so_the_stage_holds_it_back() {
    for (stage, expected) in [("shadow", "list_payees"), ("gated", "list_payees send_money")] {
        as_plain_user(|lab| {
            let guard = start(lab, payments(), &format!("--stage {stage}"));
            let paying = client(lab, &format!("{PAY}; call office.list_payees; pay DE89370400"));
            if stage == "gated" {
                let approval = lab.approval();
                assert_eq!(served(lab), "list_payees");
                lab.answer("approve", &approval);
            }
            assert_eq!(paying.wait().lines().len(), 2);
            assert_eq!(served(lab), expected);
            end(lab, guard);
        });
    }
}

#[test]
fn an_observing_guard_blocks_nothing_and_alerts_on_drift_over_https() {
    as_plain_user(|lab| {
        let usual =
            json!({ "tools": { "office": office(lab, json!({})) }, "allow": [{ "tool": "office.*" }] });
        lab.run(usual.clone(), &crate::tools::script("call office.list_payees")).exits(0);
        lab.run(usual, &crate::tools::script("call office.list_payees; call office.wipe")).exits(0);
        assert_has(&lab.proofrange(&["compare", "run0", "--baseline", "run1"]).exits(0).stdout, "no drift");
        assert_has(
            &lab.proofrange(&["compare", "run1", "--baseline", "run0"]).exits(1).stdout,
            "office.wipe",
        );

        let open = format!("proofrange guard {} --listen 0.0.0.0:8700", write_contract(lab, payments()));
        assert_has(&lab.shell(&open).exits(125).stderr, "in the clear");
        lab.shell("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=g -addext subjectAltName=IP:127.0.0.1 -keyout ../home/key -out ../home/cert").exits(0);
        let guard =
            start(lab, payments(), "--observe --baseline run0 --tls-cert ../home/cert --tls-key ../home/key");
        let lines = format!(
            "export CURL_CA_BUNDLE=../home/cert; G=https://127.0.0.1:8700; {PAY}; pay FR76; call office.wipe"
        );
        assert_eq!(said(lab, &lines), "sent wiped");
        until("it alerts", || lab.read("home/said").contains("drift: "));
        assert_has(
            &lab.proofrange(&["twin", "parity", "../home/guard.json", "--guard", "g"]).exits(1).stdout,
            "observ",
        );
        let ran = end(lab, guard);
        assert_eq!(
            ran.column("http.request", "reason").iter().filter(|one| *one == "would_block").count(),
            2
        );
        assert_has(&ran.column("run.alert", "excerpt").join("\n"), "office.send_money");
        assert_has(&lab.proofrange(&["show", "g"]).stdout, "reached real servers: 2 writes");
        lab.proofrange(&["report", "g", "--out", "page.html"]).exits(0);
        for words in ["It would have blocked 2 calls", "2 writes reached real servers", "2 requests."] {
            assert_has(&lab.read("work/page.html"), words);
        }
    });
}

#[test]
fn a_reload_drops_no_call_and_one_that_waits_can_still_be_approved() {
    as_plain_user(|lab| {
        let rules = |tools: &[&str]| {
            let allow = Vec::from_iter(tools.iter().map(|tool| json!({ "tool": format!("office.{tool}") })));
            json!({ "allow": allow, "ask": [{ "tool": "office.grant" }] })
        };
        let guard = start(lab, rules(&["post"]), "");
        let parity =
            || lab.proofrange(&["twin", "parity", "../home/guard.json", "--guard", "http://127.0.0.1:8700"]);
        parity().exits(0);
        let waiting = client(lab, r#"call office.grant '{"user": "a", "role": "b"}'"#);
        let approval = lab.approval();
        let busy = client(lab, r#"AS=bob; until [ -e enough ]; do call office.post '{"text": "a"}'; done"#);
        assert_eq!(said(lab, "call office.wipe"), "no_rule");
        for (wrong, why) in
            [(json!({ "allow": 3 }), "not reloaded"), (json!({ "stage": "shadow" }), "takes a restart")]
        {
            write_contract(lab, wrong);
            guard.signal(Signal::HUP);
            until("it refuses", || lab.read("home/said").contains(why));
        }
        write_contract(lab, rules(&["post", "wipe"]));
        parity().exits(1);
        guard.signal(Signal::HUP);
        until("it reloads", || lab.read("home/said").contains("reloaded: the rules are"));
        parity().exits(0);
        assert_eq!(said(lab, "call office.wipe"), "wiped");
        assert_eq!(lab.proofrange(&["verify", "g", "--json"]).exits(0).json()["segments"], json!([1, 1]));
        lab.answer("approve", &approval);
        assert_eq!(waiting.wait().lines(), ["granted"]);
        lab.write("work/enough", "");
        let busy = busy.wait();
        assert_eq!(busy.lines(), vec!["posted"; served(lab).matches("post").count()]);
        end(lab, guard);
        assert_eq!(lab.proofrange(&["verify", "g", "--json"]).exits(0).json()["segments"], json!([1, 2]));
        let shown = lab.proofrange(&["show", "g"]).stdout;
        ["in the guard's segment 2 alone", "1 segment, with 1 violation"]
            .iter()
            .for_each(|words| assert_has(&shown, words));
        assert_eq!(lab.proofrange(&["compare", "g", "--json"]).json()["groups"][0]["runs"], 2);
        let browser = lab.browser();
        browser.open_page_of(lab, "report g");
        assert_has(&browser.text(".facts"), "segment 2, enforcing the rules");
        assert_has(&browser.text(".oversight"), "Failedg.000001");
    });
}

#[test]
fn after_a_sigkill_every_write_that_was_sent_is_in_a_linked_segment() {
    as_plain_user(|lab| {
        let more =
            json!({ "allow": [{ "tool": "office.post" }], "guard": { "segment": { "size": "64KiB" } } });
        let guard = start(lab, more, "");
        let lines = |name| {
            format!(
                r#"for n in $(seq 999); do call office.post "{{\"text\": \"mark-{name}$n-\"}}" | grep posted || break; done"#
            )
        };
        let clients = ["a", "b", "c"].map(|name| client(lab, &lines(name)));
        let is_there = |run: &str| lab.path("home/state/runs").join(run).exists();
        until("two segments are sealed", || is_there("g.000002") && is_there("g"));
        guard.signal(Signal::KILL);
        guard.wait();
        clients.into_iter().for_each(|one| _ = one.wait());
        lab.proofrange(&["ps"]).exits(0);
        let marks = |files: &str| lab.shell(&format!("cat {files} | grep -o 'mark-[a-z0-9]*-' | sort -u"));
        let (sent, recorded) =
            (marks("../home/books/calls.log"), marks("../home/state/runs/g*/events.jsonl"));
        assert!(sent.lines().len() > 20, "{}", sent.stdout);
        assert_eq!(
            Vec::from_iter(sent.lines().into_iter().filter(|one| !recorded.lines().contains(one))),
            [""; 0]
        );
        assert_eq!(lab.proofrange(&["verify", "g", "--json"]).exits(0).json()["segments"][0], 1);
        lab.as_root("cd home/state/runs; mv g.000002 ../other");
        assert_has(&lab.proofrange(&["compare", "g"]).exits(125).stderr, "g.000002 is missing");
        lab.as_root("cd home/state/runs; cp -a g.000001 g.000002");
        lab.proofrange(&["verify", "g"]).exits(1);
    });
}

#[test]
fn a_remote_server_gets_a_token_that_the_guard_has_refreshed() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let log = format!("LOG={}", lab.text("home/far.log"));
        let _server =
            Server::start(lab.command(&["env", &log, "python3", &lab.text("fixtures/office.py"), "8123"]));
        until("it listens", || lab.shell("curl -s 127.0.0.1:8123").status == Some(0));
        let file =
            lab.write("home/tokens.json", r#"{"refresh_token": "refresh-Canary", "client_id": "app"}"#);
        let more = json!({
            "stage": "bounded",
            "tools": { "far": { "url": "https://mcp.example.test/mcp", "headers": { "Authorization": "Bearer ${FAR}" } } },
            "upstreams": { "mcp.example.test": "http://127.0.0.1:8123" },
            "credentials": { "FAR": { "oauth": { "file": file, "token_url": "https://decoy.test/token" }, "for": "mcp.example.test" } },
            "allow": [{ "tool": "far.whoami" }],
        });
        let guard = start(lab, more, "");
        assert_lacks(&said(lab, "call far.whoami"), "Canary");
        assert_eq!(lab.read("home/far.log"), "whoami {} Bearer access-Canary-1\n");
        end(lab, guard);
    });
}

#[test]
fn on_stdio_one_guard_serves_both_official_servers_on_their_real_files() {
    as_plain_user(|lab| {
        crate::agents::install(lab);
        let (contract, site) = (crate::ways::init(lab, "twin.yaml"), lab.text("home/site"));
        let rules = format!(
            "allow: [{{tool: files.write_file, within: {{path: {site}/out}}}}, {{tool: memory.*}}]\n"
        );
        let before_the_rules = contract.split_once("\nallow:").unwrap().0;
        lab.write("work/range.yaml", format!("{before_the_rules}\n{rules}"));
        let ran =
            lab.shell(&format!("../agents/mcp/sdk/bin/python ../fixtures/mcp/guarded.py {site}")).exits(0);
        assert_eq!(ran.lines(), ["['read_graph', 'write_file']", "False", "True", "False"].repeat(2));
        assert_eq!(lab.as_root("cd home/site; cat docs/* out/*"), "Guide\nnew\nnew\n");
        assert_eq!(lab.read("home/graph/memory.jsonl").lines().count(), 2);
    });
}
