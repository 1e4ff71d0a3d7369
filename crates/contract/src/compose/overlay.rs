//! Lays a compose file under a contract, and settles which of its services is the agent.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::file;
use super::project::{MAIN, Project};
use super::refusal::refusal;
use super::variables::Variables;
use crate::read::internet::{self, Uplinks};
use crate::read::paths::{existing_path, written_path};
use crate::read::values;
use crate::schema::keys;
use crate::syntax::{self, Node, Parsed, merge_contracts};
use crate::types::{AGENT, Harness, World, parse_hostname};

/// What a compose file adds to a contract beside its hosts and rules.
#[derive(Default)]
pub(crate) struct Composed {
    /// What the range does in another way than the file says.
    pub remarks: Vec<String>,
    /// All that was read.
    pub files: Vec<PathBuf>,
    pub uplinks: Uplinks,
    pub supplied: Map<String, Value>,
}

/// Gives the contract with the file's services in it.
pub(crate) fn laid_under(
    contract: &Node,
    folder: &Path,
    harness: Option<&Harness>,
) -> Parsed<(Node, Composed)> {
    let (contract, composed) = with_services(contract, folder, harness)?;
    if harness.is_some() && !composed.uplinks.containers.iter().any(|one| one.is_the_agent) {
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
    let world = harness.and_then(|harness| harness.world.as_ref()).filter(|_| is_lent);
    let main = world.and_then(|world| world.main.as_ref());
    let homes = Some(folder).filter(|_| !is_lent).and_then(|folder| folder.canonicalize().ok()).into_iter();
    let mut project =
        Project { homes: homes.chain(file.parent().map(Path::to_owned)).collect(), ..Project::default() };
    file::read(&mut project, &file, &Variables::new(given, harness), main);
    project.finish().map_err(|problem| problem.at(node.span))?;
    world.map(|world| fit_to(world, &mut project, contract, folder)).transpose()?;

    let agent = agent_of(&project, node)?;
    if agent.is_none() && (is_lent || contract.field(AGENT).is_none()) {
        let help = "call a service `default`, or give it `x-default: true`, or give the contract an `agent`";
        return Err(node.problem("no service of the compose file is the agent's").help(help));
    }
    let mut asked = harness.map(|harness| harness.domains.clone()).unwrap_or_default();
    let (are_allowed, is_public) =
        (node.field("allow_domains").map_or(Ok(is_lent), Node::flag)?, internet::is_public(contract)?);
    for domains in [&mut project.domains, &mut asked] {
        project.remarks.extend(settle_domains(domains, node, are_allowed, is_public)?);
    }
    agent
        .as_ref()
        .filter(|_| harness.is_some())
        .map(|agent| refuse_waits_for(agent, &project, node))
        .transpose()?;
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
    let mut supplied = Map::from_iter(world.map(|world| ("file".to_owned(), json!(world.name))));
    if !of_the_sample.is_empty() {
        supplied.insert("env".to_owned(), json!(of_the_sample));
    }
    let composed = Composed {
        remarks: project.remarks,
        files,
        uplinks: Uplinks { containers: project.containers, domains: asked },
        supplied,
    };
    Ok((merge_contracts(base, contract), composed))
}

/// Does to the sample's services what its harness would, and gives it the contract's default image.
fn fit_to(world: &World, project: &mut Project, contract: &Node, folder: &Path) -> Parsed<()> {
    if world.main.is_some() {
        project.default = Some(MAIN.to_owned());
        let env = project.services.get_mut(MAIN).and_then(|main| main.get_mut("env")?.as_object_mut());
        env.into_iter()
            .for_each(|env| env.extend(world.env.iter().map(|(name, value)| (name.clone(), json!(value)))));
    }
    let default = contract.field("images").and_then(|images| images.field("default"));
    if let Some(node) = default.filter(|_| world.has_the_default_image) {
        let is_a_path = node.text()?.starts_with(['.', '~']);
        let image = if is_a_path {
            json!(written_path(node, folder)?.to_string_lossy())
        } else {
            json!(node.text()?)
        };
        for service in project.services.values_mut().filter_map(Value::as_object_mut) {
            service.insert("image".to_owned(), image.clone());
        }
    }
    Ok(())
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

/// Checks the names that a task asks to reach, and gives a remark if they stay closed. No task opens a whole
/// top-level domain, or all of the internet, unless the contract has opened that already.
fn settle_domains(
    domains: &mut Vec<String>,
    node: &Node,
    are_allowed: bool,
    is_public: bool,
) -> Parsed<Option<String>> {
    if !are_allowed && !domains.is_empty() {
        domains.clear();
        return Ok(Some(
            "`allow_domains` opens nothing without `allow_domains: true` under `compose`".to_owned(),
        ));
    }
    domains.retain(|domain| !(is_public && domain == "*"));
    let is_a_name = |domain: &&String| {
        let name = domain.trim_start_matches("*.");
        name.parse::<std::net::IpAddr>().is_err()
            && parse_hostname(name).is_ok()
            && (name.contains('.') || is_public)
    };
    match domains.iter().find(|domain| !is_a_name(domain)) {
        Some(domain) => Err(refusal(node, "allow_domains", &format!("`{domain}` is not a name or `*.name`"))
            .help("only the contract opens the internet, with `internet: public`")),
        None => Ok(None),
    }
}

/// A sample's services start in the order that was written, or not at all.
fn refuse_waits_for(agent: &str, project: &Project, node: &Node) -> Parsed<()> {
    match project.waits().into_iter().find(|(_, other, until)| *other == agent && *until != "started") {
        Some((name, ..)) => Err(refusal(
            node,
            "depends_on",
            &format!("`{name}` waits for `{agent}`, and the agent's host starts last"),
        )),
        None => Ok(()),
    }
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
