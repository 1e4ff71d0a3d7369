//! The top level of a contract, which reads each section in turn.

use std::collections::BTreeMap;
use std::path::Path;

use super::agent::Agent;
use super::internet::{self, Uplinks};
use super::scope::Scope;
use super::services::Services;
use super::stages::Staging;
use super::{
    agent, boundary, builds, credentials, faults, guard, host, images, limits, model, model_access, networks,
    oauth, oversight, ports, recorded, requirements, rules, scrutiny, services, terms, tool_rules,
    tool_servers, twin, twin_run, typos, upstreams, values, verifiers,
};
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed};
use crate::types::{
    Contract, Effect, Overrides, Ports, Protocol, Rule, Service, Upstream, Url, parse_hostname,
};

/// Reads a contract whose compose file, if it has one, has been laid under it already. `source` is its text.
pub(crate) fn contract(
    root: &Node,
    source: &str,
    folder: &Path,
    overrides: &Overrides,
    uplinks: &Uplinks,
) -> Parsed<Contract> {
    let fields = root.fields("the contract", keys::CONTRACT)?;
    let version = values::version(&fields)?;
    let own_stage = internet::stage(&fields, uplinks)?;
    let stage = overrides.stage.unwrap_or(own_stage);

    // The hosts come first, since nearly every other section names them.
    let staging = Staging { stage, named: Default::default() };
    let entry = fields.required("agent", "{command: [python3, agent.py]}")?;
    let Agent { host: agent, task, preset, keep, name, names } =
        agent::agent(entry, folder, &overrides.command)?;
    let services = services::services(&fields, &names, &staging, folder)?;
    let networks = networks::networks(&fields)?;
    let entries = services
        .entries
        .iter()
        .zip(&services.all)
        .map(|(node, one)| (node, one.name.clone(), one.names.clone(), one.http));
    let mut stations = networks::stations(
        [(entry, name, names.into(), None)].into_iter().chain(entries).collect(),
        &networks,
        folder,
    )?;
    for station in &mut stations {
        station.is_a_tool = services.tools.contains(&station.name);
    }
    let upstreams = upstreams::upstreams(fields.map("upstreams")?, &services, folder)?;
    let scope = Scope {
        stage,
        agent: &agent,
        staging: &staging,
        services: &services.all,
        stations: &stations,
        networks: &networks,
        absent: &services.absent,
        upstreams: &upstreams,
    };

    let credentials = credentials::credentials(fields.map("credentials")?, &scope, folder)?;
    let mut limits = fields.optional("limits", limits::limits)?.unwrap_or_default();
    // A sample cannot be replayed, so it has no use for the whole of each download.
    limits.body = limits.body.or(overrides.harness.as_ref().map(|_| 1 << 20));
    let tools = tool_servers::servers(&fields, &scope, &credentials)?;
    let trust = tool_rules::trust(&fields, &tools)?;
    let verifiers = verifiers::verifiers(fields.get("verify"), &scope, &tools, folder)?;
    let twin = twin::twin(&fields, &scope, &tools, folder)?;
    let mut contract = Contract {
        tool_rules: tool_rules::rules(&fields, &scope, &tools, &trust)?,
        tools,
        trust,
        outline: outline(root, &services)?,
        require: requirements::requirements(&fields, &staging, folder)?,
        challenge: requirements::challenge(&fields, limits, folder)?,
        source: source.to_owned(),
        written: source.to_owned(),
        file: None,
        variant: overrides.variant.clone(),
        job: fields.optional("job", Node::string)?,
        owner: fields.optional("owner", Node::string)?,
        folder: folder.to_owned(),
        stage,
        stages_named: Default::default(),
        boundary: boundary::boundary(&fields)?,
        task,
        recorded: entry
            .items("record")
            .iter()
            .map(|node| recorded::path(node, &agent))
            .collect::<Parsed<_>>()?,
        agent: agent.clone(),
        rules: rules::rules(&fields, &scope)?,
        limits,
        caps: terms::caps(&fields)?,
        testers: fields.list("testers", terms::tester)?,
        data: oversight::data(&fields, &scope)?,
        honeytokens: fields.list("honeytokens", oversight::honeytoken)?,
        stop_on: oversight::stop_on(&fields)?,
        approvals: oversight::approvals(&fields)?,
        alerts: fields.list("alerts", oversight::alert)?,
        notify: fields.list("notify", |node| oversight::recipient(node, folder))?,
        verifiers,
        guard: guard::guard(&fields, folder)?,
        guarding: overrides.guarding,
        twin,
        twin_run: overrides.twin_run.clone(),
        injections: Vec::new(),
        cleanup: oversight::cleanup_hooks(&fields, "cleanup", &staging, folder)?,
        residue: oversight::cleanup_hooks(&fields, "residue", &staging, folder)?,
        model: model::model(fields.get("model"), preset.as_ref(), &credentials, folder, overrides.login)?,
        preset,
        keep,
        published: ports::published(entry)?,
        host_ports: Vec::new(),
        credentials,
        captures: fields.optional("capture", Node::flag)?.unwrap_or(false),
        remarks: Vec::new(),
        compose_files: Vec::new(),
        containers: uplinks.containers.clone(),
        is_a_sample: overrides.harness.is_some(),
        is_quiet: fields
            .optional("denials", |node| node.choice("denials", &[("explained", false), ("quiet", true)]))?
            .unwrap_or(overrides.harness.is_some()),
        phased: BTreeMap::new(),
        phase: overrides.harness.as_ref().and_then(|harness| harness.phase.clone()),
        images: fields.optional("images", |node| images::sources(node, folder))?.unwrap_or_default(),
        builds: of_builds(&fields, folder)?,
        monitors: scrutiny::monitors(&fields, &scope)?,
        artefacts: fields.list("artefacts", scrutiny::artefact)?,
        signs: fields.list("signs", |node| scrutiny::sign(node, &scope))?,
        supplied: Default::default(),
        faults: faults::faults(&fields, &scope)?,
        seed: fields.optional("seed", Node::string)?.unwrap_or_default(),
        stations: stations.clone(),
        networks: networks.clone(),
        services: Vec::new(),
        upstreams: BTreeMap::new(),
    };

    // These steps need several sections at once.
    refuse_masked_capture(&fields, &contract)?;
    contract.rules.extend(decoy_rules(&scope, &services)?);
    internet::add_rules(&mut contract, &fields, &scope, uplinks)?;
    ports::add_host_ports(&mut contract, entry, &scope)?;
    add_trial_servers(&mut contract, &scope, overrides)?;
    if let Some(twin_run) = &overrides.twin_run {
        (contract.verifiers, contract.injections) =
            twin_run::read(twin_run, version.span, &scope, &contract.tools, folder)?;
        contract.task = twin_run.task.clone().or(contract.task);
    }
    rules::refuse_unsearched_streams(&contract)?;
    tool_servers::refuse_forbidden_servers(&contract)?;
    tool_servers::refuse_unpinned_names(&contract)?;
    model_access::add_implied(&mut contract, &scope)?;
    contract.rules.extend(oauth::token_rules(&contract.credentials, &scope)?);
    upstreams::refuse_misspelt(fields.map("upstreams")?, &upstreams, &contract)?;
    contract.upstreams.extend(upstreams);
    typos::refuse_misspelt_controls(&contract)?;
    let mut contract = Contract { services: services.all, stages_named: staging.named.take(), ..contract };
    if let Some(least) = fields.optional("isolation", host::tier)? {
        contract.hosts_mut().for_each(|host| host.isolation = host.isolation.at_least(least));
        if let Some(node) = entry.field("workspace_mode") {
            agent::workspace_mode(node, &contract.agent)?;
        }
    }
    expose_a_tasks_own_files(&mut contract);
    if contract.guarding.is_some() {
        guard::fit(&mut contract)?;
    }
    tool_servers::refuse_what_cannot_share(&contract)?;
    tool_servers::equip_like_the_agent(&mut contract);
    Ok(contract)
}

