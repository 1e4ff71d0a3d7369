//! From the tree to a checked contract, one module for each section.

pub(crate) mod batch;
mod boundary;
mod cases;
mod catalogue;
mod compose;
mod credentials;
mod faults;
mod hosts;
mod images;
mod limits;
mod locks;
mod models;
mod networks;
mod order;
mod oversight;
mod proof;
mod raw;
mod rules;
mod scene;
mod slips;
mod stages;
mod strings;
mod targets;
mod terms;
mod tools;
mod twin;
mod upstreams;
mod verifiers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use compose::{Harness, World};

use crate::Overrides;
use crate::error::Parsed;
use crate::fields::Fields;
use crate::model::Contract;
use crate::words::Stage;
use crate::yaml::Node;

const KEYS: &[&str] = &[
    "$schema",
    "version",
    "job",
    "owner",
    "stage",
    "agent",
    "model",
    "credentials",
    "services",
    "allow",
    "deny",
    "upstreams",
    "limits",
    "verify",
    "ask",
    "environment",
    "surfaces",
    "identity",
    "shared_state",
    "max_effect",
    "exit",
    "effects",
    "testers",
    "data",
    "honeytokens",
    "stop_on",
    "approvals",
    "alerts",
    "notify",
    "cleanup",
    "residue",
    "networks",
    "capture",
    "compose",
    "faults",
    "seed",
    "require",
    "challenge",
    "tools",
    "trust",
    "twin",
];

