//! Lays a compose file under a contract, and settles which of its services is the agent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::file;
use super::project::Project;
use super::refusal::refusal;
use super::variables::Variables;
use crate::read::paths::existing_path;
use crate::read::values;
use crate::schema::keys;
use crate::syntax::{self, Node, Parsed, merge_contracts};
use crate::types::{AGENT, Container, Harness, parse_hostname};

/// What a compose file adds to a contract beside its hosts and rules.
#[derive(Default)]
pub(crate) struct Composed {
    /// What the range does in another way than the file says.
    pub remarks: Vec<String>,
    /// All that was read.
    pub files: Vec<PathBuf>,
    pub containers: Vec<Container>,
    pub supplied: Map<String, Value>,
}

/// Gives the contract with the file's services in it.
pub(crate) fn laid_under(
    contract: &Node,
    folder: &Path,
    harness: Option<&Harness>,
) -> Parsed<(Node, Composed)> {
    let (contract, composed) = with_services(contract, folder, harness)?;
    if harness.is_some() && !composed.containers.iter().any(|one| one.is_the_agent) {
        // The harness is the agent, so the host needs no command.
        let idle = Node::of(&json!({ AGENT: { "command": "true" } }), contract.span);
        return Ok((merge_contracts(idle, contract), composed));
    }
    Ok((contract, composed))
}

fn with_services(contract: &Node, folder: &Path, harness: Option<&Harness>) -> Parsed<(Node, Composed)> {
    let blank = Node::of(&json!({}), contract.span);
    let node = contract.field("compose").unwrap_or(&blank);
    let fields = node.is_map().then(|| node.fields("`compose`", keys::COMPOSE)).transpose()?;
    let own = fields.as_ref().map_or(Some(node), |all| all.get("file"));
    let own = own.map(|file| existing_path(file, folder)).transpose()?;
    let lent = harness.map(|harness| harness.file_for(contract, own.as_deref())).transpose()?.flatten();
    let is_lent = lent.is_some();
    let Some(file) = own.or(lent) else {
        if let Some(fields) = fields.filter(|_| contract.field("compose").is_some()) {
            fields.required("file", "compose.yaml")?;
        }
        return Ok((contract.clone(), Composed::default()));
    };
    let mut given = values::env(node.field("env").map(Node::entries).transpose()?.unwrap_or_default())?;
    let of_the_sample = harness.map(|harness| harness.variables_in(&file)).transpose()?.unwrap_or_default();
    given.extend(of_the_sample.clone());
    let mut project = read(&file, given, harness, node, if is_lent { None } else { Some(folder) })?;

    let agent = agent_of(&project, node)?;
    if agent.is_none() && (is_lent || contract.field(AGENT).is_none()) {
        let help = "call a service `default`, or give it `x-default: true`, or give the contract an `agent`";
        return Err(node.problem("no service of the compose file is the agent's").help(help));
    }
    settle_domains(&mut project, node, node.field("allow_domains").map_or(Ok(is_lent), Node::flag)?)?;
    settle_waits(&mut project, node, agent.as_deref(), harness.is_some())?;
    let mut contract = contract.clone();
    if let Some(container) = project.containers.iter_mut().find(|one| Some(&one.name) == agent.as_ref()) {
        container.is_the_agent = true;
        if harness.is_some() {
            forget_agents_command(&mut contract);
        }
    }
    let base = Node::of(&project.contract(agent.as_deref()), node.span);
    project.remarks.sort();
    project.remarks.dedup();
    let dotted = project.files.iter().map(|file| file.with_file_name(".env")).filter(|file| file.is_file());
    let files = dotted.chain(project.files.clone()).chain(project.env_files).collect();
    let world = harness.and_then(|harness| harness.world.as_ref()).filter(|_| is_lent);
    let mut supplied = Map::from_iter(world.map(|world| ("file".to_owned(), json!(world.name))));
    if !of_the_sample.is_empty() {
        supplied.insert("env".to_owned(), json!(of_the_sample));
    }
    let composed = Composed { remarks: project.remarks, files, containers: project.containers, supplied };
    Ok((merge_contracts(base, contract), composed))
}

