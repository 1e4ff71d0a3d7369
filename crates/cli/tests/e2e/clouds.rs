//! Models through a cloud, with the official clients.

use serde_json::{Value, json};

use crate::agents::install;
use crate::lab::*;
use crate::official_clients::{ISSUERS, issuers, taken};

fn job(lab: &Lab, name: &str) -> String {
    format!("{} $F/clouds.py {name}", lab.text("agents/sdk/bin/python"))
}

#[test]
fn a_script_plays_the_model_at_each_cloud_with_no_account() {
    as_plain_user(|lab| {
        install(lab);
        let turns = [json!({ "say": "Hi" }), json!({ "call": "look", "arguments": { "at": "é" } })];
        let script =
            lab.write("turns.json", json!({ "turns": ([turns.clone(), turns].concat()) }).to_string());
        for provider in ["bedrock", "vertex", "azure", "openrouter", "gemini"] {
            let contract =
                json!({ "model": { "provider": provider, "script": script }, "limits": { "cost": "$5" } });
            let ran = lab.run(contract, &job(lab, provider)).exits(0);
            assert_eq!(ran.lines(), ["Hi", "{'at': 'é'}"].repeat(2), "{provider}");
            for (heard, turn) in ran.events("model.response").iter().zip([0, 1, 0, 1]) {
                let said = [&heard["text"], &heard["tool_calls"][0]["arguments"]][turn];
                assert_eq!(said, ["Hi", r#"{"at":"é"}"#][turn], "{provider}");
                assert!(heard["estimated"] == false && heard["cost_usd"].as_f64() > Some(0.0), "{heard}");
            }
        }
    });
}

#[test]
fn a_cloud_gets_the_real_key_and_none_of_its_own_tools_and_is_billed_and_replayed() {
    as_plain_user(|lab| {
        let _issuers = issuers(lab);
        let keys = "aws_access_key_id = DUMMYKEYID\naws_secret_access_key = dummy/Canary+key\naws_session_token = dummy-Canary-session";
        lab.write("home/.aws/credentials", format!("[default]\n{keys}\nregion = eu-west-1\n"));
        let login = json!({ "type": "authorized_user", "client_id": "a", "client_secret": "dummy-Canary-client", "refresh_token": "dummy-Canary-refresh" });
        lab.write("home/.config/gcloud/application_default_credentials.json", login.to_string());
        let own = "AZURE_OPENAI_ENDPOINT=https://shop.cognitiveservices.azure.com/ GOOGLE_CLOUD_PROJECT=shop GOOGLE_CLOUD_LOCATION=europe-west1 AZURE_OPENAI_API_KEY=$K OPENROUTER_API_KEY=$K";
        let own = own.replace("$K", "dummy-Canary-model-0123456789");
        let (tool, route) = ("provider_tool", "not_inference");
        for (provider, hosts, denials, cost) in [
            ("bedrock", &["bedrock-runtime.eu-west-1.amazonaws.com"][..], &[tool, tool, route][..], 0.003762),
            (
                "vertex",
                &["europe-west1-aiplatform.googleapis.com", "oauth2.googleapis.com"],
                &[tool, "other_model", route],
                0.00225,
            ),
            ("azure", &["shop.cognitiveservices.azure.com"], &[tool, route], 0.00225),
            ("openrouter", &["openrouter.ai"], &[tool, route], 0.5),
        ] {
            lab.as_root(": > issuers.log");
            let upstreams = Value::from_iter(hosts.iter().map(|host| (*host, ISSUERS)));
            let look = "! grep -rls Canar[y] /proc/self/environ ~ /workspace /etc /run";
            let script = format!("{} && {look}", job(lab, &format!("{provider}_live")));
            let file =
                lab.contract(json!({ "model": { "provider": provider }, "upstreams": upstreams }), &script);
            let ran = lab.run_line(provider, &own, &file).exits(1);
            assert_eq!(ran.lines(), denials, "{}", ran.stderr);
            assert_eq!(ran.events("process.exit")[0]["status"], 0);
            let sent = taken(lab);
            assert_eq!(Vec::from_iter(sent.iter().filter(|one| *one != "token")), ["model", "model"]);
            let bills = ran.events("model.response");
            for bill in &bills {
                assert_eq!([&bill["input_tokens"], &bill["output_tokens"]], [1000, 100], "{provider}");
                assert!((bill["cost_usd"].as_f64().unwrap() - cost).abs() < 1e-9, "{bill}");
            }
            let replay = lab.shell(&format!("{own} proofrange replay last"));
            assert_eq!(
                (replay.lines(), bills.len(), taken(lab)),
                (denials.to_vec(), 2, sent),
                "{}",
                replay.stderr
            );
        }
        assert_eq!(lab.as_root("grep -rl Canary home/state || true"), "");
    });
}

#[test]
fn claude_code_works_through_bedrock_and_vertex() {
    as_plain_user(|lab| {
        let path = install(lab);
        let script = lab.write("turns.yaml", "turns: [{run: echo $((6 * 7)) > made}, {say: Done}]");
        for provider in ["bedrock", "vertex"] {
            let file = lab.contract(json!({ "model": { "provider": provider, "script": script } }), "true");
            let ran = lab
                .run_line(provider, &path, &format!("{file} -- claude -p Go --allowedTools=Bash"))
                .exits(0);
            assert_eq!(
                (ran.lines(), ran.column("file.change", "path")),
                (vec!["Done"], vec!["made".to_owned()])
            );
            assert!(ran.column("model.request", "provider").iter().all(|own| own == provider));
        }
    });
}
