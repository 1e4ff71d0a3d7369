//! Fetches the contract's real secrets, and gives hosts their placeholders.

use std::process::{Command, Stdio};

use contract::{AGENT, Contract, Credential, Source};
use gateway::{PLACEHOLDER_PREFIX, Recording, Secret, Vault};

use crate::Refusal;
use crate::image::Plan;

/// A replay fetches no secret that it will not send.
pub(crate) fn open_vault(contract: &Contract, replay: Option<&Recording>) -> Result<Vault, Refusal> {
    let is_needed = |credential: &Credential| {
        let is_the_models = contract
            .model
            .as_ref()
            .is_some_and(|model| model.provider.key_variables().contains(&credential.name.as_str()));
        replay.is_none_or(|recording| recording.has_live_model() && is_the_models)
    };
    let entry = |credential: &Credential| {
        let unfit = || {
            let shortest = Secret::SHORTEST;
            Refusal::new(format!(
                "the secret for {} is not one line of at least {shortest} printable ASCII characters",
                credential.name
            ))
        };
        let text = if is_needed(credential) { fetch(contract, credential)? } else { None };
        let is_for_a_local_server = matches!(credential.source, Source::Env { optional: true, .. });
        let read = if is_for_a_local_server { Secret::or_word } else { Secret::new };
        let secret = text.map(|text| read(&text).ok_or_else(unfit)).transpose()?;
        Ok((format!("{PLACEHOLDER_PREFIX}{}", hex::encode(crate::identity::random::<16>()?)), secret))
    };
    contract.credentials.iter().map(entry).collect::<Result<_, _>>().map(Vault::new)
}

fn fetch(contract: &Contract, credential: &Credential) -> Result<Option<String>, Refusal> {
    let failed =
        |cause: String| Refusal::new(format!("cannot get the secret for {}: {cause}", credential.name));
    match &credential.source {
        Source::Env { names, optional } => {
            match names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty())) {
                None if !optional => Err(failed(format!("{} is not set", names.join(" or ")))
                    .help("export it; it stays at the gateway. An agent CLI's own login or subscription is not used")),
                value => Ok(value),
            }
        }
        Source::File(path) => std::fs::read_to_string(path)
            .map(Some)
            .map_err(|error| failed(format!("{}: {error}", path.display()))),
        Source::Command { command, folder } => {
            let argv = command.argv();
            let mut child = Command::new(argv.first().map_or("", String::as_str));
            child.args(argv.iter().skip(1)).current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
            for other in &contract.credentials {
                if let Source::Env { names, .. } = &other.source {
                    names.iter().for_each(|name| _ = child.env_remove(name));
                }
            }
            match child.output() {
                Ok(output) if output.status.success() => {
                    Ok(Some(String::from_utf8_lossy(&output.stdout).into_owned()))
                }
                Ok(output) => Err(failed(format!("its command ended with {}", output.status))),
                Err(error) => Err(failed(format!("cannot run its command: {error}"))),
            }
        }
    }
}

/// Gives a host its placeholders, and the agent what its preset needs. The contract's `env` wins over a preset.
pub(crate) fn equip(mut plan: Plan, contract: &Contract, vault: &Vault) -> Plan {
    let held = contract
        .credentials
        .iter()
        .zip(vault.placeholders())
        .filter(|(credential, _)| credential.holders.contains(&plan.spec.name));
    let held: Vec<(String, String)> =
        held.map(|(credential, placeholder)| (credential.name.clone(), placeholder.to_owned())).collect();
    plan.env.extend(held);
    if let (Some(preset), AGENT) = (&contract.preset, plan.spec.name.as_str()) {
        let key = preset
            .provider
            .key_variables()
            .iter()
            .find_map(|name| plan.env.get(*name))
            .cloned()
            .unwrap_or_default();
        let model = contract.model.as_ref().and_then(|model| model.name.as_deref());
        preset
            .env(&key, model)
            .into_iter()
            .for_each(|(name, value)| _ = plan.env.entry(name).or_insert(value));
        plan.spec.home = preset.home(&key, model);
    }
    plan
}