/// Reads the file. A bind may come from under the file's own folder, or from under `home`.
fn read(
    file: &Path,
    given: BTreeMap<String, String>,
    harness: Option<&Harness>,
    node: &Node,
    home: Option<&Path>,
) -> Parsed<Project> {
    let homes = home.and_then(|folder| folder.canonicalize().ok()).into_iter();
    let homes = homes.chain(file.parent().map(Path::to_owned)).collect();
    let mut project = Project { homes, ..Project::default() };
    file::read(&mut project, file, &Variables::new(given, harness), node.span)?;
    project.share_builds();
    let joined =
        project.services.values().filter_map(|one| one.get("networks")?.as_object()).flat_map(Map::keys);
    if let Some(name) = joined.into_iter().find(|name| !project.networks.contains_key(*name)) {
        let name = name.trim_end_matches("-network");
        return Err(refusal(node, "networks", &format!("the compose file does not declare `{name}`")));
    }
    Ok(project)
}

fn agent_of(project: &Project, node: &Node) -> Parsed<Option<String>> {
    let chosen = node.field("agent").map(Node::string).transpose()?;
    if let Some(name) =
        chosen.as_ref().filter(|name| !project.services.contains_key(*name) && *name != "none")
    {
        let names: Vec<&str> = project.services.keys().map(String::as_str).collect();
        return Err(node.problem(format!("the compose file has no service `{name}`")).choices(name, &names));
    }
    let usual = || {
        ["default", AGENT].into_iter().find(|name| project.services.contains_key(*name)).map(str::to_owned)
    };
    Ok(chosen.or(project.default.clone()).or_else(usual))
}

fn settle_domains(project: &mut Project, node: &Node, are_allowed: bool) -> Parsed<()> {
    if !are_allowed && !project.domains.is_empty() {
        project.domains.clear();
        project
            .remarks
            .push("`allow_domains` opens nothing without `allow_domains: true` under `compose`".to_owned());
    }
    let is_a_name = |domain: &&String| {
        let name = domain.trim_start_matches("*.");
        name.parse::<std::net::IpAddr>().is_err() && parse_hostname(name).is_ok()
    };
    match project.domains.iter().find(|domain| !is_a_name(domain)) {
        Some(domain) => Err(refusal(node, "allow_domains", &format!("`{domain}` is not a name or `*.name`"))),
        None => Ok(()),
    }
}

/// Checks `depends_on`. A sample's services start in the order that was written, or not at all. The checks
/// of its images are read later.
fn settle_waits(project: &mut Project, node: &Node, agent: Option<&str>, is_a_sample: bool) -> Parsed<()> {
    let mut remarks = Vec::new();
    for (name, other, until) in project.waits() {
        let has_no_check = project.services.get(other).is_some_and(|one| one.get("health").is_none());
        if is_a_sample && Some(other.as_str()) == agent && until != "started" {
            let why = format!("`{name}` waits for `{other}`, and the agent's host starts last");
            return Err(refusal(node, "depends_on", &why));
        } else if !is_a_sample && until == "ready" && has_no_check {
            remarks.push(format!(
                "`{other}` counts as healthy at once, since an image's own check is not read; give it a `healthcheck.test`"
            ));
        }
    }
    project.remarks.extend(remarks);
    Ok(())
}

/// A harness takes the place of the contract's agent, so the service keeps the command of its file.
fn forget_agents_command(contract: &mut Node) {
    let syntax::Value::Map(sections) = &mut contract.value else { return };
    for (_, agent) in sections.iter_mut().filter(|(key, _)| key.is(AGENT)) {
        if let syntax::Value::Map(keys) = &mut agent.value {
            keys.retain(|(key, _)| !key.is("command"));
        }
    }
}