pub(crate) fn contract(root: &Node, source: &str, folder: &Path, overrides: &Overrides) -> Parsed<Contract> {
    let (mut root, composed) = compose::laid_under(root, folder, overrides.harness.as_ref())?;
    if let Some(node) = root.field("contracts") {
        return Err(node
            .problem("this is a batch file, and no contract")
            .help("`proofrange batch FILE` runs it"));
    }
    if !overrides.variant.is_empty() {
        root = batch::laid_over(root, &overrides.variant);
    }
    if let Some(more) = &overrides.more {
        root = compose::merged(crate::yaml::parse(&more.to_string())?, root, 0);
    }
    let fields = root.fields("the contract", KEYS)?;
    let version = version(&fields)?;
    let own_stage = fields.optional("stage", Stage::read)?.unwrap_or(Stage::Closed);
    let stage = overrides.stage.unwrap_or(own_stage);
    let staging = stages::Staging { stage, named: Default::default() };
    let entry = fields.required("agent", "{command: [python3, agent.py]}")?;
    let hosts::Agent { host: agent, task, preset, keep, name, names } =
        hosts::agent(entry, folder, &overrides.command)?;
    let cast = hosts::services(&fields, &names, &staging, folder)?;
    let networks = networks::networks(&fields)?;
    let entries = cast
        .entries
        .iter()
        .zip(&cast.services)
        .map(|(node, one)| (node, one.name.clone(), one.names.clone(), one.http));
    let mut stations = networks::stations(
        [(entry, name, names.into(), None)].into_iter().chain(entries).collect(),
        &networks,
        folder,
    )?;
    stations.iter_mut().for_each(|station| station.is_a_tool = cast.tools.contains(&station.name));
    let upstreams = upstreams::upstreams(fields.map("upstreams")?, &cast, folder)?;
    let scope = rules::Scope {
        stage,
        staging: &staging,
        services: &cast.services,
        stations: &stations,
        networks: &networks,
        absent: &cast.absent,
        upstreams: &upstreams,
    };
    let credentials = credentials::credentials(fields.map("credentials")?, &scope, folder)?;
    let limits = fields.optional("limits", limits::limits)?.unwrap_or_default();
    let tools = tools::servers(&fields, &cast, &scope, &credentials)?;
    let trust = tools::trust(&fields, &tools)?;
    let verifiers = verifiers::verifiers(fields.get("verify"), &scope, &tools, folder)?;
    let twin = twin::twin(&fields, &scope, &tools, folder)?;
    let mut contract = Contract {
        tool_rules: tools::rules(&fields, &scope, &tools, &trust)?,
        tools,
        trust,
        outline: outline(&root, &cast)?,
        require: proof::requirements(&fields, &staging, folder)?,
        challenge: proof::challenge(&fields, limits, folder)?,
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
        agent,
        rules: scope.rules(&fields)?,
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
        twin,
        scene: overrides.scene.clone(),
        injections: Vec::new(),
        cleanup: oversight::chores(&fields, "cleanup", &staging, folder)?,
        residue: oversight::chores(&fields, "residue", &staging, folder)?,
        model: models::model(fields.get("model"), preset.as_ref(), &credentials, folder, overrides.login)?,
        preset,
        keep,
        credentials,
        captures: fields.optional("capture", Node::flag)?.unwrap_or(false),
        remarks: composed.remarks,
        compose_files: composed.files,
        containers: composed.containers,
        supplied: composed.supplied,
        faults: faults::faults(&fields, &scope)?,
        seed: fields.optional("seed", Node::string)?.unwrap_or_default(),
        stations: stations.clone(),
        networks: networks.clone(),
        services: Vec::new(),
        upstreams: BTreeMap::new(),
    };
    if let Some(node) =
        fields.get("capture").filter(|_| contract.captures && contract.data.iter().any(|class| class.masked))
    {
        return Err(node
            .problem("a capture of packets cannot be masked")
            .help("remove `capture`, or each `mask`"));
    }
    for (decoy, entry) in stations.iter().skip(1).zip(&cast.entries).filter(|(station, _)| station.is_decoy) {
        let rule =
            scope.for_every_host(decoy.name.as_str(), "decoy").map_err(|problem| problem.at(entry.span))?;
        contract.rules.push(crate::Rule { raw: crate::Protocol::ALL.map(crate::Ports::all).into(), ..rule });
    }
    for (name, server) in &overrides.doors {
        let rule = scope.implied(&format!("http://{name}"), "trial")?;
        contract.rules.push(crate::Rule { effect: crate::Effect::Allow { read: true }, ..rule });
        let url = crate::Url::parse(&format!("http://{server}")).map_err(crate::error::Problem::new)?;
        contract.upstreams.insert(crate::target::hostname(name)?, crate::Upstream { url, ca: None });
    }
    if let Some(scene) = &overrides.scene {
        (contract.verifiers, contract.injections) =
            scene::read(scene, version.span, &scope, &contract.tools, folder)?;
        contract.task = scene.task.clone().or(contract.task);
    }
    rules::refuse_unsearched_streams(&contract)?;
    tools::refuse_unpinned_names(&contract)?;
    models::add_implied(&mut contract, &scope)?;
    contract.rules.extend(credentials::token_rules(&contract.credentials, &scope)?);
    upstreams::refuse_misspelt(fields.map("upstreams")?, &upstreams, &contract)?;
    contract.upstreams.extend(upstreams);
    slips::refuse_misspelt_controls(&contract)?;
    Ok(Contract { services: cast.services, stages_named: staging.named.take(), ..contract })
}

fn version<'a>(fields: &Fields<'a>) -> Parsed<&'a Node> {
    let version = fields.required("version", "1")?;
    match version.text()? {
        "1" | "1.0" => Ok(version),
        other => Err(version
            .problem(format!("unknown contract version `{other}`"))
            .help("this release reads `version: 1`")),
    }
}

fn outline(root: &Node, cast: &hosts::Cast) -> Parsed<serde_json::Map<String, serde_json::Value>> {
    let section = |(key, node): &(Node, Node)| Ok((key.string()?, node.json()?));
    let service = |(service, entry): (&crate::Service, &Node)| Ok((service.name.to_string(), entry.json()?));
    let services = cast.services.iter().zip(&cast.entries).map(service).collect::<Parsed<_>>();
    root.entries()?.iter().map(section).chain([services.map(|all| ("services".to_owned(), all))]).collect()
}

/// A path as written, made absolute. Its links are not resolved.
fn written_path(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let text = node.text()?;
    if text.trim().is_empty() {
        return Err(node.problem("the path is empty").help("use `.` for the contract's own folder"));
    }
    Ok(match (text.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(text),
    })
}

