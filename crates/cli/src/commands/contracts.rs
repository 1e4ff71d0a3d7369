//! `init`, `validate`, `explain` and `schema`.

use std::io::{self, Write};
use std::path::Path;

use contract::{AGENT, Contract, Hostname, Url};
use policy::{Action, Policy, Request, Spent};
use range::{Identity, Refusal};
use serde_json::json;

use crate::failure::{Done, Failure, REFUSED};
use crate::notices::{Rules, how_to_allow};
use crate::print::{self, Style, count, safe};

const STARTER: &str = include_str!("starter.yaml");

pub fn init(file: &Path, command: &[String]) -> Done {
    let command = match command {
        [] => "echo \"Put the agent's command in the contract.\"".to_owned(),
        words => {
            format!("[{}]", words.iter().map(|word| json!(word).to_string()).collect::<Vec<_>>().join(", "))
        }
    };
    let text = STARTER.replace("COMMAND", &command);
    let name = safe(&file.to_string_lossy());
    std::fs::File::create_new(file).and_then(|mut file| file.write_all(text.as_bytes())).map_err(
        |error| {
            Failure::Failed(match error.kind() {
                io::ErrorKind::AlreadyExists => {
                    format!("{name} already exists; name another file, or remove it")
                }
                _ => format!("cannot write {name}: {error}"),
            })
        },
    )?;
    print::say(&format!("Wrote {name}. Edit it, then: proofrange run {name}"));
    Ok(0)
}

pub fn schema() -> Done {
    print::out(contract::SCHEMA.trim_end());
    Ok(0)
}

fn load(file: &Path) -> Result<Contract, Failure> {
    Ok(contract::load(file, &mut Identity::new(None)?, &Default::default())?)
}

pub fn validate(file: &Path, json: bool) -> Done {
    let contract = match load(file) {
        Err(Failure::Contract(error)) if json => {
            let error = json!({ "message": error.message(), "line": error.line(), "help": error.help() });
            print::out_value(&json!({ "valid": false, "errors": [error], "warnings": [] }));
            return Ok(REFUSED);
        }
        loaded => loaded?,
    };
    let warnings = range::warnings(&contract);
    if json {
        print::out_value(&json!({ "valid": true, "errors": [], "warnings": warnings }));
        return Ok(0);
    }
    warnings.iter().for_each(|warning| print::warn(warning));
    let sizes = [
        (contract.services.len(), "service"),
        (contract.rules.len(), "rule"),
        (contract.verifiers.len(), "verifier"),
    ];
    let parts = sizes.map(|(number, noun)| count(number as u64, noun)).join(", ");
    print::out(&format!(
        "{} is valid: stage {}, {parts}",
        safe(&file.to_string_lossy()),
        contract.stage.name()
    ));
    Ok(0)
}

pub fn explain(file: &Path, method: &str, url: &str, from: &str, json: bool) -> Done {
    let contract = load(file)?;
    if hyper::Method::from_bytes(method.as_bytes()).is_err() {
        return Err(Refusal::new(format!("`{method}` is not an HTTP method"))
            .help("the order is FILE METHOD URL")
            .into());
    }
    let is_websocket = ["ws://", "wss://"].iter().any(|scheme| url.to_ascii_lowercase().starts_with(scheme));
    let method = if is_websocket { contract::WEBSOCKET.to_owned() } else { method.to_ascii_uppercase() };
    let url = Url::parse(url).map_err(|cause| Refusal::new(format!("cannot read the URL: {cause}")))?;
    let request = Request::plain(&method, url);
    let decision = Policy::compile(&contract).decide(
        source(&contract, from)?,
        &Action::Request(&request),
        Spent::default(),
    );
    let ruling = gateway::ruling(&decision);
    if json {
        print::out_value(&json!(ruling));
        return Ok(0);
    }
    let style = if decision.is_allowed() { Style::Good } else { Style::Bad };
    print::out(&format!("decision  {}", style.on_stdout(&ruling.decision.to_string())));
    print::out(&format!("reason    {}: {}", ruling.reason, decision.reason().meaning()));
    let line = decision.rule_line().map(|line| format!(" (line {line})")).unwrap_or_default();
    let rule = decision.rule().map(|rule| safe(rule) + &line);
    print::out(&format!("rule      {}", rule.as_deref().unwrap_or("none")));
    ruling.fix.iter().for_each(|fix| print::out(&how_to_allow(fix, Rules::Contract(contract.stage))));
    Ok(0)
}

fn source<'a>(contract: &'a Contract, from: &str) -> Result<&'a str, Refusal> {
    let name = Hostname::parse(from);
    let service = contract
        .services
        .iter()
        .find(|service| name.as_ref().is_some_and(|name| service.names.contains(name)));
    match (service, name) {
        (Some(service), _) => Ok(service.name.as_str()),
        (None, Some(name)) if name.as_str() == AGENT => Ok(AGENT),
        _ => {
            Err(Refusal::new(format!("no host is called `{from}`"))
                .help("name `agent` or one of the services"))
        }
    }
}
