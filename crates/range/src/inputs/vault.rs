//! Fetches the contract's real secrets.

use std::path::Path;
use std::process::{Command, Stdio};

use contract::{Contract, Credential, Destination, Flow, Model, OAuth, Source};
use gateway::{Grant, Held, PLACEHOLDER_PREFIX, Recording, Secret, SshKeys, Vault};

use crate::inherited::place_with_another_server;
use crate::refusal::Refusal;

/// Refuses a contract that would call a model's maker, if the user's own clients call another server.
pub fn check_model_server(contract: &Contract) -> Result<(), Refusal> {
    let refuse = |place: String, help: String| {
        let message =
            format!("{place} names another server for the model, and this run would call its maker");
        Err(Refusal::new(message).help(help))
    };
    if let Some((name, _)) = contract.own_model_server() {
        return refuse(format!("${name}"), format!("give that server as `model.url`, or unset {name}"));
    }
    // Such a server often has a key of its own, so the maker's is not sent there unasked.
    let Some((name, place)) = contract.unset_server_variable().zip(place_with_another_server(contract))
    else {
        return Ok(());
    };
    refuse(
        place,
        format!(
            "set {name} to the server that you mean, give it as `model.url`, or name a cloud as the provider"
        ),
    )
}

/// A replay, a check or a twin fetches no secret that it will not send.
pub(crate) fn open_vault(
    contract: &Contract,
    replay: Option<&Recording>,
    is_a_check: bool,
) -> Result<Vault, Refusal> {
    if !is_a_check && replay.is_none_or(Recording::has_live_model) {
        check_model_server(contract)?;
    }
    let is_scripted = contract.model.as_ref().is_some_and(Model::is_scripted);
    let entry = |credential: &Credential| {
        // A token file is read all the same, since a host needs one of its shape.
        let is_needed = credential.oauth.as_ref().and_then(OAuth::copy_at).is_some()
            || (!is_a_check
                && (contract.twin_run.is_none() || credential.is_the_models)
                && replay.is_none_or(|recording| recording.has_live_model() && credential.is_the_models));
        // One that is not sent is still searched for, if it is at hand.
        let is_idle = is_idle(contract, credential);
        let held = match &credential.source {
            _ if !is_needed => Held::Nothing,
            Source::Aws { .. } if credential.is_implied && is_scripted => Held::Nothing,
            Source::Command { .. } | Source::Aws { .. } | Source::Ssh { .. } if is_idle => Held::Nothing,
            Source::Env { .. } if is_idle => fetch(contract, credential).unwrap_or(Held::Nothing),
            _ => fetch(contract, credential)?,
        };
        let start = start_of(contract, credential, &held);
        let held = match &credential.oauth {
            Some(oauth @ OAuth { flow: Flow::Client, .. }) => held.as_a_clients(&credential.name, oauth),
            Some(oauth) if matches!(held, Held::Nothing) => Held::empty_login(&credential.name, oauth),
            _ => held,
        };
        Ok((format!("{start}{PLACEHOLDER_PREFIX}{}", hex::encode(crate::identity::random::<16>()?)), held))
    };
    contract.credentials.iter().map(entry).collect::<Result<_, _>>().map(Vault::new)
}

/// How a placeholder starts. An agent CLI takes any key, and may go by a key's kind in ways that a preset does not know.
fn start_of<'a>(contract: &Contract, credential: &'a Credential, held: &Held) -> &'a str {
    let of_its_host = || {
        credential.scope.iter().find_map(|rule| match &rule.to {
            Destination::Name(name) => gateway::usual_start_at(name.as_str()),
            Destination::Service(names) => {
                names.iter().find_map(|name| gateway::usual_start_at(name.as_str()))
            }
            _ => None,
        })
    };
    let is_a_clis = credential.is_the_models && contract.preset.is_some();
    credential
        .prefix
        .as_deref()
        .or(held.start().or_else(of_its_host).filter(|_| !is_a_clis))
        .unwrap_or_default()
}

/// The secrets that can be had now, to be searched for. One that cannot does not stand in the others' way.
pub(crate) fn at_hand(contract: &Contract) -> Vault {
    let held = |credential: &Credential| match credential.source {
        Source::Command { .. } | Source::Aws { .. } | Source::Ssh { .. } if is_idle(contract, credential) => {
            Held::Nothing
        }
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
        Source::Env { names, optional } => match contract::first_set(names) {
            None if *optional => Ok(Held::Nothing),
            None => Err(failed(format!("{} is not set", names.join(" or ")))),
            Some(text) if *optional => hold(Secret::or_word(&text)),
            Some(text) => hold(Secret::new(&text)),
        },
        Source::File(file)
            if let Some(oauth) = &credential.oauth
                && oauth.copy_at().is_some() =>
        {
            Grant::read(&credential.name, oauth, file)
                .map(|grant| Held::Grant(grant.into()))
                .map_err(|error| failed(format!("{}: {error}", file.display())))
        }
        Source::Aws { profile } => {
            crate::secrets::aws::keys(profile.as_deref()).map(Held::Aws).map_err(failed)
        }
        Source::Ssh { file, known_hosts } => {
            let [file, known_hosts] = [file, known_hosts].map(|path| path.as_deref().map(Path::new));
            SshKeys::read(file, known_hosts).map(Held::Ssh).map_err(failed)
        }
        Source::File(path) => std::fs::read_to_string(path)
            .map_err(|error| failed(format!("{}: {error}", path.display())))
            .and_then(|text| hold(Secret::new(&text))),
        Source::Command { command, folder } => {
            let argv = command.argv();
            let mut child = Command::new(argv.first().map_or("", String::as_str));
            child.args(argv.iter().skip(1)).current_dir(folder).stdin(Stdio::null()).stderr(Stdio::inherit());
            for name in crate::run::hooks::secret_variables(contract).iter() {
                _ = child.env_remove(name);
            }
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
