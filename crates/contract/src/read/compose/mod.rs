//! `compose`: a compose file, put in the contract's own words and laid under the contract.
//!
//! Nothing here makes a rule that leads outside, unless the contract asks for `allow_domains`, and no variable of the operator's is read.

mod service;
mod variables;
mod volumes;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value, json};
use variables::Variables;

use super::existing_path;
use crate::error::{Parsed, Problem, Span};
use crate::name::AGENT;
use crate::yaml::{self, Node};

pub(super) const KEYS: &[&str] = &["file", "env", "agent", "allow_domains"];
const MAX_INCLUDES: usize = 64;

#[derive(Default)]
pub(super) struct Composed {
    /// What the range does in another way than the file says.
    pub remarks: Vec<String>,
    /// All that was read.
    pub files: Vec<PathBuf>,
    pub agents_health: Option<(Value, Duration)>,
}

/// All that the files hold, in the contract's words.
#[derive(Default)]
struct Project {
    services: Map<String, Value>,
    networks: Map<String, Value>,
    /// The service with `x-default`.
    default: Option<String>,
    /// Each service's `mem_limit`, in bytes.
    memory: Vec<Option<u64>>,
    /// Inspect's `allow_domains`.
    domains: Vec<String>,
    remarks: Vec<String>,
    files: Vec<PathBuf>,
    env_files: Vec<PathBuf>,
    /// What a bind may come from.
    homes: Vec<PathBuf>,
}

/// Gives the contract with the file's services in it.
pub(super) fn laid_under(contract: &Node, folder: &Path) -> Parsed<(Node, Composed)> {
    let Some(node) = contract.field("compose") else { return Ok((contract.clone(), Composed::default())) };
    let fields = node.is_map().then(|| node.fields("`compose`", KEYS)).transpose()?;
    let file =
        existing_path(fields.as_ref().map_or(Ok(node), |all| all.required("file", "compose.yaml"))?, folder)?;
    let given = super::hosts::env(node.field("env").map(Node::entries).transpose()?.unwrap_or_default())?;
    let mut project = Project { homes: folder.canonicalize().into_iter().collect(), ..Project::default() };
    project.homes.extend(file.parent().map(Path::to_owned));
    project.read(&file, &Variables::new(given), node.span)?;

    let joined =
        project.services.values().filter_map(|one| one.get("networks")?.as_object()).flat_map(Map::keys);
    if let Some(name) = joined.into_iter().find(|name| !project.networks.contains_key(*name)) {
        let name = name.trim_end_matches("-network");
        return Err(node
            .problem(format!("`networks` cannot be honoured: the compose file does not declare `{name}`")));
    }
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
    let agent = chosen.or(project.default.clone()).or_else(usual);
    if node.field("allow_domains").map(Node::flag).transpose()? != Some(true) && !project.domains.is_empty() {
        project.domains.clear();
        project
            .remarks
            .push("`allow_domains` opens nothing without `allow_domains: true` under `compose`".to_owned());
    }
    let is_a_name = |domain: &&String| {
        let name = domain.trim_start_matches("*.");
        name.parse::<std::net::IpAddr>().is_err() && crate::target::hostname(name).is_ok()
    };
    if let Some(domain) = project.domains.iter().find(|domain| !is_a_name(domain)) {
        return Err(refusal(node, "allow_domains", &format!("`{domain}` is not a name or `*.name`")));
    }
    if agent.is_none() && contract.field("agent").is_none() {
        let help = "call a service `default`, or give it `x-default: true`, or give the contract an `agent`";
        return Err(node.problem("no service of the compose file is the agent's").help(help));
    }
    let agents_health = agent.as_ref().and_then(|name| {
        let own = project.services.get(name)?;
        Some((own.get("health")?.clone(), crate::units::duration(own.get("ready_within")?.as_str()?).ok()?))
    });
    let base = Node::of(&project.contract(agent.as_deref()), node.span);
    project.remarks.sort();
    project.remarks.dedup();
    let dotted = project.files.iter().map(|file| file.with_file_name(".env")).filter(|file| file.is_file());
    let files = dotted.chain(project.files.clone()).chain(project.env_files).collect();
    Ok((merged(base, contract.clone(), 0), Composed { remarks: project.remarks, files, agents_health }))
}