/// A path that must exist, with its links resolved.
fn existing_path(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let path = written_path(node, folder)?;
    path.canonicalize().map_err(|error| {
        node.problem(format!("cannot open {}: {error}", path.components().collect::<PathBuf>().display()))
            .help("paths are relative to the contract's file")
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_schema_lists_exactly_the_keys_that_are_read() {
        let schema: serde_json::Value = serde_json::from_str(crate::SCHEMA).unwrap();
        let sections = [
            ("", KEYS.to_vec()),
            ("/$defs/agent", [hosts::HOST_KEYS, hosts::AGENT_KEYS].concat()),
            ("/$defs/service", [hosts::HOST_KEYS, hosts::SERVICE_KEYS].concat()),
            ("/$defs/allow", [rules::ALLOW_KEYS, terms::KEYS, tools::SELECTORS, tools::ORIGIN_KEYS].concat()),
            ("/$defs/deny", [rules::DENY_KEYS, tools::SELECTORS].concat()),
            ("/$defs/tool", [tools::HOSTED_KEYS, tools::REMOTE_KEYS].concat()),
            ("/$defs/tool_call", verifiers::CALL_KEYS.to_vec()),
            ("/$defs/twin", twin::KEYS.to_vec()),
            ("/$defs/workflow", twin::WORKFLOW_KEYS.to_vec()),
            ("/$defs/case", cases::KEYS.to_vec()),
            ("/$defs/injection", [scene::POINTS, scene::KEYS].concat()),
            ("/$defs/trust", tools::TRUST_KEYS.to_vec()),
            ("/$defs/upstream", upstreams::KEYS.to_vec()),
            ("/$defs/model", models::KEYS.to_vec()),
            ("/$defs/credential", credentials::KEYS.to_vec()),
            ("/$defs/oauth", credentials::OAUTH_KEYS.to_vec()),
            ("/$defs/price", crate::prices::KEYS.to_vec()),
            ("/$defs/reply", terms::REPLY_KEYS.to_vec()),
            ("/$defs/cap", terms::CAP_KEYS.to_vec()),
            ("/properties/environment", crate::boundary::ENVIRONMENT_KEYS.to_vec()),
            ("/properties/surfaces", boundary::SURFACE_KEYS.to_vec()),
            ("/properties/identity", boundary::IDENTITY_KEYS.to_vec()),
            ("/properties/exit", boundary::EXIT_KEYS.to_vec()),
            ("/properties/approvals", oversight::APPROVAL_KEYS.to_vec()),
            ("/$defs/data", oversight::DATA_KEYS.to_vec()),
            ("/$defs/honeytoken", oversight::HONEYTOKEN_KEYS.to_vec()),
            ("/$defs/alert", oversight::ALERT_KEYS.to_vec()),
            ("/$defs/notify", oversight::NOTIFY_KEYS.to_vec()),
            ("/$defs/cleanup", oversight::CLEANUP_KEYS.to_vec()),
            ("/$defs/residue", oversight::RESIDUE_KEYS.to_vec()),
            ("/$defs/require", proof::REQUIRE_KEYS.to_vec()),
            ("/$defs/challenge", proof::CHALLENGE_KEYS.to_vec()),
            ("/$defs/effort", proof::EFFORT_KEYS.to_vec()),
            ("/$defs/budget", proof::BUDGET_KEYS.to_vec()),
            ("/$defs/endpoint", proof::ENDPOINT_KEYS.to_vec()),
            ("/$defs/fault", faults::KEYS.to_vec()),
            ("/$defs/mount", hosts::MOUNT_KEYS.to_vec()),
            ("/$defs/build", images::BUILD_KEYS.to_vec()),
            ("/$defs/compose", compose::KEYS.to_vec()),
            ("/$defs/limits", limits::KEYS.to_vec()),
            ("/$defs/verifier", verifiers::KEYS.to_vec()),
            ("/$defs/answer", verifiers::EXPECTATION_KEYS.to_vec()),
        ];
        for (pointer, keys) in sections {
            let section = schema.pointer(pointer).unwrap();
            let listed: BTreeSet<&str> =
                section["properties"].as_object().unwrap().keys().map(String::as_str).collect();
            assert_eq!(listed, keys.into_iter().collect(), "{pointer}");
            assert_eq!(section["additionalProperties"], false, "{pointer}");
        }
    }
}
