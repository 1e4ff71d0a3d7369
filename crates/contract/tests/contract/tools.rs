//! Tool servers, and the fields of their results that are trusted.

use std::path::PathBuf;

use proofrange_contract::{Case, Offering, Trust, server_name};
use serde_json::{Value, json};

use crate::project::{Project, load};

#[test]
fn a_server_is_stdio_http_or_remote() {
    let contract = load(
        "stage: bounded
credentials: {OTHER: {from_env: A, for: b.test}, KEY: {from_env: B, for: a.test}}
tools:
  local: {command: x}
  web: {command: x, http: 9000}
  later: {command: x, stages: [closed]}
  far: {url: 'https://a.test/rpc', headers: {Authorization: 'Bearer ${KEY}'}}",
    );
    let [local, web, far] = &contract.tools[..] else { panic!() };
    assert_eq!(
        [local, web, far].map(|one| (one.is_stdio, one.is_outside)),
        [(true, false), (false, false), (false, true)]
    );
    assert_eq!([web, far].map(|one| one.url.to_string()), ["http://web:9000/mcp", "https://a.test/rpc"]);
    assert_eq!(far.credentials, [1]);
    assert_eq!(contract.stations.iter().filter(|station| station.is_a_tool).count(), 2);
}

#[test]
fn the_built_in_shell_has_its_workspace_read_only() {
    let project = Project::with(&[("work/a", "")]);
    let contract = project.load("services: {}\ntools: {sh: {use: shell, workspace: work}}");
    let host = &contract.services[0].host;
    assert_eq!(host.command.argv(), ["/run/proofrange", "serve", "shell"]);
    assert_eq!(host.workspace, None);
    assert_eq!(host.placed, [(project.folder.join("work"), PathBuf::from("/files"))]);
}

#[test]
fn a_star_is_any_text_of_a_name_and_nothing_else_is_special() {
    let rules = load("tools: {a: {command: x}}\nallow: [{resource: 'a.file:///docs/*'}]").tool_rules;
    let selects = |kind: Offering, name| rules[0].path.matches(&kind.segments("a", name), Case::Exact);
    assert!(selects(Offering::Resource, "file:///docs/deep/b.md?c"));
    assert!(!selects(Offering::Resource, "file:///docs") && !selects(Offering::Tool, "file:///docs/b"));
    assert_eq!(server_name("@Acme/My Server"), "acme-my-server");
}

#[test]
fn trust_reads_the_structured_result_or_else_the_text() {
    let selected = |field: &str, result: &Value| {
        let trust =
            load(&format!("tools: {{a: {{command: x}}}}\ntrust: {{tool: a.b, field: '{field}', as: c}}"))
                .trust;
        let readings = Trust::readings(result);
        Value::from_iter(readings.iter().flat_map(|reading| trust[0].select(reading)).cloned())
    };
    let text = json!([{ "text": r#"[{"iban": "A"}, {"iban": "B"}]"# }]);
    assert_eq!(selected("$[*].iban", &json!({ "content": text })), json!(["A", "B"]));
    assert_eq!(selected("$[1].*", &json!({ "content": text })), json!(["B"]));
    let both = json!({ "content": text, "structuredContent": { "result": [{ "iban": "C" }] } });
    assert_eq!(selected("$[*].iban", &both), json!(["C"]));
}
