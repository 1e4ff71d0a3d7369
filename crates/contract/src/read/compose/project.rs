//! The sections of a compose file and of those that it includes.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::variables::Variables;
use super::{network_name, only, refusal, service};
use crate::Container;
use crate::error::{Parsed, Problem, Span};
use crate::name::AGENT;
use crate::read::existing_path;
use crate::yaml::{self, Node};

const MAX_INCLUDES: usize = 64;

/// All that the files hold, in the contract's words.
#[derive(Default)]
pub(super) struct Project {
    pub services: Map<String, Value>,
    pub networks: Map<String, Value>,
    /// The service with `x-default`.
    pub default: Option<String>,
    /// Each service's `mem_limit`, in bytes.
    pub memory: Vec<Option<u64>>,
    /// Inspect's `allow_domains`.
    pub domains: Vec<String>,
    pub remarks: Vec<String>,
    pub files: Vec<PathBuf>,
    pub env_files: Vec<PathBuf>,
    /// What a bind may come from.
    pub homes: Vec<PathBuf>,
    pub containers: Vec<Container>,
    /// The tags of the images that services build, each with its `build`.
    pub built: Vec<(String, Value)>,
}

impl Project {
    pub fn read(&mut self, file: &Path, given: &Variables<'_>, span: Span) -> Parsed<()> {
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
    fn sections(&mut self, root: &Node, folder: &Path, variables: &Variables<'_>) -> Parsed<Vec<PathBuf>> {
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

    /// An image that one service builds is not looked for elsewhere when another names it.
    pub fn share_builds(&mut self) {
        let plain = |name: &str| name.trim_start_matches("local:").trim_end_matches(":latest").to_owned();
        for service in self.services.values_mut().filter_map(Value::as_object_mut) {
            let image = service.get("image").and_then(Value::as_str).map(plain);
            if let Some((_, build)) = self.built.iter().find(|(tag, _)| Some(plain(tag)) == image) {
                service.shift_remove("image");
                service.insert("build".to_owned(), build.clone());
            }
        }
    }

    /// Each service that waits, the one that it waits for, and until what.
    pub fn waits(&self) -> Vec<(&String, &String, &Value)> {
        let mut waits = Vec::new();
        for (name, service) in &self.services {
            let after = service.get("after").and_then(Value::as_object).into_iter().flatten();
            waits.extend(after.map(|(other, until)| (name, other, until)));
        }
        waits
    }

    /// As under Docker, the hosts of one network reach each other.
    pub fn contract(&mut self, agent: Option<&str>) -> Value {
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
        let jobs = self.waits().into_iter().filter(|(.., until)| *until == "finished");
        let jobs: Vec<String> = jobs.map(|(_, name, _)| name.clone()).collect();
        if let Some((name, Value::Object(mut own))) =
            agent.and_then(|name| self.services.shift_remove_entry(name))
        {
            own.retain(|key, _| !crate::read::hosts::SERVICE_KEYS.contains(&key.as_str()));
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