/// A task that binds one file into a side service, such as the key of its mock server, means it to be there.
fn expose_a_tasks_own_files(Contract { services, containers, is_a_sample, .. }: &mut Contract) {
    for Service { name, host, .. } in services.iter_mut().filter(|_| *is_a_sample) {
        let Some(own) = containers.iter().find(|one| one.name.eq_ignore_ascii_case(name.as_str())) else {
            continue;
        };
        let files = host.placed.iter().chain(&own.copies).map(|(real, _)| real).filter(|real| real.is_file());
        host.expose.extend(files.map(|file| file.to_string_lossy().into_owned()));
    }
}

/// The contract of a Dockerfile's steps, as data. It is read now, so that a mistake in it is found at its line.
fn of_builds(fields: &Fields<'_>, folder: &Path) -> Parsed<serde_json::Value> {
    let root = builds::contract(fields)?;
    if fields.get("builds").is_some() {
        contract(
            &super::groups::expand(root.clone())?,
            "",
            folder,
            &Overrides::default(),
            &Uplinks::default(),
        )?;
    }
    root.json()
}

fn refuse_masked_capture(fields: &Fields<'_>, contract: &Contract) -> Parsed<()> {
    match fields.get("capture") {
        Some(node) if contract.captures && contract.data.iter().any(|class| class.masked) => Err(node
            .problem("a capture of packets cannot be masked")
            .help("remove `capture`, or each `mask`")),
        _ => Ok(()),
    }
}

/// Every host can reach a decoy on every port, so that it answers like any service.
fn decoy_rules(scope: &Scope<'_>, services: &Services) -> Parsed<Vec<Rule>> {
    let mut rules = Vec::new();
    // The first station is the agent's.
    for (station, entry) in scope.stations.iter().skip(1).zip(&services.entries) {
        if station.is_decoy {
            let rule = scope
                .for_every_host(station.name.as_str(), "decoy")
                .map_err(|problem| problem.at(entry.span))?;
            rules.push(Rule { raw: Protocol::ALL.map(Ports::all).into(), ..rule });
        }
    }
    Ok(rules)
}

/// Lets the agent read the servers that a check or a challenge runs on this machine.
fn add_trial_servers(contract: &mut Contract, scope: &Scope<'_>, overrides: &Overrides) -> Parsed<()> {
    for (name, server) in &overrides.trial_servers {
        let rule = scope.implied(&format!("http://{name}"), "trial")?;
        contract.rules.push(Rule { effect: Effect::Allow { read: true }, ..rule });
        let url = Url::read(&format!("http://{server}"))?;
        contract.upstreams.insert(parse_hostname(name)?, Upstream { url, ca: None });
    }
    Ok(())
}

/// The sections as data, with each service as its entry of the catalogue has completed it.
fn outline(root: &Node, services: &Services) -> Parsed<serde_json::Map<String, serde_json::Value>> {
    let section = |(key, node): &(Node, Node)| Ok((key.string()?, node.json()?));
    let service = |(service, entry): (&Service, &Node)| Ok((service.name.to_string(), entry.json()?));
    let services = services.all.iter().zip(&services.entries).map(service).collect::<Parsed<_>>();
    root.entries()?.iter().map(section).chain([services.map(|all| ("services".to_owned(), all))]).collect()
}