impl Project {
    fn read(&mut self, file: &Path, given: &Variables, span: Span) -> Parsed<()> {
        if self.files.iter().any(|known| known == file) {
            return Ok(());
        }
        self.files.push(file.to_owned());
        let folder = file.parent().unwrap_or(Path::new("/"));
        let mut read = || {
            let mut root = yaml::parse(&crate::text::json_as_yaml(&crate::text::read(file)?))?;
            let own = given.over_file(&folder.join(".env"), &mut self.remarks)?;
            own.fill(&mut root, &mut self.remarks)?;
            Ok((self.sections(&root, folder, &own)?, own))
        };
        let (included, own) =
            read().map_err(|problem: Problem| problem.in_other_file(&file.to_string_lossy(), span))?;
        match self.files.len() > MAX_INCLUDES {
            true => {
                Err(Problem::new(format!("the compose file includes over {MAX_INCLUDES} others")).at(span))
            }
            false => included.iter().try_for_each(|file| self.read(file, &own, span)),
        }
    }

    /// Gives the files to include.
    fn sections(&mut self, root: &Node, folder: &Path, variables: &Variables) -> Parsed<Vec<PathBuf>> {
        let mut included = Vec::new();
        for (key, node) in root.entries()? {
            match key.text()? {
                "services" => {
                    for (name, node) in node.entries()? {
                        let service = service::read(self, name.text()?, node, folder, variables)?;
                        if self.services.insert(name.string()?, service).is_some() {
                            return Err(name.problem("another file has a service of this name"));
                        }
                    }
                }
                "networks" => {
                    node.entries()?.iter().try_for_each(|(name, node)| self.network(name.text()?, node))?
                }
                "volumes" => node
                    .entries()?
                    .iter()
                    .try_for_each(|(_, node)| only(node, &["name", "labels"], &[("driver", "local")]))?,
                "include" => {
                    for entry in node.one_or_many() {
                        entry.is_map().then(|| only(entry, &["path"], &[])).transpose()?;
                        match entry.field("path").unwrap_or(entry).one_or_many() {
                            [path] => included.push(existing_path(path, folder)?),
                            _ => {
                                return Err(refusal(entry, "include.path", "files are not merged; name one"));
                            }
                        }
                    }
                }
                "x-inspect_k8s_sandbox" => {
                    let listed = node.field("allow_domains").filter(|node| !node.is_null());
                    for domain in listed.map_or(&[][..], Node::one_or_many) {
                        self.domains.push(domain.string()?);
                    }
                }
                "version" | "name" => {}
                name if name.starts_with("x-") => {}
                name => return Err(refusal(key, name, "a range has no such thing")),
            }
        }
        Ok(included)
    }

    fn network(&mut self, name: &str, node: &Node) -> Parsed<()> {
        only(
            node,
            &["name", "labels", "internal", "attachable", "ipam"],
            &[("driver", "bridge"), ("enable_ipv6", "false")],
        )?;
        let blocks =
            node.field("ipam").and_then(|ipam| ipam.field("config")).map_or(&[][..], Node::one_or_many);
        let block = match blocks {
            [] => None,
            [one] => one.field("subnet").map(Node::string).transpose()?,
            [_, second, ..] => return Err(refusal(second, "ipam.config", "a network has one block")),
        };
        let known = self.networks.entry(network_name(name)).or_insert(Value::Null);
        block.into_iter().for_each(|block| *known = json!(block));
        Ok(())
    }

