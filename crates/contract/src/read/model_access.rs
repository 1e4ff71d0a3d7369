//! What follows from `model`: its rules, its credential, and the denials that its clients are expected to meet.

use std::path::{Path, PathBuf};

use super::oauth;
use super::scope::Scope;
use crate::syntax::{Parsed, Problem};
use crate::types::{
    AGENT, Contract, Credential, Effect, Flow, GOOGLES_CREDENTIAL, Login, Model, OAuth, Preset, Provider,
    Rule, Server, Source, first_set,
};

/// Where in the home folder `gcloud` keeps the login that Google's clients take by default.
const GOOGLES_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

/// A credential's name, and where its secret is.
type Key = (String, Source, Option<OAuth>);

/// Adds the rules that the model and the preset imply, and the model's key unless the contract supplies it.
pub(super) fn add_implied(contract: &mut Contract, scope: &Scope<'_>) -> Parsed<()> {
    let Some(model) = &contract.model else { return Ok(()) };
    if let Some(preset) = &mut contract.preset {
        preset.settle(model.provider, model.also.is_empty());
    }
    let preset = contract.preset.as_ref();
    let login = preset.and_then(|preset| preset.login.as_ref()).filter(|_| model.login);
    let hosts = login.map_or(model.hosts.as_slice(), |login| std::slice::from_ref(&login.host));
    let mut reach = Vec::new();
    for host in hosts {
        let rule = scope.implied(&format!("https://{host}"), "model")?;
        if !rule.to.is_outside() {
            return Err(Problem::new(format!("a service has the name `{host}`, which is the model's"))
                .help("remove `model`, or that name"));
        }
        reach.push(rule);
    }
    let with = |effect, section, to: &str| Ok(Rule { effect, ..scope.implied(to, section)? });
    for to in login.iter().flat_map(|login| &login.reads) {
        reach.push(with(Effect::Allow { read: true }, "model", &format!("https://{to}"))?);
    }
    for to in contract.preset.iter().flat_map(|preset| preset.expected(model.login)) {
        let to = to.replace("{region}", model.region.as_deref().unwrap_or_default());
        contract.rules.push(with(Effect::Deny { expected: true }, "preset", &to)?);
    }
    for to in model.provider.telemetry() {
        contract.rules.push(with(Effect::Deny { expected: true }, "model", to)?);
    }
    contract.rules.extend(reach.clone());

    let (name, source, oauth) = preset.zip(login).map_or_else(|| usual_key(model), login_key)?;
    let is_a_clouds = !Provider::MAKERS.contains(&model.provider);
    let is_for_it = |own: &Credential| {
        own.scope.iter().any(|rule| reach.first().is_some_and(|model| rule.to.contains(&model.to)))
    };
    let is_it = |own: &&mut Credential| own.name == name || (is_a_clouds && is_for_it(own));
    if let Some(own) = contract.credentials.iter_mut().find(is_it) {
        own.is_the_models = true;
        return Ok(());
    }
    let scope_text = hosts.join(", ");
    if let Some(other) = contract.credentials.iter().find(|own| is_found_in_its_place(own, model, &source)) {
        return Err(Problem::new(format!(
            "the model's client would use {}, which is not for it",
            other.name
        ))
        .help(format!("add {scope_text} to that credential's `for`")));
    }
    contract.credentials.push(Credential {
        name,
        source,
        oauth,
        holders: vec![AGENT.to_owned()],
        scope: reach,
        scope_text,
        expires: None,
        is_the_models: true,
        is_implied: true,
        asks: false,
        read_only: None,
        issuer: None,
        revoked_by: None,
        revoke: None,
        places: Default::default(),
        prefix: None,
    });
    Ok(())
}

/// A cloud's clients look for their account in one place, so a host can have only one there.
fn is_found_in_its_place(other: &Credential, model: &Model, source: &Source) -> bool {
    let is_alike = match (&other.source, &other.oauth) {
        (Source::Aws { .. }, _) => matches!(source, Source::Aws { .. }),
        (_, Some(OAuth { flow: Flow::ServiceAccount { .. }, .. })) => model.provider == Provider::Vertex,
        _ => false,
    };
    is_alike && other.holders.iter().any(|holder| holder == AGENT)
}

fn usual_key(model: &Model) -> Parsed<Key> {
    let mut names = Vec::from_iter(model.provider.key_variables().iter().map(|name| (*name).to_owned()));
    let name = names.first().cloned().unwrap_or_default();
    if model.is_scripted() {
        names.clear();
    }
    Ok(match model.provider {
        Provider::Vertex => return googles_key(model),
        Provider::Bedrock if first_set(&names).is_none() => {
            ("PROOFRANGE_AWS".to_owned(), Source::Aws { profile: None }, None)
        }
        _ => (name, Source::Env { names, optional: !matches!(model.server, Server::Provider) }, None),
    })
}

/// Google's default credentials are a service account's key, or a person's login.
fn googles_key(model: &Model) -> Parsed<Key> {
    let usual = || std::env::home_dir().unwrap_or_default().join(GOOGLES_LOGIN);
    let file = first_set(&["GOOGLE_APPLICATION_CREDENTIALS"]).map_or_else(usual, PathBuf::from);
    let is_a_key =
        |file: &Path| std::fs::read_to_string(file).is_ok_and(|text| text.contains("\"private_key\""));
    // At the usual place, a client would run `gcloud` to ask it for the project.
    let at = ".oauth/google.json".into();
    let (source, flow) = match file.canonicalize().unwrap_or(file) {
        _ if model.is_scripted() => (Source::Env { names: Vec::new(), optional: true }, Flow::Refresh { at }),
        file if is_a_key(&file) => (Source::File(file), Flow::ServiceAccount { at, subject: None }),
        file => (Source::File(file), Flow::Refresh { at }),
    };
    let token_url = oauth::token_url(oauth::GOOGLES_TOKEN_URL)?;
    let oauth = OAuth { token_url, client_id: None, scopes: Vec::new(), flow };
    Ok((GOOGLES_CREDENTIAL.to_owned(), source, Some(oauth)))
}

fn login_key((preset, login): (&Preset, &Login)) -> Parsed<Key> {
    let file = preset.own_file(login);
    if let Some(name) = login.variable.as_ref().filter(|name| first_set(&[name]).is_some() || !file.is_file())
    {
        return Ok((name.clone(), Source::Env { names: vec![name.clone()], optional: false }, None));
    }
    let oauth = OAuth {
        token_url: oauth::token_url(&login.token_url)?,
        client_id: None,
        scopes: Vec::new(),
        flow: Flow::Refresh { at: preset.place_in_home(login) },
    };
    Ok(("PROOFRANGE_LOGIN".to_owned(), Source::File(file.canonicalize().unwrap_or(file)), Some(oauth)))
}
