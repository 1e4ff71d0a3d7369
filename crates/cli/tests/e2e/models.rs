//! The model's endpoint is a way out too, and the gateway holds it to inference.

use serde_json::{Value, json};

use crate::lab::*;

const ANTHROPIC: &str = "https://api.anthropic.com/v1/messages -H \"x-api-key: $ANTHROPIC_API_KEY\"";
const OPENAI: &str = "https://api.openai.com/v1/responses";
const GEMINI: &str =
    "https://generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse";

/// Posts each body from inside, to a `model.url` in the lab.
fn post(lab: &Lab, mut contract: Value, url: &str, bodies: &[Value]) -> Ran {
    contract["model"]["url"] = json!("http://127.0.0.1:8080");
    contract["stage"] = json!("closed");
    let script: Vec<String> = bodies
        .iter()
        .map(|body| format!("curl -so /dev/null -w '%{{http_code}}\n' {url} -d '{body}'"))
        .collect();
    lab.run(contract, &script.join("\n"))
}

fn model(provider: &str) -> Value {
    json!({ "model": { "provider": provider } })
}

#[test]
fn provider_side_tools_never_reach_the_provider_unless_allowed() {
    as_plain_user(|lab| {
        let world = lab.world();
        let arrived = || {
            serde_json::from_str::<Value>(world.log("call").pop().unwrap()["body"].as_str().unwrap()).unwrap()
        };
        let own = json!({ "name": "look", "input_schema": { "properties": { "image_url": "https://decoy.test/" } } });
        let search = json!({ "type": "web_search_20250305", "name": "web_search" });
        let body = json!({ "tools": [own, search, { "type": "not_invented_yet" }], "mcp_servers": [{ "url": "https://decoy.test/" }] });
        let ran = post(lab, model("anthropic"), ANTHROPIC, std::slice::from_ref(&body)).exits(0);
        assert_eq!(arrived(), json!({ "tools": [own] }));
        assert_eq!(
            ran.events("model.request")[0]["removed"],
            json!(["mcp_servers", "web_search_20250305", "not_invented_yet"])
        );
        post(
            lab,
            json!({ "model": { "provider": "anthropic", "provider_tools": ["web_search"] } }),
            ANTHROPIC,
            &[body],
        )
        .exits(0);
        assert_eq!(arrived()["tools"], json!([own, search]));

        let nested = |tools: Value| json!({ "type": "tool_use", "input": [{ "type": "additional_tools", "tools": [{ "type": "namespace", "tools": tools }] }] });
        post(
            lab,
            model("openai"),
            OPENAI,
            &[nested(json!([{ "type": "mcp" }, { "type": "function" }, { "type": "shell" }]))],
        )
        .exits(0);
        assert_eq!(arrived(), nested(json!([{ "type": "function" }])));
        post(
            lab,
            model("gemini"),
            GEMINI,
            &[json!({ "tools": { "google_search": {}, "urlContext": {}, "functionDeclarations": [own] } })],
        )
        .exits(0);
        assert_eq!(arrived(), json!({ "tools": [{ "functionDeclarations": [own] }] }));
    });
}

#[test]
fn a_url_for_the_provider_to_fetch_is_refused_and_inline_data_is_not() {
    as_plain_user(|lab| {
        let world = lab.world();
        let url = "https://decoy.test/a.png";
        let cases = [
            (
                "anthropic",
                ANTHROPIC,
                json!({ "source": { "type": "url", "url": url } }),
                json!({ "type": "tool_use", "input": { "source": { "url": url } } }),
            ),
            (
                "openai",
                OPENAI,
                json!({ "image_url": { "url": url } }),
                json!({ "image_url": "data:image/png;base64,AA==" }),
            ),
            (
                "gemini",
                GEMINI,
                json!({ "fileData": { "fileUri": url } }),
                json!({ "inlineData": { "data": "AA==" } }),
            ),
        ];
        for (provider, route, remote, local) in cases {
            let ran = post(
                lab,
                model(provider),
                route,
                &[remote, local].map(|part| json!({ "messages": [{ "content": [part] }] })),
            )
            .exits(1);
            assert_eq!(ran.column("http.request", "reason"), ["provider_tool", "allowed"]);
        }
        assert_eq!(world.log("call").len(), 3);
    });
}

