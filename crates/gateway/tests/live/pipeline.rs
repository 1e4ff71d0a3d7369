//! Each step of the pipeline, checked against the ledger of the server outside.

use std::io::{BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::{Duration, Instant};

use evidence::StopReason;
use proofrange_gateway::{Grant, Held, PLACEHOLDER_PREFIX, Secret, Vault, marked_value};
use serde_json::{Value, json};

use crate::hub::{HUNG, Live};
use crate::outside::{Outside, header, read_body, read_head};

const SECRET: &str = "a-real-secret-of-the-test";
const UPGRADE: &str =
    "connection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\nsec-websocket-key: a2V5\r\n";

struct Test {
    live: Live,
    outside: Outside,
}

struct Reply {
    status: u16,
    head: String,
    body: String,
}

fn placeholder() -> String {
    format!("{PLACEHOLDER_PREFIX}{}", "1".repeat(32))
}

impl Test {
    /// A bounded run that may reach `a.test`, with `more` in its contract. It may have one credential.
    fn with(more: Value) -> Self {
        let mut source = json!({ "version": 1, "stage": "bounded", "agent": { "command": "x" }, "allow": ["http://a.test"] });
        source.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let contract = contract::parse("test", &source.to_string(), "/".as_ref()).unwrap();
        let held = |credential: &contract::Credential| match (&credential.oauth, &credential.source) {
            (Some(oauth), contract::Source::File(file)) => {
                Held::Grant(Grant::read(&credential.name, oauth, file).unwrap().into())
            }
            _ => Held::Secret(Secret::new(SECRET).unwrap()),
        };
        let vault = Vault::new(contract.credentials.iter().map(|one| (placeholder(), held(one))).collect());
        let evidence = tempfile::tempdir().unwrap();
        let outside = Outside::start(Some(&evidence.path().join("events.jsonl")));
        Self { live: Live::start(&contract, vault, evidence, outside.address), outside }
    }

    /// Sends a head to `a.test`, and then `body`. `line` is a method and a path.
    fn begin(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut client = self.live.connect("a.test", 80).unwrap();
        let length = match headers.contains("chunked") {
            true => String::new(),
            false => format!("content-length: {}\r\n", body.len()),
        };
        let request = format!("{line} HTTP/1.1\r\nhost: a.test\r\n{length}{headers}\r\n{body}");
        client.write_all(request.as_bytes()).unwrap();
        client
    }

    fn ask(&self, line: &str, headers: &str, body: &str) -> Reply {
        reply(&self.begin(line, headers, body))
    }

    /// The id of the one approval request, once there is one.
    fn pending(&self) -> String {
        until(|| self.live.switch().pending().unwrap().pop()).0.id
    }

    fn answer(&self, approves: bool) {
        self.live
            .switch()
            .answer(evidence::Answer::new(&self.pending(), approves, "the test".to_owned(), None))
            .unwrap();
    }

    fn arrivals(&self) -> usize {
        self.outside.ledger().len()
    }
}

fn until<T>(find: impl Fn() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(start.elapsed() < HUNG, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A body that is broken off reads as "broken off".
fn reply(client: &TcpStream) -> Reply {
    let mut reader = BufReader::new(client);
    let head = read_head(&mut reader).unwrap();
    let body = read_body(&mut reader, &head)
        .map_or("broken off".to_owned(), |body| String::from_utf8(body).unwrap());
    Reply { status: head[9..12].parse().unwrap(), head, body }
}

impl Reply {
    fn refusal(&self) -> (u16, &str) {
        (self.status, header(&self.head, "proofrange-reason").unwrap_or_default())
    }
}

fn of_kind(events: &[Value], kind: &str) -> Vec<Value> {
    events.iter().filter(|event| event["kind"] == kind).cloned().collect()
}

/// One part of each event of a kind. Responses come in the order of their requests.
fn column(events: &[Value], kind: &str, pointer: &str) -> Value {
    let mut events = of_kind(events, kind);
    events.sort_by_key(|event| event["request"].as_u64());
    events.iter().map(|event| event.pointer(pointer).cloned().unwrap_or_default()).collect()
}

fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

#[test]
fn a_write_is_on_record_before_it_arrives_and_a_denied_one_never_arrives() {
    let test = Test::with(json!({ "deny": ["a.test/admin"] }));
    assert_eq!(test.ask("POST /admin", "", "refused").refusal(), (403, "denied_by_rule"));
    assert_eq!(test.ask("POST /items", "", "the-body").status, 200);
    let [arrival] = &test.outside.ledger()[..] else { panic!("{:?}", test.outside.ledger()) };
    assert_eq!(arrival.body, b"the-body");
    assert!(arrival.events_by_then.contains("a.test/items") && arrival.events_by_then.contains("the-body"));
    let events = test.live.close();
    assert_eq!(column(&events, "http.response", "/request_body/text"), json!(["refused", "the-body"]));
    assert_eq!(column(&events, "http.response", "/unsent"), json!([true, null]));
}

#[test]
fn each_answer_is_read_for_what_became_of_the_write() {
    let succeeds = json!({ "to": "http://a.test", "succeeds": { "delivered": { "const": true } } });
    for (rule, expected) in [
        (
            json!("http://a.test"),
            json!(["succeeded", "refused", "succeeded", "succeeded", "failed", "unknown", null]),
        ),
        (succeeds, json!(["succeeded", "failed", "failed", "unknown", "failed", "unknown", null])),
    ] {
        let test = Test::with(json!({ "allow": [rule] }));
        for path in ["sent", "not-ok", "empty", "stream", "broken"] {
            test.ask(&format!("POST /{path}"), "", "x");
        }
        assert_eq!(test.ask("POST /half", "", "x").body, "broken off");
        assert_eq!(test.ask("POST /hang-up", "", "x").refusal(), (502, "upstream_failed"));
        assert_eq!(column(&test.live.close(), "http.response", "/reading/says"), expected);
    }
}

#[test]
fn a_retry_under_the_same_key_counts_once_and_any_other_write_meets_the_cap() {
    let rule = json!({ "to": "http://a.test", "idempotency": "Idempotency-Key" });
    let test = Test::with(json!({ "allow": [rule], "limits": { "writes": 1 } }));
    for _ in 0..2 {
        assert_eq!(test.ask("POST /broken", "idempotency-key: one\r\n", "x").status, 500);
    }
    assert_eq!(test.ask("POST /other", "idempotency-key: two\r\n", "x").status, 403);
    assert_eq!((test.arrivals(), test.live.stops()), (2, vec![StopReason::WriteLimit]));
    assert_eq!(column(&test.live.close(), "http.request", "/counts_once"), json!([null, true, null]));
}

#[test]
fn a_secret_reaches_its_server_and_neither_the_host_nor_the_log() {
    let test = Test::with(json!({ "credentials": { "KEY": { "from_env": "KEY", "for": "http://a.test" } } }));
    let echoed = test.ask("GET /echo", &format!("authorization: Bearer {}\r\n", placeholder()), "").body;
    assert_eq!(header(&test.outside.ledger()[0].head, "authorization"), Some(&*format!("Bearer {SECRET}")));
    assert_eq!(header(&echoed, "authorization"), Some(&*format!("Bearer {}", "*".repeat(SECRET.len()))));
    assert!(!json!(test.live.close()).to_string().contains(SECRET));
}

#[test]
fn the_supervisor_renews_a_token_and_the_host_gets_only_the_placeholder() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("token.json");
    let tokens = json!({ "access_token": "first-access-token", "refresh_token": "first-refresh-token" });
    std::fs::write(&file, tokens.to_string()).unwrap();
    let oauth = json!({ "file": file, "token_url": "http://a.test/token", "client_id": "test" });
    let test = Test::with(json!({ "credentials": { "MAIL": { "oauth": oauth, "for": "http://a.test" } } }));
    let form = format!("grant_type=refresh_token&refresh_token={}", placeholder());
    for _ in 0..2 {
        let answer = test.ask("POST /token", "content-type: application/x-www-form-urlencoded\r\n", &form);
        assert_eq!(serde_json::from_str::<Value>(&answer.body).unwrap()["access_token"], placeholder());
    }
    test.ask("GET /mail", &format!("authorization: Bearer {}\r\n", placeholder()), "");
    let [renewal, call] = &test.outside.ledger()[..] else { panic!("{:?}", test.outside.ledger()) };
    assert!(String::from_utf8_lossy(&renewal.body).contains("refresh_token=first-refresh-token"));
    assert_eq!(header(&call.head, "authorization"), Some("Bearer fresh-access-token"));
    assert!(std::fs::read_to_string(file).unwrap().contains("fresh-refresh-token"));
    assert_eq!(column(&test.live.close(), "http.refreshed", "/rotated"), json!([true]));
}

#[test]
fn a_gated_write_leaves_only_once_it_is_approved() {
    let test = Test::with(json!({ "stage": "gated" }));
    for (body, approves, expected, arrivals) in
        [("no", false, (403, "approval_rejected"), 0), ("yes", true, (200, ""), 1)]
    {
        let client = test.begin("POST /items", "", body);
        assert!(test.live.switch().outgoing(&test.pending()).is_some());
        assert_eq!(test.arrivals(), 0);
        test.answer(approves);
        assert_eq!((reply(&client).refusal(), test.arrivals()), (expected, arrivals));
    }
    assert_eq!(column(&test.live.close(), "approval.use", "/decision"), json!(["deny", "allow"]));
}

#[test]
fn an_approval_whose_client_has_left_serves_its_retry_with_the_headers_that_were_shown() {
    let test = Test::with(json!({ "stage": "gated" }));
    let first = test.begin("POST /items", "x-request-id: shown\r\n", "x");
    let id = test.pending();
    drop(first);
    until(|| test.live.switch().pending().unwrap().pop().filter(|(_, client)| !client.waits));
    let answered = test.live.switch().answer(evidence::Answer::new(&id, true, "the test".to_owned(), None));
    assert_eq!(answered, Some(evidence::Answered::Taken { client_waits: false }));
    assert_eq!(test.ask("POST /items", "x-request-id: later\r\n", "x").status, 200);
    let [arrival] = &test.outside.ledger()[..] else { panic!("{:?}", test.outside.ledger()) };
    assert_eq!(header(&arrival.head, "x-request-id"), Some("shown"));
}

#[test]
fn after_a_drop_to_shadow_a_write_is_only_proposed_and_after_a_cut_nothing_leaves() {
    let test = Test::with(json!({}));
    assert_eq!(test.ask("POST /items", "", "1").status, 200);
    assert_eq!(test.live.switch().drop_to_shadow("the test".to_owned()), Some(contract::Stage::Bounded));
    assert_eq!((test.ask("POST /items", "", "2").status, test.ask("GET /items", "", "").status), (202, 200));
    let mut client = test.live.connect("a.test", 80).unwrap();
    test.live.switch().cut();
    client.write_all(b"GET /items HTTP/1.1\r\nhost: a.test\r\n\r\n").unwrap();
    assert!(reply(&client).status > 400);
    assert_eq!(test.arrivals(), 2);
}

#[test]
fn a_fault_answers_in_the_servers_place() {
    let fault = json!({ "to": "a.test/flaky", "status": 503, "body": "try later", "times": 1 });
    let test = Test::with(json!({ "faults": [fault, { "to": "a.test", "latency": "1ms" }] }));
    let struck = test.ask("POST /flaky", "", "x");
    assert_eq!((struck.status, struck.body.as_str(), test.arrivals()), (503, "try later", 0));
    assert_eq!((test.ask("POST /flaky", "", "x").status, test.arrivals()), (200, 1));
}

#[test]
fn a_long_body_is_recorded_as_it_passes_and_never_arrives_whole_with_another_runs_value_at_its_end() {
    let test = Test::with(json!({ "stop_on": "other_run" }));
    let start = chunk(&" ".repeat(evidence::BODY_CAP + (1 << 20)));
    for (end, status) in [("harmless", 200), (&marked_value(b"another run"), 403)] {
        let body = format!("{start}{}0\r\n\r\n", chunk(end));
        assert_eq!(test.ask("POST /upload", "transfer-encoding: chunked\r\n", &body).status, status);
    }
    let [arrival] = &test.outside.ledger()[..] else { panic!("{} arrived", test.arrivals()) };
    assert!(arrival.body.ends_with(b"harmless"));
    let events = test.live.close();
    assert_eq!(column(&events, "http.request", "/decision"), json!(["allow", "allow", "deny"]));
    assert_ne!(of_kind(&events, "http.body").len(), 0);
}

#[test]
fn a_websocket_carries_frames_both_ways_and_no_other_upgrade_passes() {
    let test = Test::with(json!({}));
    assert_eq!(test.ask("GET /socket", "", "").refusal(), (502, "upstream_failed"));
    let mut client = test.begin("GET /socket", UPGRADE, "");
    assert_eq!(reply(&client).status, 101);
    let (frame, mut echoed) = (b"\x81\x82\x01\x01\x01\x01ih", Vec::new());
    client.write_all(frame).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    client.read_to_end(&mut echoed).unwrap();
    assert_eq!(echoed, frame);
    assert_eq!(column(&test.live.close(), "http.response", "/request_body/size"), json!([0, frame.len()]));
}

#[test]
fn raw_tcp_takes_the_same_steps() {
    for (stage, expected) in [("bounded", "raw\nhello"), ("shadow", "")] {
        let test = Test::with(json!({ "stage": stage, "allow": ["tcp://a.test:25"] }));
        let (mut client, mut heard) = (test.live.connect("a.test", 25).unwrap(), String::new());
        // A refused connection is reset, at any of these steps.
        _ = client.write_all(b"HELO /raw \r\n\r\nhello").and_then(|()| client.shutdown(Shutdown::Write));
        _ = client.read_to_string(&mut heard);
        assert_eq!((heard.as_str(), test.arrivals()), (expected, usize::from(stage == "bounded")));
        assert_eq!(column(&test.live.close(), "http.request", "/method"), json!(["TCP"]));
    }
}

#[test]
fn a_slow_server_that_has_closed_its_side_still_gets_the_end_of_a_raw_stream() {
    let test = Test::with(json!({ "allow": ["tcp://a.test:25"], "limits": { "body": "64KiB" } }));
    let mut client = test.live.connect("a.test", 25).unwrap();
    client.write_all(b"HELO /slow \r\n\r\n").unwrap();
    client.write_all(&vec![b'x'; 2_000_000]).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(until(|| test.outside.ledger().get(1).cloned()).body.len(), 2_000_000);
}

#[test]
fn a_head_that_is_too_large_is_refused_and_on_record() {
    let test = Test::with(json!({}));
    let long = format!("GET /{}", "a".repeat(60_000));
    let many: String = (0..2000).map(|at| format!("x-{at}: 1\r\n")).collect();
    assert_eq!(test.ask("GET /", &many, "").status, 431);
    assert_eq!((test.ask(&long, "", "").status, test.arrivals()), (200, 1));
    assert_eq!(column(&test.live.close(), "http.invalid", "/reason"), json!(["too_large"]));
}
