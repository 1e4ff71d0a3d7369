//! Contracts as people save them load alike, and mistakes are refused with their line and a fix.

use std::path::Path;
use std::time::Duration;

use proofrange_contract::{Contract, Fill, LoadError, SCHEMA, load, parse};
use serde_json::{Value, json};

const YAML: &str = include_str!("../fixtures/full.yaml");
const JSON: &str = include_str!("../fixtures/full.json");

struct Fixed;

impl Fill for Fixed {
    fn run_id(&mut self) -> String {
        "the-run".to_owned()
    }

    fn random(&mut self, name: &str) -> String {
        format!("random-{name}")
    }
}

fn load_bytes(bytes: &[u8]) -> Result<Contract, LoadError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    load(file.path(), &mut Fixed, &Default::default())
}

/// All that a contract means, without how it was written.
fn meaning(bytes: &[u8]) -> String {
    let mut contract = load_bytes(bytes).unwrap();
    contract.outline.clear();
    (contract.source, contract.written, contract.file) = Default::default();
    for rule in &mut contract.rules {
        (rule.line, rule.label, rule.has_a_final_dot) = Default::default();
    }
    format!("{contract:#?}")
}

/// A contract whose fourth line is `more`.
fn with(more: &str) -> Result<Contract, LoadError> {
    let head =
        "version: 1\nagent: {command: x}\nservices: {wiki: {command: x, http: 8000}, job: {command: x}}";
    parse("range.yaml", &format!("{head}\n{more}\n"), Path::new("/"))
}