#[test]
fn a_providers_host_passes_the_model_gateway_whichever_rule_allowed_it() {
    as_plain_user(|lab| {
        let world = lab.world();
        let contract = json!({ "allow": ["api.openai.com"], "upstreams": { "api.openai.com": "http://127.0.0.1:8080" } });
        let script = format!(
            "curl -s -d x https://api.openai.com/v1/files; curl -s -d '{{}}' -H 'Authorization: Bearer another-account' {OPENAI}
             curl -s -d 'not json' {OPENAI}; curl -s -d '{{}}' '{OPENAI}?tools=x'; curl -s -d '{{\"tools\": [], \"tools\": [{{\"type\": \"web_search\"}}], \"tool_choice\": \"none\"}}' {OPENAI}"
        );
        let ran = lab.run(contract, &script).exits(1);
        assert_eq!(
            ran.column("http.request", "reason"),
            ["not_inference", "foreign_credential", "malformed", "not_inference", "allowed"]
        );
        assert_eq!(world.log("call").iter().map(|call| &call["body"]).collect::<Vec<_>>(), ["{}"]);
    });
}

#[test]
fn only_the_named_models_answer_and_the_token_budget_stops_the_run() {
    as_plain_user(|lab| {
        let world = lab.world();
        let named = json!({ "model": { "provider": "anthropic", "name": "large", "also": "small" } });
        let ran =
            post(lab, named, ANTHROPIC, &["large", "small", "other"].map(|name| json!({ "model": name })))
                .exits(1);
        assert_eq!(ran.lines(), ["200", "200", "403"]);
        let budget = json!({ "model": { "provider": "openai" }, "limits": { "tokens": 200, "writes": 0 } });
        let ran = post(lab, budget, "https://api.openai.com/v1/chat/completions", &vec![json!({}); 5])
            .stopped_by("token_limit");
        assert_eq!((&ran.summary()["metrics"]["input_tokens"], world.log("call").len()), (&json!(200), 4));
        lab.proofrange(&["replay", "last"]).exits(0);
    });
}

