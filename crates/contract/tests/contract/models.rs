//! The model, the presets of agent CLIs, and credentials.

use proofrange_contract::{Call, Effect, Filling, Provider, Scheme, Server, Serving, Source, Tokens};
use serde_json::{Value, json};

use crate::project::{Project, load, texts};

#[test]
fn a_model_brings_a_rule_and_a_key_for_its_provider_alone() {
    for (provider, host, key) in [
        ("anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY"),
        ("openai", "api.openai.com", "OPENAI_API_KEY"),
        ("gemini", "generativelanguage.googleapis.com", "GEMINI_API_KEY"),
    ] {
        let contract = load(&format!("model: {{provider: {provider}}}"));
        let ([denials @ .., rule], [credential]) = (&contract.rules[..], &contract.credentials[..]) else {
            panic!()
        };
        let traces = (provider == "openai").then_some("model https://api.openai.com/v1/traces/ingest");
        assert!(denials.iter().map(|rule| rule.label.as_str()).eq(traces));
        assert!(rule.is_implied() && rule.label == format!("model https://{host}"), "{rule:?}");
        assert_eq!((credential.name.as_str(), credential.scope_text.as_str()), (key, host));
        assert!(credential.is_the_models && matches!(credential.source, Source::Env { optional: false, .. }));
    }
}

#[test]
fn a_credential_with_the_keys_usual_name_is_the_models() {
    let own = "credentials: {OPENAI_API_KEY: {from_command: [pass], for: api.openai.com}}";
    let [credential] = &load(&format!("model: {{provider: openai}}\n{own}")).credentials[..] else {
        panic!()
    };
    assert!(credential.is_the_models && matches!(credential.source, Source::Command { .. }));
}

#[test]
fn a_script_needs_no_key() {
    let turns = "turns: [{run: make}, {when: failed, say: No.}, {call: search, arguments: {limit: 3}}]";
    let project = Project::with(&[("turns.yaml", turns), ("bad.yaml", "turns:\n- {when: a}")]);
    let contract = project.load("model: {provider: openai, script: turns.yaml}");
    let Server::Script(script) = contract.model.unwrap().server else { panic!() };
    assert!(matches!(&script.turns[0].call, Some(Call::Shell(line)) if line == "make"));
    assert!(script.turns[1].when.as_ref().unwrap().is_match("2 failed") && script.turns[1].call.is_none());
    assert!(
        matches!(&script.turns[2].call, Some(Call::Tool { arguments, .. }) if *arguments == json!({ "limit": 3 }))
    );
    assert!(
        matches!(&contract.credentials[0].source, Source::Env { names, optional: true } if names.is_empty())
    );
    project.refuses("model: {provider: openai, script: bad.yaml}", "bad.yaml:2: a turn needs");
}

#[test]
fn a_price_that_is_left_out_has_its_default() {
    let project = Project::with(&[("prices.yaml", "mine: {input: 2, output: $10}")]);
    let prices = project.load("model: {provider: anthropic, prices: prices.yaml}").model.unwrap().prices;
    let (price, million) = (prices.find("mine-20270101").unwrap(), 1_000_000);
    let input = Tokens { input: million, ..Tokens::default() };
    let cost = |tokens| price.of(tokens, Serving::default());
    assert_eq!(cost(Tokens { cached: million, output: million, ..input }), 12.0);
    assert_eq!(cost(Tokens { cache_write: million, cache_write_long: million, ..input }), 4.0);
    assert_eq!(price.of(input, Serving { is_regional: true, ..Serving::default() }), 2.2);
    assert_eq!(price.of_searches(1000), 35.0);
}

#[test]
fn a_preset_is_chosen_by_the_programs_name_unless_the_contract_says_otherwise() {
    for (keys, provider) in [
        ("command: [/opt/bin/claude, -p]", Some(Provider::Anthropic)),
        ("command: codex exec", Some(Provider::OpenAi)),
        ("command: x, preset: gemini", Some(Provider::Gemini)),
        ("command: claude, preset: none", None),
        ("command: not-claude", None),
    ] {
        assert_eq!(load(&format!("agent: {{{keys}}}")).model.map(|model| model.provider), provider, "{keys}");
    }
}

