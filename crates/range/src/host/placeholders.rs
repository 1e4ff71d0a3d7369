//! Gives hosts their placeholders, and the passwords of the services that they may reach.

use std::path::Path;

use contract::{
    AGENT, AWS_REGION_VARIABLES, AWS_VARIABLES, AwsProfile, Contract, Credential, Filling, Flow,
    GOOGLES_CREDENTIAL, Model, OAuth, Source,
};
use gateway::Vault;
use sandbox::Treatment;

use super::plan::Plan;
use crate::run::context::Run;

/// Gives a host its placeholders, and the agent what its preset needs. The contract's `env` wins over a preset.
pub(crate) fn equip(mut plan: Plan, contract: &Contract, vault: &Vault) -> Plan {
    for (name, value) in contract.model.iter().filter(|_| plan.spec.name == AGENT).flat_map(Model::variables)
    {
        plan.env.entry(name.to_owned()).or_insert(value);
    }
    let mut key = "";
    for (at, (credential, placeholder)) in contract.credentials.iter().zip(vault.placeholders()).enumerate() {
        if credential.holders.contains(&plan.spec.name) {
            plan.env.insert(credential.name.clone(), placeholder.to_owned());
            if let Source::Aws { profile } = &credential.source {
                give_aws_variables(&mut plan, placeholder, profile.as_deref());
            }
            let place = credential.oauth.as_ref().and_then(OAuth::copy_at);
            plan.spec
                .home
                .extend(place.map(|at| at.to_string_lossy().into_owned()).zip(vault.token_file(at)));
            let is_an_account =
                matches!(credential.oauth, Some(OAuth { flow: Flow::ServiceAccount { .. }, .. }));
            if let Some(at) = place.filter(|_| is_an_account || credential.name == GOOGLES_CREDENTIAL) {
                let home = plan.spec.image.as_ref().map_or(&plan.spec.home_path, |image| &image.home);
                let file = home.join(at).to_string_lossy().into_owned();
                plan.env.entry("GOOGLE_APPLICATION_CREDENTIALS".to_owned()).or_insert(file);
            }
            key = if credential.is_the_models { placeholder } else { key };
        }
    }
    let name =
        contract.model.as_ref().and_then(|model| model.name.clone()).filter(|_| plan.spec.name == AGENT);
    plan.env.extend(name.map(|name| ("PROOFRANGE_MODEL".to_owned(), name)));
    if let (Some(preset), Some(model), AGENT) = (&contract.preset, &contract.model, plan.spec.name.as_str()) {
        let own_path = plan.spec.own_path.as_deref().filter(|own| plan.spec.workdir.starts_with(own));
        let values = Filling {
            key,
            model: model.name.as_deref(),
            workspace: own_path.unwrap_or("/workspace".as_ref()),
        };
        for (name, value) in preset.env(model.login, &values) {
            plan.env.entry(name).or_insert(value);
        }
        plan.spec.home.extend(preset.home(model.login, &values));
        // Gemini CLI has git pass over the system's settings, and so over the identity in them.
        if plan.spec.image.is_none() {
            plan.spec.home.entry(".gitconfig".to_owned()).or_insert(include_str!("etc/gitconfig").to_owned());
        }
    }
    plan
}

/// A host's own `env` comes first, and then the first of its credentials.
fn give_aws_variables(plan: &mut Plan, placeholder: &str, profile: Option<&str>) {
    let ([id, key, _], region) = (AWS_VARIABLES, AwsProfile::region(profile));
    // With this off, a client would ask a cloud's metadata address for what it lacks.
    let own = [(id, placeholder), (key, placeholder), ("AWS_EC2_METADATA_DISABLED", "true")];
    let regions = region.iter().flat_map(|region| AWS_REGION_VARIABLES.map(|name| (name, region.as_str())));
    let has_a_region = AWS_REGION_VARIABLES.iter().any(|name| plan.env.contains_key(*name));
    for (name, value) in own.into_iter().chain(regions.filter(|_| !has_a_region)) {
        plan.env.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }
}

/// A token file in a holder's workspace stays where its client looks for it, with placeholders in it.
pub(crate) fn token_copy(run: &Run<'_>, host: &str, path: &Path) -> Option<Treatment> {
    let is_it = |credential: &Credential| {
        matches!(&credential.source, Source::File(own) if own == path)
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
                plan.env.insert(crate::host::plan::PASSWORD.to_owned(), password.clone());
                plan.env.insert("PROOFRANGE_NAME".to_owned(), service.public_name().to_string());
            } else if policy.decide(&plan.spec.name, &lookup, Default::default()).is_allowed() {
                if let Some(mirror) = &station.mirror {
                    crate::host::clients::point_at_mirror(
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