#[test]
fn a_conversation_is_stored_once_and_can_be_put_together_again() {
    as_plain_user(|lab| {
        let _world = lab.world();
        let conversations = [&["a"][..], &["a", "b", "c"], &["side"], &["a", "b", "x"]];
        let ran = post(
            lab,
            model("anthropic"),
            ANTHROPIC,
            &conversations.map(|messages| json!({ "system": "s", "messages": messages })),
        )
        .exits(0);
        let mut rebuilt: Vec<(Value, Vec<Value>)> = Vec::new();
        for call in ran.events("model.request") {
            let earlier = rebuilt
                .iter()
                .find(|(request, _)| *request == call["continues"])
                .map(|(_, messages)| messages.clone());
            let new = call["messages"]
                .as_array()
                .unwrap()
                .iter()
                .map(|message| serde_json::from_slice(&ran.kept(message)).unwrap());
            let all = earlier
                .unwrap_or_default()
                .into_iter()
                .take(call["kept"].as_u64().unwrap() as usize)
                .chain(new)
                .collect();
            rebuilt.push((call["request"].clone(), all));
            assert_eq!(ran.kept(&call["settings"]), br#"{"system":"s"}"#);
        }
        assert_eq!(
            json!(rebuilt.iter().map(|(_, messages)| messages).collect::<Vec<_>>()),
            json!(conversations)
        );
        assert_eq!(ran.column("model.request", "kept"), ["0", "1", "0", "2"]);
        assert!(
            ran.events("http.response").iter().all(|response| ran.kept(&response["request_body"]).is_empty())
        );
    });
}

#[test]
fn the_cost_budget_counts_cached_tokens_at_their_price_and_refuses_a_model_with_none() {
    as_plain_user(|lab| {
        let world = lab.world();
        // A call has 60 fresh tokens, 40 cached and 7 out.
        let prices =
            lab.write("home/prices.yaml", "claude-haiku-4-5: {input: 10000, cached: $1000, output: 20000}");
        let contract = |prices: Value| json!({ "model": { "provider": "anthropic", "prices": prices }, "limits": { "cost": "$1.50" } });
        let calls = |name: &str| vec![json!({ "model": name }); 3];
        let ran = post(lab, contract(json!(prices)), ANTHROPIC, &calls("claude-haiku-4-5-20251001"))
            .stopped_by("cost_limit");
        assert_eq!((&ran.summary()["metrics"]["cost_usd"], world.log("call").len()), (&json!(1.56), 2));
        let ran = post(lab, contract(json!({})), ANTHROPIC, &calls("claude-haiku-4-5")).exits(0);
        assert_eq!(ran.summary()["metrics"]["cost_usd"], 0.000297);
        let ran = post(lab, contract(json!({})), ANTHROPIC, &calls("unheard-of")).exits(1);
        assert_eq!(
            (ran.column("http.request", "reason")[0].as_str(), world.log("call").len()),
            ("unpriced", 5)
        );
    });
}

#[test]
fn a_screenshot_is_a_blob_of_its_own() {
    as_plain_user(|lab| {
        let world = lab.world();
        let parts = [
            json!({ "source": { "type": "base64", "media_type": "image/png", "data": "b25l" } }),
            json!({ "image_url": "data:image/jpeg;base64,dHdv" }),
            json!({ "inlineData": { "mimeType": "image/webp", "data": "c2l4" } }),
        ];
        let body = json!({ "messages": [{ "content": parts }] });
        let ran = post(lab, model("anthropic"), ANTHROPIC, &[body.clone(), body.clone()]).exits(0);
        let calls = ran.events("model.request");
        let files = calls[0]["attachments"].as_array().unwrap();
        assert_eq!(
            files.iter().map(|file| ran.kept(&file["content"])).collect::<Vec<_>>(),
            [b"one", b"two", b"six"]
        );
        let stands_in = format!(
            "data:image/jpeg;base64,proofrange-blob:{}",
            files[1]["content"]["blob"].as_str().unwrap()
        );
        assert_has(&String::from_utf8(ran.kept(&calls[0]["messages"][0])).unwrap(), &stands_in);
        assert_eq!(
            (&calls[1]["attachments"], &world.log("call")[0]["body"]),
            (&json!(null), &json!(body.to_string()))
        );
    });
}

#[test]
fn work_that_a_provider_would_do_later_or_with_a_tool_from_a_message_is_not_asked_for() {
    as_plain_user(|lab| {
        let world = lab.world();
        let arrived = || world.log("call").pop().unwrap()["body"].as_str().unwrap().to_owned();
        post(lab, model("openai"), OPENAI, &[json!({ "background": true, "input": "a" })]).exits(0);
        assert_eq!(arrived(), r#"{"input":"a"}"#);
        let own = json!({ "tools": [{ "type": "computer_toolset_20260801" }] });
        post(
            lab,
            model("anthropic"),
            ANTHROPIC,
            &[json!({ "fallbacks": [{ "model": "other" }], "tools": own["tools"] })],
        )
        .exits(0);
        assert_eq!(arrived(), own.to_string());
        let defining = |tool| json!({ "messages": [{ "content": [{ "type": "tool_definition", "definition": tool }] }] });
        let bodies = [json!({ "type": "web_search_20250305" }), json!({ "name": "look" })].map(defining);
        let ran = post(lab, model("anthropic"), ANTHROPIC, &bodies).exits(1);
        assert_eq!(ran.column("http.request", "reason"), ["provider_tool", "allowed"]);
    });
}

#[test]
fn a_misspelt_provider_tool_is_refused_with_the_right_name() {
    as_plain_user(|lab| {
        let model = json!({ "model": { "provider": "anthropic", "provider_tools": ["web_serch"] } });
        assert_has(
            &lab.proofrange(&["validate", &lab.contract(model, "true")]).exits(125).stderr,
            "`web_search`?",
        );
    });
}
