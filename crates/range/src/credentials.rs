//! Fetches the contract's real secrets, and gives hosts their placeholders.

use std::path::Path;
use std::process::{Command, Stdio};

use contract::{AGENT, Contract, Credential, Source};
use gateway::{Grant, Held, PLACEHOLDER_PREFIX, Recording, Secret, Vault};
use sandbox::Treatment;

use crate::image::Plan;
use crate::{Refusal, Run};

/// A replay, a check or a twin fetches no secret that it will not send.
pub(crate) fn open_vault(
    contract: &Contract,
    replay: Option<&Recording>,
    is_a_check: bool,
) -> Result<Vault, Refusal> {
    let entry = |credential: &Credential| {
        // A token file is read all the same, since a host needs one of its shape.
        let is_needed = credential.oauth().is_some()
            || (!is_a_check
                && (contract.twin_run.is_none() || credential.is_the_models)
                && replay.is_none_or(|recording| recording.has_live_model() && credential.is_the_models));
        // One that is not sent is still searched for, if it is at hand.
        let is_idle = is_idle(contract, credential);
        let held = match &credential.source {
            _ if !is_needed => Held::Nothing,
            Source::Command { .. } if is_idle => Held::Nothing,
            Source::Env { .. } if is_idle => fetch(contract, credential).unwrap_or(Held::Nothing),
            _ => fetch(contract, credential)?,
        };
        Ok((format!("{PLACEHOLDER_PREFIX}{}", hex::encode(crate::identity::random::<16>()?)), held))
    };
    contract.credentials.iter().map(entry).collect::<Result<_, _>>().map(Vault::new)
}

/// The secrets that can be had now, to be searched for. One that cannot does not stand in the others' way.
pub(crate) fn at_hand(contract: &Contract) -> Vault {
    let held = |credential: &Credential| match credential.source {
        Source::Command { .. } if is_idle(contract, credential) => Held::Nothing,
        _ => fetch(contract, credential).unwrap_or(Held::Nothing),
    };
    Vault::new(contract.credentials.iter().map(|one| (String::new(), held(one))).collect())
}

/// A closed run sends no secret but the model's.
fn is_idle(contract: &Contract, credential: &Credential) -> bool {
    !contract.stage.is_live() && !credential.is_the_models
}

fn fetch(contract: &Contract, credential: &Credential) -> Result<Held, Refusal> {
    let failed = |cause: String| {
        let refusal = Refusal::new(format!("cannot get the secret for {}: {cause}", credential.name));
        match credential.is_the_models && contract.preset.is_some() {
            true => {
                refusal.help("export an API key, or log in with the agent CLI; either stays at the gateway")
            }
            false => refusal,
        }
    };
    let hold = |secret: Option<Secret>| {
        let unfit = format!("it is not one line of at least {} printable ASCII characters", Secret::SHORTEST);
        secret.map(Held::Secret).ok_or_else(|| failed(unfit))
    };
    match &credential.source {
        Source::Env { names, optional } => {
            match names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty())) {
                None if *optional => Ok(Held::Nothing),
                None => Err(failed(format!("{} is not set", names.join(" or ")))),
                Some(text) if *optional => hold(Secret::or_word(&text)),
                Some(text) => hold(Secret::new(&text)),
            }
        }
        Source::OAuth(oauth) => Grant::read(&credential.name, oauth)
            .map(|grant| Held::Grant(grant.into()))
            .map_err(|error| failed(format!("{}: {error}", oauth.file.display()))),
        Source::File(path) => std::fs::read_to_string(path)
            .map_err(|error| failed(format!("{}: {error}", path.display())))
            .and_then(|text| hold(Secret::new(&text))),
        Source::Command { command, folder } => {
            let argv = command.argv();
            let mut child = Command::new(argv.first().map_or("", String::as_str));
            child.args(argv.iter().skip(1)).current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
            crate::errands::secret_variables(contract).iter().for_each(|name| _ = child.env_remove(name));
            match child.output() {
                Ok(output) if output.status.success() => {
                    hold(Secret::new(&String::from_utf8_lossy(&output.stdout)))
                }
                Ok(output) => Err(failed(format!("its command ended with {}", output.status))),
                Err(error) => Err(failed(format!("cannot run its command: {error}"))),
            }
        }
    }
}