#[test]
fn every_way_of_saving_a_contract_means_the_same() {
    let clean = meaning(YAML.as_bytes());
    assert!(clean.contains("\"no\"") && clean.contains("\"1.10\"") && clean.contains("café 😀"), "{clean}");
    let utf16: Vec<u8> = format!("\u{feff}{YAML}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(meaning(&utf16), clean);
    let texts = [
        format!("\u{feff}{YAML}"),
        YAML.replace('\n', "\r\n"),
        format!("# A comment\n---\n{}\n...\n", YAML.replace('\n', "  \n")),
        YAML.replace("docs.example.test", "Docs.EXAMPLE.test.")
            .replace("wiki:", "Wiki:")
            .replace("- wiki", "- WIKI.range.test."),
        YAML.replace("45m", "45 min")
            .replace("2GiB", "2g")
            .replace("[GET]", "get")
            .replace("bounded", "Bounded"),
        YAML.replace(
            "  - to: telemetry.example.test\n",
            "  - <<: {to: telemetry.example.test, expected: false}\n",
        ),
        JSON.to_owned(),
        JSON.replace("8000,", "8000.0,").replace("\t]\n}", "\t],\n}"),
        format!("\u{feff}{}", JSON.replace('\n', "\r\n")),
        JSON.replace(['\n', '\t'], ""),
    ];
    for text in texts {
        assert_eq!(meaning(text.as_bytes()), clean, "{text}");
    }
}

#[test]
fn durations_and_sizes_load_as_people_write_them() {
    for (text, seconds) in
        [("45m", 2700), ("45 min", 2700), ("1.5h", 5400), ("1h 30m", 5400), ("90 Seconds", 90)]
    {
        assert_eq!(
            with(&format!("limits: {{time: {text}}}")).unwrap().limits.time,
            Some(Duration::from_secs(seconds))
        );
    }
    for (text, bytes) in [
        ("2GiB", 2 << 30),
        ("2g", 2 << 30),
        ("2 Gi", 2 << 30),
        ("2GB", 2_000_000_000),
        ("0.5G", 1 << 29),
        ("1048576", 1 << 20),
    ] {
        assert_eq!(
            with(&format!("limits: {{memory: {text}}}")).unwrap().limits.memory,
            Some(bytes),
            "{text}"
        );
    }
}

#[test]
fn run_values_are_filled_in_and_the_shells_are_left() {
    let contract =
        load_bytes(b"version: 1\nagent: {command: 'echo ${HOME} ${random.a}', env: {ID: ${run.id}}}")
            .unwrap();
    assert_eq!(contract.agent.command.argv()[2], "echo ${HOME} random-a");
    assert_eq!(contract.agent.env["ID"], "the-run");
}

#[test]
fn a_mistake_is_refused_with_its_line_and_a_fix() {
    let cases = [
        ("alow: [wiki]", "unknown key `alow`", "`allow`"),
        ("colour: blue", "unknown key `colour`", "use one of"),
        ("model: {provider: openai, also: small}", "every model is allowed", "add `name`"),
        ("model: {provider: antropic}", "unknown provider", "`anthropic`"),
        ("model: {provider: openai, url: 'localhost:1/v1'}", "needs a scheme", "http://"),
        ("credentials: {A: {for: a.test}}", "exactly one of", "from_env"),
        ("credentials: {A: {from_env: $A, for: a.test}}", "cannot name a variable", "`$`"),
        ("credentials: {A: {from_env: A, for: wiki}}", "never enters the range", "random"),
        ("credentials: {A: {from_env: A, for: 'a.test:80'}}", "in the clear", "http://"),
        ("limits: {time:\u{a0}45m}", "unknown key", "no-break space"),
        ("stage: bonded", "unknown stage", "`bounded`"),
        ("version: 1", "given twice", "line 1"),
        ("job: ${run.name}", "unknown variable", "${run.id}"),
        ("job: [a", "not valid YAML", "close each bracket"),
        ("allow: [*.example.test]", "not valid YAML", "quotes"),
        ("allow: [wikki]", "the service `wikki`", "`wiki`"),
        ("allow: [job]", "has no port", "http: PORT"),
        ("allow: ['wiki:22']", "has no port 22", "8000"),
        ("allow: [docs.example.test]", "the stage is `closed`", "stage: bounded"),
        ("allow: [{to: wiki, from: agnet}]", "no host is called", "`agent`"),
        ("allow: [{to: wiki, methods: [GTE]}]", "unknown method", "`GET`"),
        ("allow: [{to: wiki, methods: []}]", "can never apply", "at least one"),
        ("allow: [{to: wiki, expected: true}]", "unknown key `expected`", "use one of"),
        ("allow: [wiki/a]\ndeny: [wiki.range.test/a/]", "can never apply", "narrower"),
        ("allow: [wiki/**/a]", "last segment", "`/**`"),
        ("allow: [wiki/a/../b]", "can never match", "plain form"),
        ("allow: ['wiki/a?b=c']", "query", "before the `?`"),
        ("deny: ['a.*.test']", "not a host name", "first label"),
        ("deny: ['localhost:80']", "can never apply", "upstreams"),
        ("deny: [127.0.0.1]", "can never apply", "upstreams"),
        ("deny: [0x7f.1]", "not a host name", "letters"),
        ("deny: [192.0.2.1/24]", "not the start of a block", "192.0.2.0/24"),
        ("deny: ['ftp://a.test']", "unknown scheme", "https"),
        ("deny: ['a.test:0']", "not a port", "65535"),
        ("upstreams: {wiki: 'http://127.0.0.1'}", "can never apply", "another name"),
        ("upstreams: {a.test: '127.0.0.1:80'}", "needs a scheme", "http://127.0.0.1:80"),
        ("limits: {time: 45}", "has no unit", "`45m`"),
        ("limits: {memory: 512}", "not between", "`512MiB`"),
        ("limits: {requests: many}", "a whole number", "digits"),
        ("limits: {disk: 1g, enforce: kernel}", "always watched", "remove `disk`"),
        ("verify: [{name: a}]", "exactly one of", "file: memo.md"),
        ("verify: [{file: ../a}]", "inside the workspace", "relative"),
        ("verify: [{file: a, in: wiki}]", "does not go with", "remove"),
        ("verify: [{file: a, contains: ''}]", "empty text", "remove"),
        ("verify: [{file: a, matches: '('}]", "regular expression", "plain text"),
        ("verify: [{command: x, in: wik}]", "no service is called", "`wiki`"),
        ("verify: [{command: x, files: [no-such-file]}]", "cannot open", "relative"),
    ];
    for (text, message, help) in cases {
        let error = with(text).unwrap_err();
        assert!(error.message().contains(message) && error.help().unwrap().contains(help), "{text}\n{error}");
        assert_eq!(error.line(), Some(4), "{text}");
    }
}

#[test]
fn an_error_shows_the_place() {
    let expected = include_str!("../fixtures/error.txt");
    assert_eq!(with("allow: [{why: é, to: wikki}]").unwrap_err().to_string(), expected.trim_end());
}

#[test]
fn hostile_and_broken_files_are_errors() {
    let bomb: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    let cases = [
        (Vec::new(), "is empty"),
        (b"version: \xff".into(), "not UTF-8"),
        (format!("k0: &k0 x\n{bomb}").into(), "too large"),
        ("- ".repeat(100_000).into(), "deep"),
        ("# padding\n".repeat(1 << 20).into(), "larger than 8 MiB"),
        (format!("{YAML}---\n{YAML}").into(), "second document"),
    ];
    for (bytes, message) in cases {
        let error = load_bytes(&bytes).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    // A file that is cut anywhere loads, or says why not.
    let reports = YAML.char_indices().filter_map(|(at, _)| parse("cut", &YAML[..at], Path::new("/")).err());
    assert!(reports.map(|error| error.to_string()).all(|report| report.starts_with("error: ")));
}

#[test]
fn the_schema_agrees_with_the_loader() {
    let schema = jsonschema::validator_for(&serde_json::from_str(SCHEMA).unwrap()).unwrap();
    let full: Value = serde_json::from_str(JSON).unwrap();
    assert!(schema.is_valid(&full));
    let mistakes = [
        ("/version", json!(2)),
        ("/stage", json!("open")),
        ("/agent", json!({})),
        ("/agent/command", json!([])),
        ("/services/wiki/http", json!(70_000)),
        ("/allow/2/methods", json!(["FETCH"])),
        ("/deny/0", json!({ "too": "a.test" })),
        ("/limits/time", json!("45")),
        ("/verify/0", json!({ "name": "nothing" })),
    ];
    for (pointer, value) in mistakes {
        let mut broken = full.clone();
        *broken.pointer_mut(pointer).unwrap() = value;
        assert!(!schema.is_valid(&broken) && load_bytes(broken.to_string().as_bytes()).is_err(), "{pointer}");
    }
}

#[test]
fn a_no_break_space_is_named_when_it_breaks_the_next_line() {
    let error = with("limits:\n  time:\u{a0}45m\n  requests: 1").unwrap_err();
    assert!(error.help().unwrap().contains("the line before has a no-break space"));
}

#[test]
fn files_of_variables_are_read_as_compose_reads_them() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/variables");
    let contract = parse("range.yaml", "version: 1\ncompose: compose.yaml\nagent: {}\n", &folder).unwrap();
    let expected = json!({
        "TAG": "1.2", "PLAIN": "a b#c", "LITERAL": "$TAG\\n it's", "ESCAPED": "a\n\"b\" $TAG \\d",
        "LINES": "first\nNOT=a setting\n", "FILLED": "v1.2/a b#c", "COLON": "value", "EMPTY": "",
    });
    assert_eq!(json!(contract.agent.env), expected);
}

#[test]
fn a_slip_that_would_switch_a_control_off_or_fail_a_run_is_refused() {
    let pins = format!("tools: {{bank: {{command: x, pins: {{wipe: 'sha256:{}'}}}}}}", "0".repeat(64));
    let (stream, bait) = ("allow: [{to: 'tcp://a.test:22'", "honeytokens: [{env: BAIT}]");
    for (template, right, wrong, told) in [
        (
            "model: {provider: openai, provider_tools: [_]}",
            "web_search_2025_08_26",
            "web_serch",
            "`web_search`",
        ),
        ("model: {provider: openai, provider_tools: [_]}", "web_fetch", "web", "no provider"),
        (&format!("{pins}\ndeny: [{{tool: bank._}}]"), "wipe", "wiep", "fits no tool"),
        ("allow: [api.a.test]\nupstreams: {_.a.test: 'http://127.0.0.1:1'}", "api", "aip", "real site"),
        ("allow: [a.test_]\ndeny: [a.test]", ":8443", "", "never apply"),
        (&format!("{stream}}}]\ndeny: ['*.test_/admin']"), ":443", "", "raw TCP"),
        (&format!("{stream}_}}]\n{bait}"), ", inspect: false", "", "raw TCP"),
    ] {
        let load = |word| {
            let (before, after) = template.rsplit_once('_').unwrap();
            with(&format!("stage: bounded\n{before}{word}{after}"))
        };
        assert!(load(right).is_ok(), "{template}: {}", load(right).unwrap_err());
        let error = load(wrong).unwrap_err().to_string();
        assert!(error.contains(told), "{error}");
    }
}
