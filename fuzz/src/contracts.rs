//! What an operator writes: contracts, the files that they name, agents' settings, and URLs.

use std::path::Path;
use std::sync::LazyLock;

use assurance::twin::production::Production;
use contract::amend::{self, Edit};
use contract::{AGENT, Batch, Contract, OAuth, Url};
use policy::{Action, Policy, Request, Spent};
use serde_json::json;

use crate::input::{Input, scratch};

fn use_up(loaded: Result<Contract, contract::LoadError>) {
    match loaded {
        Ok(contract) => {
            let request = Request::plain("GET", Url::parse("https://docs.example.test/guides/a").unwrap());
            Policy::compile(&contract).decide(AGENT, &Action::Request(&request), Spent::default());
            assurance::inventory::of_contract(&contract);
            range::warnings(&contract);
        }
        Err(error) => assert!(!error.message().is_empty() && !error.to_string().is_empty()),
    }
}

fn load(file: &Path, text: String) {
    use_up(contract::load_as(file, text, &mut range::Identity::new(None).unwrap(), &Default::default()));
}

pub fn alone(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    load(&scratch("range.yaml"), text.clone().into_owned());
    contract::looks_like_one(&text);
    let edit = Edit::Add { list: "deny".to_owned(), item: json!({ "to": "added.test" }) };
    if let Some(amended) = amend::apply(&text, &[edit, Edit::limit("requests", 7)]) {
        assert!(amended.contains("added.test"));
    }
}

/// Compose files, `.env`, locks, scripts, prices, catalogue entries and batch files.
pub fn with_files(bytes: &[u8]) {
    let (input, folder) = (Input::new(bytes), scratch("project"));
    input.write(&folder);
    load(&folder.join("range.yaml"), input.text("range.yaml"));
    _ = Batch::load(&folder.join("batch.yaml")).map_err(|error| error.to_string());
}

pub fn settings(bytes: &[u8]) {
    let folder = scratch("project");
    Input::new(bytes).write(&folder);
    // A contract that has one of its own variables misspelt is refused, and the settings could bring one.
    let names_a_variable =
        ["{random.", "{run."].iter().any(|start| String::from_utf8_lossy(bytes).contains(start));
    for name in [".mcp.json", ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"] {
        if let Ok(production) = Production::read(&folder.join(name)) {
            let twin = production.contract(&folder, &[]);
            assert!(
                names_a_variable || amend::sections(&twin).is_some(),
                "a twin's contract is not YAML:\n{twin}"
            );
        }
    }
    _ = assurance::inventory::of_agent_settings(&folder, &folder);
    let token_url = Url::parse("https://login.test/token").unwrap();
    let oauth = OAuth {
        token_url,
        client_id: None,
        scopes: Vec::new(),
        flow: contract::Flow::Refresh { at: "token.json".into() },
    };
    if let Ok(grant) = gateway::Grant::read("TOKEN", &oauth, &folder.join("token.json")) {
        gateway::Vault::new(vec![("placeholder".to_owned(), gateway::Held::Grant(grant.into()))])
            .token_file(0);
    }
}

/// What is written out of a URL reads back as the same one, and gets the same decision.
pub fn url(bytes: &[u8]) {
    static POLICY: LazyLock<Policy> = LazyLock::new(|| {
        Policy::compile(&contract::parse("url", include_str!("url.yaml"), Path::new("/")).unwrap())
    });
    let Ok(url) = Url::parse(&String::from_utf8_lossy(bytes)) else { return };
    let again = Url::parse(&url.to_string()).unwrap();
    assert_eq!(again.to_string(), url.to_string());
    let [first, second] = [url, again].map(|url| {
        POLICY.decide(AGENT, &Action::Request(&Request::plain("GET", url)), Spent::default()).reason()
    });
    assert_eq!(first, second);
}