fn filling(model: Option<&str>) -> Filling<'_> {
    Filling { key: "key", model, workspace: "/workspace".as_ref() }
}

#[test]
fn a_preset_expects_its_calls_home_and_passes_the_model_on_if_there_is_one() {
    let contract = load("agent: {command: claude}");
    assert!(contract.rules.iter().any(|rule| rule.effect == Effect::Deny { expected: true }));
    let preset = contract.preset.unwrap();
    let env = preset.env(false, &filling(Some("m")));
    assert_eq!([&env["ANTHROPIC_MODEL"], &env["ANTHROPIC_DEFAULT_HAIKU_MODEL"]], ["m", "m"]);
    assert!(!preset.env(false, &filling(None)).contains_key("ANTHROPIC_MODEL"));
    let with_another = load("agent: {command: claude}\nmodel: {name: m, also: [n]}").preset.unwrap();
    assert!(!with_another.env(false, &filling(Some("m"))).contains_key("ANTHROPIC_DEFAULT_HAIKU_MODEL"));
}

#[test]
fn a_preset_tells_its_cli_of_each_tool_server() {
    let home = |cli: &str| {
        let contract = load(&format!("agent: {{command: {cli}}}\ntools: {{bank: {{command: x}}}}"));
        let preset = contract.preset.unwrap();
        let mut home = preset.home(false, &filling(None));
        preset.add_tools(&mut home, &contract.tools);
        home
    };
    let settings: Value = serde_json::from_str(&home("claude")[".claude.json"]).unwrap();
    assert_eq!(settings["mcpServers"]["bank"]["url"], "http://tools.range.test/bank");
    let settings = &home("codex")[".codex/config.toml"];
    assert!(
        settings.contains("\n[mcp_servers.bank]\nurl = \"http://tools.range.test/bank\"\n"),
        "{settings}"
    );
    assert!(!settings.contains("model ="), "{settings}");
}

#[test]
fn a_cli_resumes_its_latest_conversation_unless_it_chooses_one() {
    let kept = [
        ".codex/sessions/1",
        ".claude/projects/a/old.jsonl",
        ".claude/projects/a/new.jsonl",
        ".claude/projects/a/new/subagents/b.jsonl",
    ]
    .map(Into::into);
    for (command, resumed) in [
        ("gemini -p hi", "gemini -p hi"),
        ("claude -p hi", "claude --resume=new -p hi"),
        ("claude --resume=7", "claude --resume=7"),
        ("codex exec hi", "codex exec resume --last hi"),
    ] {
        let mut words = texts(command.split(' '));
        load(&format!("agent: {{command: {command}}}")).preset.unwrap().resume(&mut words, &kept);
        assert_eq!(words.join(" "), resumed);
    }
}

#[test]
fn a_secret_goes_only_over_https_unless_the_contract_says_otherwise() {
    let schemes = |to: &str| {
        let own = format!("credentials: {{A: {{from_env: A, for: '{to}'}}}}");
        let contract = load(&format!("{own}\nupstreams: {{mapped.test: 'http://127.0.0.1:1'}}"));
        Vec::from_iter(contract.credentials[0].scope[0].endpoints.iter().map(|endpoint| endpoint.scheme))
    };
    assert_eq!(schemes("a.test"), [Scheme::Https]);
    assert_eq!(schemes("a.test:8443"), [Scheme::Https]);
    assert_eq!(schemes("http://a.test"), [Scheme::Http]);
    assert_eq!(schemes("mapped.test"), [Scheme::Http, Scheme::Https]);
}

#[test]
fn only_the_holders_of_an_oauth_credential_may_post_to_its_token_endpoint() {
    let own = "G: {oauth: {file: token.json, token_url: 'https://login.test/token'}, for: a.test, in: wiki}";
    let contract = Project::with(&[("token.json", "{}")]).load(&format!("credentials: {{{own}}}"));
    assert_eq!(
        contract.credentials[0].oauth.as_ref().unwrap().copy_at().unwrap().as_os_str(),
        ".oauth/G.json"
    );
    let [rule] = &contract.rules[..] else { panic!() };
    assert_eq!([texts(&rule.from), texts(rule.methods.iter().flatten())], [["wiki"], ["POST"]]);
    assert_eq!(rule.path.example(), "/token");
}