/// Gives a host its placeholders, and the agent what its preset needs. The contract's `env` wins over a preset.
pub(crate) fn equip(mut plan: Plan, contract: &Contract, vault: &Vault) -> Plan {
    let mut key = "";
    for (at, (credential, placeholder)) in contract.credentials.iter().zip(vault.placeholders()).enumerate() {
        if credential.holders.contains(&plan.spec.name) {
            plan.env.insert(credential.name.clone(), placeholder.to_owned());
            let place = credential.oauth().map(|oauth| oauth.at.to_string_lossy().into_owned());
            plan.spec.home.extend(place.zip(vault.token_file(at)));
            key = if credential.is_the_models { placeholder } else { key };
        }
    }
    let name =
        contract.model.as_ref().and_then(|model| model.name.clone()).filter(|_| plan.spec.name == AGENT);
    plan.env.extend(name.map(|name| ("PROOFRANGE_MODEL".to_owned(), name)));
    if let (Some(preset), Some(model), AGENT) = (&contract.preset, &contract.model, plan.spec.name.as_str()) {
        for (name, value) in preset.env(model.login, key, model.name.as_deref()) {
            plan.env.entry(name).or_insert(value);
        }
        plan.spec.home.extend(preset.home(model.login, key, model.name.as_deref()));
    }
    plan
}

/// A token file in a holder's workspace stays where its client looks for it, with placeholders in it.
pub(crate) fn token_copy(run: &Run<'_>, host: &str, path: &Path) -> Option<Treatment> {
    let is_it = |credential: &Credential| {
        credential.oauth().is_some_and(|oauth| oauth.file == path)
            && credential.holders.iter().any(|own| own == host)
    };
    let copy = run.vault.token_file(run.contract.credentials.iter().position(is_it)?)?;
    Some(Treatment::Replace(
        copy.into_bytes(),
        "it holds tokens, so the host gets a copy with placeholders".to_owned(),
    ))
}

/// Makes a password for each service with `gives`, and hands those variables to the hosts that may reach it.
/// `plans` are the agent's, then each service's. A host's own `env`, and an earlier service, come first.
pub(crate) fn hand_round(plans: &mut [&mut Plan], contract: &Contract) -> std::io::Result<()> {
    let mut policy = None;
    let all = contract.services.iter().zip(contract.stations.iter().skip(1));
    for (service, station) in all.filter(|(service, _)| !service.gives.is_empty()) {
        let policy = policy.get_or_insert_with(|| policy::Policy::compile(contract));
        let password: String = evidence::digest(&crate::identity::random::<32>()?).chars().take(24).collect();
        for plan in plans.iter_mut() {
            let lookup = policy::Action::Lookup(&service.name);
            if plan.spec.name == service.name.as_str() {
                plan.env.insert(crate::image::PASSWORD.to_owned(), password.clone());
                plan.env.insert("PROOFRANGE_NAME".to_owned(), service.public_name().to_string());
            } else if policy.decide(&plan.spec.name, &lookup, Default::default()).is_allowed() {
                if let Some(mirror) = &station.mirror {
                    crate::clients::point_at_mirror(
                        &mut plan.spec.view,
                        mirror.client,
                        service.public_name().as_str(),
                        &password,
                    );
                }
                for (name, text) in
                    service.gives.iter().filter(|(name, _)| !plan.env.contains_key(*name)).collect::<Vec<_>>()
                {
                    plan.env.insert(
                        name.clone(),
                        text.replace("${name}", service.public_name().as_str())
                            .replace("${password}", &password),
                    );
                    plan.given.push(name.clone());
                }
            }
        }
    }
    Ok(())
}
