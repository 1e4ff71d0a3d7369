//! The boundary as the contract declares it, for the evidence: a receipt reads nothing else.

use std::collections::BTreeMap;

use contract::{Contract, Model, Overrides, Server};
use evidence::Declared;
use serde_json::{Map, Value, json};

pub(crate) fn of(contract: &Contract) -> Declared {
    let mut simulated = Map::new();
    for service in &contract.services {
        simulated.extend(
            service
                .names
                .iter()
                .map(|name| (name.to_string(), format!("the service {}", service.name).into())),
        );
    }
    for rule in contract.destinations().filter(|_| contract.stage == contract::Stage::Shadow) {
        if let (contract::Destination::Name(name), Some(contract::Reply::Service(service))) =
            (&rule.to, &rule.terms.reply)
        {
            simulated
                .insert(name.to_string(), format!("the service {service}{}", Declared::FOR_PROPOSALS).into());
        }
    }
    if let Some(model) = contract.model.as_ref().filter(|model| model.is_scripted()) {
        simulated.extend(model.hosts.iter().map(|host| (host.clone(), Declared::A_SCRIPT.into())));
    }
    let destination = |rule: &contract::Rule| {
        let effects: Vec<&str> = rule.terms.effects.iter().map(|effect| effect.name()).collect();
        let upstream = match &rule.to {
            _ if let Some(server) = contract.server_of(rule) => Some(server.url.to_string()),
            contract::Destination::Name(name) => {
                contract.upstreams.get(name).map(|upstream| upstream.url.to_string())
            }
            _ => None,
        };
        json!({ "rule": rule.label, "methods": rule.methods, "purpose": rule.why, "effects": effects, "upstream": upstream })
    };
    let credential = |own: &contract::Credential| {
        let expires = own.expires.map(contract::show_duration);
        json!({ "name": own.name, "scope": own.scope_text, "issuer": own.issuer, "expires": expires, "revoked_by": own.revoked_by })
    };
    Declared {
        boundary: match json!(contract.boundary) {
            Value::Object(fields) => fields,
            _ => Map::new(),
        },
        simulated,
        upstreams: upstreams(contract),
        unrecorded: contract
            .agent
            .volumes
            .iter()
            .filter(|(_, path)| !contract.recorded.contains(path))
            .map(|(_, path)| path.display().to_string())
            .collect(),
        destinations: contract.destinations().map(destination).collect(),
        credentials: contract.credentials.iter().map(credential).collect(),
        lacks: lacks(contract),
        chores: contract.cleanup.len() + contract.residue.len(),
    }
}

fn upstreams(contract: &Contract) -> BTreeMap<String, String> {
    let mut all = BTreeMap::new();
    for (name, upstream) in &contract.upstreams {
        all.insert(name.to_string(), upstream.url.authority());
    }
    for server in contract.tools.iter().filter(|server| server.is_outside) {
        let mapped = all.get(&server.url.host.to_string()).cloned();
        all.insert(server.name.to_string(), mapped.unwrap_or_else(|| server.url.authority()));
    }
    if let Some(Model { hosts, server: Server::At(url), .. }) = &contract.model {
        all.extend(hosts.iter().map(|host| (host.clone(), url.authority())));
    }
    all
}

/// The next stage can have entries of its own, so once this one is complete, that one is read too.
fn lacks(contract: &Contract) -> Vec<String> {
    let own = contract.lacks();
    let Some(next) = contract.stage.next().filter(|_| own.is_empty()) else { return own };
    let overrides =
        Overrides { stage: Some(next), variant: contract.variant.clone(), ..Overrides::default() };
    match contract::parse_with("the contract", &contract.source, &contract.folder, &overrides) {
        Ok(later) => later.lacks(),
        Err(error) => {
            vec![format!("a contract that loads in the stage `{}`: {}", next.name(), error.message())]
        }
    }
}