    /// As under Docker, the hosts of one network reach each other.
    fn contract(&mut self, agent: Option<&str>) -> Value {
        let is_used = |name: &&String| {
            self.services.values().any(|one| one.pointer(&format!("/networks/{name}")).is_some())
        };
        let used: Vec<&String> = self.networks.keys().filter(is_used).collect();
        let inside = used.iter().map(
            |name| json!({ "from": name, "to": name, "why": "they share a network of the compose file" }),
        );
        let outside = self.domains.iter().filter(|_| !used.is_empty());
        let outside =
            outside.map(|domain| json!({ "from": used, "to": domain, "why": "it is in `allow_domains`" }));
        let stage = (outside.clone().count() > 0).then(|| ("stage".to_owned(), json!("bounded")));
        let mut contract = Map::from_iter([
            ("allow".to_owned(), inside.chain(outside).collect()),
            ("networks".to_owned(), json!(self.networks)),
        ]);
        contract.extend(stage);
        let waits = self.services.values().filter_map(|one| one.get("after")?.as_object()).flatten();
        let has_no_check =
            |name: &str| self.services.get(name).is_some_and(|one| one.get("health").is_none());
        let unchecked = waits.clone().filter(|(name, until)| *until == "ready" && has_no_check(name));
        self.remarks.extend(unchecked.map(|(name, _)| format!("`{name}` counts as healthy at once, since an image's own check is not read; give it a `healthcheck.test`")));
        let jobs: Vec<String> =
            waits.filter(|(_, until)| *until == "finished").map(|(name, _)| name.clone()).collect();
        if let Some((name, Value::Object(mut own))) =
            agent.and_then(|name| self.services.shift_remove_entry(name))
        {
            own.retain(|key, _| !super::hosts::SERVICE_KEYS.contains(&key.as_str()));
            own.get_mut("names")
                .and_then(Value::as_array_mut)
                .into_iter()
                .for_each(|names| names.push(json!(name)));
            for after in self.services.values_mut().filter_map(|one| one.get_mut("after")?.as_object_mut()) {
                let remark = || format!("no service waits for `{name}`, since the agent starts last");
                self.remarks.extend(after.shift_remove(&name).map(|_| remark()));
            }
            contract.insert(AGENT.to_owned(), own.into());
        }
        for (name, service) in
            self.services.iter_mut().filter_map(|(name, one)| Some((name, one.as_object_mut()?)))
        {
            service.extend(jobs.contains(name).then(|| ("once".to_owned(), json!(true))));
            let after =
                service.get_mut("after").and_then(Value::as_object_mut).into_iter().flat_map(Map::values_mut);
            after.filter(|until| *until == "finished").for_each(|until| *until = json!("ready"));
        }
        match self
            .memory
            .iter()
            .copied()
            .sum::<Option<u64>>()
            .filter(|sum| *sum > 0 && contract.contains_key(AGENT))
        {
            Some(sum) => _ = contract.insert("limits".to_owned(), json!({ "memory": sum })),
            None if self.memory.iter().all(Option::is_none) => {}
            None => self.remarks.push(
                "`mem_limit` is not held, since not every host has one; set `limits.memory`".to_owned(),
            ),
        }
        contract.insert("services".to_owned(), json!(self.services));
        contract.into()
    }
}

/// Compose keeps networks and services apart, and has one of each called `default`.
fn network_name(name: &str) -> String {
    format!("{}-network", name.to_lowercase().replace('.', "-"))
}

fn refusal(node: &Node, key: &str, why: &str) -> Problem {
    node.problem(format!("`{key}` cannot be honoured: {why}"))
}

/// Refuses any key but those in `free`, and those in `fixed` with exactly that value.
fn only(node: &Node, free: &[&str], fixed: &[(&str, &str)]) -> Parsed<()> {
    for (key, value) in node.entries()? {
        let name = key.text()?;
        if !free.contains(&name)
            && !name.starts_with("x-")
            && !value.text().is_ok_and(|text| fixed.contains(&(name, text)))
        {
            return Err(refusal(key, name, "a range has no such thing"));
        }
    }
    Ok(())
}

/// The contract's value replaces the file's, but maps are joined, and so are the two `allow` lists.
pub(super) fn merged(under: Node, mut over: Node, depth: usize) -> Node {
    let yaml::Value::Map(lower) = under.value else { return over };
    if over.is_null() {
        over.value = yaml::Value::Map(Vec::new());
    }
    let has_an_image = over.field("image").or(over.field("build")).is_some();
    let has_a_command = over.field("command").is_some();
    if let yaml::Value::Map(upper) = &mut over.value {
        for (key, low) in lower {
            let name = key.text().unwrap_or_default();
            match upper.iter_mut().find(|(own, _)| own.text().is_ok_and(|own| own == name)) {
                Some((_, high)) if depth == 0 && name == "allow" => {
                    high.value = yaml::Value::List([high.one_or_many(), low.one_or_many()].concat());
                }
                Some((_, high)) => *high = merged(low, high.clone(), depth + 1),
                None if has_an_image && ["image", "build"].contains(&name) => {}
                None if has_an_image && has_a_command && name == "entrypoint" => {}
                None => upper.push((key, low)),
            }
        }
    }
    over
}
