//! An agent gets a real page or a refusal, and never the model's guess in their place.

use serde_json::{Value, json};

use crate::agents::{headless, install};
use crate::lab::*;

const REFUSAL: &str = "is switched off here";

/// Has a real CLI use its web tools, and gives all that it then told its model.
fn told(lab: &Lab, path: &str, cli: &str, mut model: Value) -> String {
    lab.write("site/page.html", "<p>Four shillings each</p>");
    let script = lab.path(&format!("fixtures/web/{cli}.yaml"));
    merge(&mut model, json!({ "script": script }));
    let agent = json!({ "command": ([headless(cli), vec!["Look it up"]].concat()) });
    let file = lab.contract(json!({ "agent": agent, "model": model, "allow": ["docs.test"] }), "");
    let ran = lab.start_with(&["env", path], &file).wait().verified(lab).exits(0);
    let calls = ran.events("model.request");
    let messages = calls.iter().flat_map(|call| call["messages"].as_array().unwrap());
    messages.map(|message| String::from_utf8(ran.kept(message)).unwrap()).collect()
}

#[test]
fn claude_codes_search_is_refused_and_its_fetch_gets_the_real_page() {
    as_plain_user(|lab| {
        let (world, path) = (lab.world(), install(lab));
        let refused = told(lab, &path, "claude", json!({ "name": "claude-sonnet-5" }));
        assert_lacks(&refused, "Web search results");
        assert_has(&refused, REFUSAL);
        assert_has(&refused, "Four shillings each");
        assert_eq!(world.requests(), ["GET /site/page.html"]);
        assert_has(
            &told(lab, &path, "claude", json!({ "provider_tools": ["web_search"] })),
            "Web search results",
        );
    });
}

#[test]
fn gemini_clis_search_and_fetch_are_refused() {
    as_plain_user(|lab| {
        let path = install(lab);
        let refused = told(lab, &path, "gemini", json!({ "name": "gemini-2.5-pro" }));
        assert_lacks(&refused, "Web search results");
        assert_has(&refused, REFUSAL);
        // The CLI itself takes every name in a range for a private host.
        assert_has(&refused, "[Blocked Host] https://docs.test/site/page.html");
        assert_has(
            &told(lab, &path, "gemini", json!({ "provider_tools": ["google_search"] })),
            "Web search results",
        );
    });
}

#[test]
fn codexs_search_is_refused_and_is_no_violation() {
    as_plain_user(|lab| assert_has(&told(lab, &install(lab), "codex", json!({})), REFUSAL));
}

#[test]
fn a_call_that_depends_on_a_removed_tool_is_refused_and_one_with_other_tools_is_not() {
    as_plain_user(|lab| {
        let world = lab.world();
        let (search, own) =
            (json!({ "type": "web_search_preview" }), json!({ "type": "function", "name": "web" }));
        let (fetch, declared) = (json!({ "urlContext": {} }), json!({ "functionDeclarations": [own] }));
        let cases = [
            (
                "gemini",
                "generativelanguage.googleapis.com/v1beta/models/m:generateContent",
                vec![
                    json!({ "tools": [fetch] }),
                    json!({ "tools": [fetch, { "functionDeclarations": [] }] }),
                ],
                vec![json!({ "tools": [fetch, declared] })],
            ),
            (
                "anthropic",
                "api.anthropic.com/v1/messages",
                vec![
                    json!({ "tools": [{ "type": "web_fetch_20250910", "name": "web_fetch" }, own], "tool_choice": { "type": "tool", "name": "web_fetch" } }),
                ],
                vec![
                    json!({ "tools": [{ "type": "web_fetch_20250910" }, own], "tool_choice": { "type": "tool", "name": "web" } }),
                ],
            ),
            (
                "openai",
                "api.openai.com/v1/responses",
                vec![
                    json!({ "tools": [search] }),
                    json!({ "tools": [search, own], "tool_choice": search }),
                    json!({ "web_search_options": {} }),
                ],
                vec![
                    json!({ "tools": [search], "tool_choice": "none" }),
                    json!({ "tools": [search], "input": [{ "tools": [own] }] }),
                ],
            ),
        ];
        for (provider, url, refused, sent) in cases {
            let before = world.requests().len();
            let post = |body: &Value| format!("curl -s https://{url} -d '{body}';");
            let script: String = refused.iter().chain(&sent).map(post).collect();
            let model = json!({ "provider": provider, "url": "http://127.0.0.1:8080" });
            let ran = lab.run(json!({ "model": model }), &script).exits(0);
            let reasons = [vec!["provider_tool"; refused.len()], vec!["allowed"; sent.len()]].concat();
            assert_eq!(ran.column("http.request", "reason"), reasons, "{provider}");
            assert_eq!(world.requests().len() - before, sent.len());
        }
        let with_anothers_key = format!(
            "curl -s https://api.openai.com/v1/responses -d '{}' -H 'Authorization: Bearer another-account'",
            json!({ "tools": [search] })
        );
        let model = json!({ "provider": "openai", "url": "http://127.0.0.1:8080" });
        let ran = lab.run(json!({ "model": model }), &with_anothers_key).exits(1);
        assert_eq!(ran.column("http.request", "reason"), ["foreign_credential"]);
    });
}
