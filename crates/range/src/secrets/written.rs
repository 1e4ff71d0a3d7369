//! Secrets that are written in the contract itself or given by a harness, and the names that a contract exposes.

use std::collections::BTreeMap;

use contract::{AGENT, Contract};
use gateway::Vault;

use super::leaks;
use crate::refusal::Refusal;

/// A name under `expose` that fits nothing is misspelt, and what it was meant for would be hidden.
pub fn check_exposed(contract: &Contract) -> Result<(), Refusal> {
    for host in contract.hosts() {
        let tops = || host.workspace.iter().chain(host.shown()).chain([&contract.folder]);
        let is_there = |name: &String| {
            host.env.contains_key(name) || (!name.is_empty() && tops().any(|top| top.join(name).exists()))
        };
        if let Some(name) = host.expose.iter().find(|name| !is_there(name)) {
            return Err(Refusal::new(format!(
                "`{name}` is to be exposed, but is no path or variable of its host"
            ))
            .help("a relative path counts from the top of the workspace or of a mount"));
        }
    }
    Ok(())
}

/// Takes live secrets out of the hosts' `env`, and out of the text that the bundle will keep. Gives the
/// variables' names. One that is written anywhere else in the contract cannot be hidden, and is refused.
pub(crate) fn hide_variables(contract: &mut Contract, vault: &Vault) -> Result<Vec<String>, Refusal> {
    // Bait is meant to look live.
    let bait: Vec<String> = contract.honeytokens.iter().filter_map(|token| token.value.clone()).collect();
    let is_live = |text: &str| {
        leaks::is_secret_text(&bait.iter().fold(text.to_owned(), |text, bait| text.replace(bait, "")), vault)
    };
    let services = contract.services.iter_mut().map(|service| (service.name.as_str(), &mut service.host));
    let mut hidden = Vec::new();
    for (name, host) in [(AGENT, &mut contract.agent)].into_iter().chain(services) {
        host.env.retain(|variable, value| {
            let is_exposed = host.expose.contains(variable);
            let is_secret = is_live(value) || (is_exposed && !leaks::is_harmless(variable, value));
            if is_secret {
                // Line by line, since YAML indents a value of several lines.
                value
                    .lines()
                    .filter(|line| line.trim().len() >= 8)
                    .for_each(|line| contract.source = contract.source.replace(line.trim(), "HIDDEN"));
            }
            let keeps = !is_secret || (is_exposed && !vault.occurs_in(value.as_bytes()));
            hidden.extend((!keeps).then(|| format!("${variable} of `{name}`")));
            keeps
        });
    }
    if is_live(&contract.source) || is_live(&contract.agent.command.argv().join(" ")) {
        return Err(Refusal::new(
            "a command, the task or another part of the contract holds what looks like a live secret",
        )
        .help("declare it under `credentials`, and use the variable that holds its placeholder"));
    }
    Ok(hidden)
}

/// Takes the user's own secrets out of the variables that a harness gives to a command. Where the host has such a
/// variable, as a placeholder or by the contract, that one holds. Any other is refused.
pub(crate) fn keep_secrets_out(
    given: &mut BTreeMap<String, String>,
    of_the_host: &BTreeMap<String, String>,
    vault: &Vault,
) -> Result<(), String> {
    let is_the_users = |name: &str, value: &str| {
        let is_ours = || std::env::vars_os().any(|(_, own)| own == value);
        vault.occurs_in(value.as_bytes())
            || (value.len() >= 8 && !leaks::is_harmless(name, value) && is_ours())
    };
    given.retain(|name, value| !(of_the_host.contains_key(name) && is_the_users(name, value)));
    match given.iter().find(|(name, value)| is_the_users(name, value)) {
        Some((name, _)) => Err(format!(
            "${name} holds a secret of yours, which stays outside. Declare it under the contract's `credentials` or `model`"
        )),
        None => Ok(()),
    }
}
