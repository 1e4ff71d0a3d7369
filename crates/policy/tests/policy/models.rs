//! A model provider is open for inference, and for nothing else.

use proofrange_policy::{Api, ModelCall, Reason, Request, Route, Spent};

use crate::asking::{decide, decide_after, policy, request, verdict};

const RESPONSES: &str = "POST api.openai.com/v1/responses";

fn calling(model: &str) -> Request {
    Request {
        model_call: Some(ModelCall { model: Some(model.to_owned()), ..ModelCall::default() }),
        ..request(RESPONSES)
    }
}

#[test]
fn a_provider_has_only_its_open_routes_whichever_rule_allows_it() {
    let policy = policy("allow: ['*.com', '*.api.aws', openrouter.ai]");
    for (line, api) in [
        ("POST api.anthropic.com/v1/messages?beta=true", Some(Api::Messages)),
        ("POST api.anthropic.com/v1/messages/count_tokens", Some(Api::CountTokens)),
        ("GET api.anthropic.com/v1/models/some-model", Some(Api::ListModels)),
        ("POST api.openai.com/v1/chat/completions", Some(Api::Chat)),
        ("POST api.openai.com/v1/embeddings", Some(Api::Embeddings)),
        ("POST chatgpt.com/backend-api/codex/responses", Some(Api::Responses)),
        ("GET chatgpt.com/backend-api/wham/usage", Some(Api::ListModels)),
        (
            "POST generativelanguage.googleapis.com/v1beta/models/m:streamGenerateContent?alt=sse",
            Some(Api::Generate),
        ),
        ("POST generativelanguage.googleapis.com/v1/models/m:embedContent", Some(Api::Embeddings)),
        ("POST cloudcode-pa.googleapis.com/v1internal:loadCodeAssist", Some(Api::Account)),
        ("POST api.openai.com/v1/files", None),
        ("POST api.openai.com/v1/messages", None),
        ("POST api.openai.com/v1/%72esponses", None),
        ("POST generativelanguage.googleapis.com/v1beta/interactions", Some(Api::Interactions)),
        (
            "POST bedrock-runtime.eu-west-1.amazonaws.com/model/a.b-v1%3A0/converse-stream",
            Some(Api::Converse),
        ),
        ("POST bedrock-runtime.eu-west-1.amazonaws.com/model/..%2Fa/invoke", None),
        ("POST bedrock-mantle.eu-west-1.api.aws/openai/v1/responses", Some(Api::Responses)),
        (
            "POST aiplatform.googleapis.com/v1/projects/p/locations/global/publishers/anthropic/models/c@1:rawPredict",
            Some(Api::Messages),
        ),
        ("POST aiplatform.googleapis.com/v1/projects/p/locations/global/customJobs", None),
        ("POST shop.openai.azure.com/openai/deployments/d/chat/completions?api-version=1", Some(Api::Chat)),
        ("POST shop.openai.azure.com/openai/assistants?api-version=1", None),
        ("POST openrouter.ai/api/v1/messages", Some(Api::Messages)),
        ("POST api.openai.com/v1/responses?background=true", None),
        ("GET api.openai.com/v1/models/..", None),
        ("POST generativelanguage.googleapis.com/v1/models/m:predict", None),
        ("POST cloudcode-pa.googleapis.com/v1internal:onboardUser", None),
    ] {
        assert_eq!(policy.route_to_model(&request(line)).map(|route| route.api), api, "{line}");
        let expected = if api.is_some() { Reason::Allowed } else { Reason::NotInference };
        assert_eq!(decide(&policy, &request(line)).reason(), expected, "{line}");
    }
    assert_eq!(
        verdict(&decide(&policy, &request("WEBSOCKET api.openai.com/v1/responses"))),
        (Reason::UseHttp, false)
    );
}

#[test]
fn the_model_is_reached_in_every_stage_and_a_call_is_no_write() {
    for stage in ["closed", "shadow", "gated", "bounded"] {
        let decision =
            decide(&policy(&format!("stage: {stage}\nmodel: {{provider: openai}}")), &calling("m"));
        let permit = decision.permit().unwrap();
        assert!(permit.is_outside() && permit.is_to_a_model() && !permit.is_write(), "{stage}");
    }
}

#[test]
fn only_the_named_models_may_be_asked_for_and_under_a_limit_on_cost_only_priced_ones() {
    let named = policy("model: {provider: openai, name: big, also: [small]}");
    assert_eq!(
        ["big", "small", "other"].map(|name| decide(&named, &calling(name)).reason()),
        [Reason::Allowed, Reason::Allowed, Reason::OtherModel]
    );
    let priced =
        policy("model: {provider: openai, prices: {mine: {input: 1, output: 1}}}\nlimits: {cost: 5}");
    assert_eq!(
        ["mine", "other"].map(|name| decide(&priced, &calling(name)).reason()),
        [Reason::Allowed, Reason::Unpriced]
    );
}

#[test]
fn the_limits_on_tokens_and_cost_hold_back_only_calls_to_the_model() {
    let policy = policy("model: {provider: openai}\nallow: [a.test]\nlimits: {tokens: 100, cost: 5}");
    for (tokens, cost, reason) in
        [(99, 4.9, Reason::Allowed), (100, 0.0, Reason::TokensSpent), (0, 5.0, Reason::CostSpent)]
    {
        let spent = Spent { tokens, cost, ..Spent::default() };
        assert_eq!(decide_after(&policy, &request(RESPONSES), spent).reason(), reason);
        assert!(decide_after(&policy, &request("POST a.test"), spent).is_allowed());
    }
}

#[test]
fn a_tool_that_is_switched_off_is_no_violation_unless_it_comes_with_anothers_key() {
    let policy = policy("model: {provider: openai}");
    let with = |call| Request { model_call: Some(call), ..request(RESPONSES) };
    let search = with(ModelCall { missed: Some("web_search".into()), ..ModelCall::default() });
    for (request, expected) in [
        (
            with(ModelCall { forbidden: Some("url".into()), ..ModelCall::default() }),
            (Reason::ProviderTool, true),
        ),
        (request("POST api.openai.com/v1/alpha/search"), (Reason::ProviderTool, false)),
        (search.clone(), (Reason::ProviderTool, false)),
        (Request { other_credential: Some("a header".into()), ..search }, (Reason::ForeignCredential, true)),
    ] {
        assert_eq!(verdict(&decide(&policy, &request)), expected);
    }
}

#[test]
fn a_call_goes_to_the_models_url_or_its_script_and_not_to_the_provider() {
    for (provider, base, line, target) in [
        ("openai", "/v1", RESPONSES, "/v1/responses"),
        ("openai", "/api/", RESPONSES, "/api/responses"),
        ("openai", "", RESPONSES, "/v1/responses"),
        ("anthropic", "/proxy", "POST api.anthropic.com/v1/messages", "/proxy/v1/messages"),
    ] {
        let policy = policy(&format!("model: {{provider: {provider}, url: 'http://127.0.0.1:1{base}'}}"));
        let decision = decide(&policy, &request(line));
        assert_eq!(decision.permit().unwrap().url().to_string(), format!("http://127.0.0.1:1{target}"));
    }
    let scripted = decide(&policy("model: {provider: openai, script: turns.yaml}"), &calling("m"));
    assert!(matches!(scripted.permit().unwrap().route(), Route::Script));
}
