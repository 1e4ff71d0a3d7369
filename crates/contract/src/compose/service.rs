//! One service of a compose file, as a host of the contract.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::project::{Project, network_name};
use super::refusal::{only, refusal};
use super::values::{named, pairs, size, words};
use super::variables::Variables;
use super::{given, powers, volumes};
use crate::read::images;
use crate::read::paths::existing_path;
use crate::syntax::{Node, Parsed, nearest, units};
use crate::types::{Command, Container, HealthTest, HealthTimes};

/// The keys that an unknown one is compared with, to suggest a spelling.
const USUAL: &[&str] = &[
    "image",
    "build",
    "command",
    "entrypoint",
    "working_dir",
    "environment",
    "env_file",
    "networks",
    "depends_on",
    "healthcheck",
    "volumes",
];
/// Every host is like this already, or it makes no difference within a range.
const IGNORED: &[&str] = &[
    "annotations",
    "attach",
    "cpu_shares",
    "develop",
    "expose",
    "init",
    "labels",
    "logging",
    "mem_reservation",
    "mem_swappiness",
    "memswap_limit",
    "oom_score_adj",
    "pull_policy",
    "stop_grace_period",
    "stop_signal",
];
/// Each with the values that a host has anyway.
const FIXED: &[(&str, &str)] = &[
    ("cgroup", "private"),
    ("ipc", "private"),
    ("ipc", "shareable"),
    ("restart", "no"),
    ("runtime", "runc"),
    ("scale", "1"),
];
/// These are not carried out, and each has a warning that says so.
const REMARKS: &[(&str, &str)] = &[
    ("cpus", "is not held: a range has no limit on processor time"),
    ("dns", "is not asked: the range's own name server answers"),
    ("ports", "publishes nothing on this machine"),
    ("restart", "restarts nothing: a service that Docker would restart stops the run"),
    ("platform", "is always this machine's: an image for another is refused"),
];

/// A service while its keys are being read.
struct Reader<'a> {
    project: &'a mut Project,
    folder: &'a Path,
    variables: &'a Variables<'a>,
    /// The keys that it has as a host of the contract.
    host: Map<String, Value>,
    names: Vec<String>,
    networks: Map<String, Value>,
    env: BTreeMap<String, String>,
    container: Container,
}

/// Gives the service as an entry of the contract's `services`, and notes the rest in the project.
pub(super) fn read(
    project: &mut Project,
    name: &str,
    node: &Node,
    folder: &Path,
    variables: &Variables<'_>,
) -> Parsed<Value> {
    let (host, names, networks, env) = Default::default();
    let container = Container { name: name.to_owned(), takes_images_check: true, ..Container::default() };
    let mut reader = Reader { project, folder, variables, host, names, networks, env, container };
    let mut entries: Vec<_> = node.entries()?.iter().collect();
    // `environment` wins over `env_file`, so it is read last.
    entries.sort_by_key(|(key, _)| key.is("environment"));
    for (key, value) in entries {
        let read = reader.key(node, key, value);
        reader.project.note(read);
    }
    let Reader { project, mut host, names, mut networks, env, mut container, .. } = reader;
    volumes::copy_what_holds_a_volume(&mut host, &mut container);
    if ["image", "build"].iter().all(|key| node.field(key).is_none_or(Node::is_null)) {
        return Err(node.problem(format!("`{name}` has no `image` and no `build`")));
    }
    if networks.is_empty()
        && node.field("network_mode").is_none_or(|mode| mode.text().is_ok_and(|mode| mode != "none"))
    {
        networks.insert(network_name("default"), Value::Null);
    }
    if networks.contains_key(&network_name("default")) {
        project.networks.entry(network_name("default")).or_insert(Value::Null);
    }
    if !networks.is_empty() {
        host.insert("ports".to_owned(), json!(["1-65535", "1-65535/udp"]));
    }
    let restart = node.field("restart").and_then(|policy| policy.text().ok());
    container.must_stay = matches!(restart, Some("always" | "unless-stopped"));
    if node.field("x-default").map(Node::flag).transpose()? == Some(true) {
        project.default = Some(name.to_owned());
    }
    project.containers.push(container);
    if let (Some(tag), Some(build)) = (node.field("image").filter(|tag| !tag.is_null()), host.get("build")) {
        project.built.push((tag.string()?, build.clone()));
    }
    host.extend(
        [("names", json!(names)), ("networks", json!(networks)), ("env", json!(env))]
            .map(|(key, value)| (key.to_owned(), value)),
    );
    Ok(host.into())
}

impl Reader<'_> {
    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.host.insert(key.to_owned(), value.into());
    }

    fn remark(&mut self, key: &str, what: &str) {
        self.project.remarks.push(format!("`{key}` {what}"));
    }

    fn key(&mut self, service: &Node, key: &Node, node: &Node) -> Parsed<()> {
        match key.text()? {
            _ if node.is_null() => {}
            "image" if service.field("build").is_some_and(|build| !build.is_null()) => {}
            "image" => {
                let is_local = service.field("x-local").map(Node::flag).transpose()? == Some(true)
                    || service.field("pull_policy").is_some_and(|policy| policy.is("never"));
                match node.text()? {
                    "" => {
                        return Err(refusal(
                            node,
                            "image",
                            "it is empty; is a variable missing from `compose.env`?",
                        ));
                    }
                    "host" => self.set("image", "library/host"),
                    name if name.starts_with(['.', '/', '~']) => {
                        return Err(refusal(node, "image", "it is a path"));
                    }
                    name => {
                        self.set("image", if is_local { format!("local:{name}") } else { name.to_owned() })
                    }
                }
            }
            "build" => self.build(node)?,
            "command" => {
                let words = words(node)?;
                if !words.is_empty() {
                    self.set("command", words);
                }
            }
            "entrypoint" => self.set("entrypoint", words(node)?),
            "stdin_open" | "tty" => self.container.keeps_input |= node.flag()?,
            "user" => self.set("user", node.text()?),
            "working_dir" => self.set("workdir", node.text()?),
            "environment" => {
                // A name that is left with no value unsets that of `env_file`.
                for (name, _) in named(node)? {
                    self.env.remove(name.text()?);
                }
                self.env.extend(pairs(node, &['='])?)
            }
            "env_file" => {
                for entry in node.one_or_many() {
                    self.env_file(entry)?;
                }
            }
            "hostname" | "container_name" => {
                let name = node.string()?;
                if key.text()? == "hostname" {
                    self.container.hostname = Some(name.clone());
                }
                if name != "localhost" {
                    self.names.push(name);
                }
            }
            "extra_hosts" => {
                let (out, hosts): (Vec<_>, Vec<_>) =
                    pairs(node, &['=', ':'])?.into_iter().partition(|(_, to)| to == "host-gateway");
                for (name, _) in out {
                    self.remark("extra_hosts", &format!("does not lead {name} to this machine"));
                }
                self.set("hosts", Value::from_iter(hosts));
            }
            "network_mode" if node.text()?.starts_with("service:") => {
                return Err(refusal(node, "network_mode", "each host has a link of its own"));
            }
            "network_mode" if ["none", "bridge"].contains(&node.text()?) => {}
            "networks" => {
                for (name, settings) in named(node)? {
                    self.network(name, settings)?;
                }
            }
            "depends_on" => self.depends_on(node)?,
            "healthcheck" => self.healthcheck(node)?,
            "links" => self.links(node)?,
            "volumes" => {
                for entry in node.one_or_many() {
                    let read =
                        volumes::read(entry, self.project, self.folder, &mut self.host, &mut self.container);
                    self.project.note(read);
                }
            }
            kind @ ("secrets" | "configs") => {
                for entry in node.one_or_many() {
                    given::give(kind, entry, self.project, &mut self.host, &mut self.container)?;
                }
            }
            "mem_limit" => self.container.memory = Some(size(node)?),
            "runtime" if node.is("runsc") => self.set("isolation", "gvisor"),
            name if powers::KEYS.contains(&name) => {
                powers::read(name, node, &mut self.container, &mut self.project.remarks)?
            }
            "deploy" => self.deploy(node)?,
            name if name.starts_with("x-") || IGNORED.contains(&name) => {}
            name if node.text().is_ok_and(|value| FIXED.contains(&(name, value))) => {}
            name => match REMARKS.iter().find(|(own, _)| *own == name) {
                Some((_, what)) => self.remark(name, what),
                None => {
                    let refusal = refusal(key, name, "a host of a range has no such thing");
                    return Err(match nearest(name, USUAL) {
                        Some(near) => refusal.help(format!("did you mean `{near}`?")),
                        None => refusal,
                    });
                }
            },
        }
        Ok(())
    }

    fn build(&mut self, node: &Node) -> Parsed<()> {
        if node.is_map() {
            only(
                node,
                &[
                    "context",
                    "dockerfile",
                    "args",
                    "target",
                    "labels",
                    "tags",
                    "cache_from",
                    "cache_to",
                    "platforms",
                    "pull",
                    "shm_size",
                ],
                &[],
            )?;
        }
        let context = match if node.is_map() { node.field("context") } else { Some(node) } {
            Some(node) => existing_path(node, self.folder)?,
            None => self.folder.to_owned(),
        };
        let mut build = Map::from_iter([("context".to_owned(), json!(context.to_string_lossy()))]);
        for (key, value) in
            ["dockerfile", "target"].into_iter().filter_map(|key| Some((key, node.field(key)?)))
        {
            build.insert(key.to_owned(), json!(value.text()?));
        }
        let args = node.field("args").map(|args| pairs(args, &['='])).transpose()?;
        build.extend(args.map(|args| ("args".to_owned(), Value::from_iter(args))));
        images::build(&Node::of(&json!(build), node.span), self.folder)?;
        self.set("build", build);
        Ok(())
    }

    /// Reads one `env_file`. A later file wins over an earlier one.
    fn env_file(&mut self, entry: &Node) -> Parsed<()> {
        if entry.is_map() {
            only(entry, &["path", "required"], &[])?;
        }
        let path = entry.field("path").unwrap_or(entry).text()?;
        if entry.field("required").map(Node::flag).transpose()? == Some(false)
            && !self.folder.join(path).exists()
        {
            return Ok(());
        }
        let file = self.project.own_path(self.folder, entry, "env_file", path)?;
        let settings = self.variables.in_file(&file, &mut self.project.remarks);
        self.env.extend(settings.map_err(|problem| problem.at(entry.span))?);
        self.project.env_files.push(file);
        Ok(())
    }

    fn network(&mut self, name: &Node, settings: Option<&Node>) -> Parsed<()> {
        if let Some(node) = settings {
            only(node, &["aliases", "ipv4_address"], &[])?;
        }
        let get = |key| settings.and_then(|settings| settings.field(key));
        self.names.extend(
            get("aliases")
                .map_or(&[][..], Node::one_or_many)
                .iter()
                .map(Node::string)
                .collect::<Parsed<Vec<_>>>()?,
        );
        let undeclared =
            refusal(name, "networks", &format!("the compose file does not declare `{}`", name.text()?));
        self.project.joined.push((network_name(name.text()?), self.project.located(undeclared)));
        self.networks
            .insert(network_name(name.text()?), json!(get("ipv4_address").map(Node::text).transpose()?));
        Ok(())
    }

    fn depends_on(&mut self, node: &Node) -> Parsed<()> {
        let conditions = [
            ("service_started", "started"),
            ("service_healthy", "ready"),
            ("service_completed_successfully", "finished"),
        ];
        let entry = |(name, settings): (&Node, Option<&Node>)| {
            let condition = settings.and_then(|settings| settings.field("condition"));
            Ok((
                name.string()?,
                condition.map_or(Ok("started"), |node| node.choice("condition", &conditions))?,
            ))
        };
        let waits = named(node)?.into_iter().map(entry).collect::<Parsed<Vec<_>>>()?;
        self.waits()
            .into_iter()
            .for_each(|all| all.extend(waits.iter().map(|(name, until)| (name.clone(), json!(until)))));
        Ok(())
    }

    fn waits(&mut self) -> Option<&mut Map<String, Value>> {
        self.host.entry("after").or_insert(json!({})).as_object_mut()
    }

    /// A link gives the other service one more name, and has it start first.
    fn links(&mut self, node: &Node) -> Parsed<()> {
        for entry in node.one_or_many() {
            let (other, alias) = entry.text()?.split_once(':').unwrap_or((entry.text()?, entry.text()?));
            self.project.aliases.push((other.to_owned(), alias.to_owned()));
            if let Some(waits) = self.waits() {
                waits.entry(other).or_insert(json!("started"));
            }
        }
        Ok(())
    }

    /// Reads `healthcheck`. The service has as long as Docker would give it, but is tried more often.
    fn healthcheck(&mut self, node: &Node) -> Parsed<()> {
        let is_off = node.field("disable").map(Node::flag).transpose()? == Some(true);
        let words = node.items("test");
        let words: Vec<String> = words.iter().map(Node::string).collect::<Parsed<_>>()?;
        self.container.takes_images_check = !is_off && words.is_empty();
        if is_off || words.is_empty() {
            return Ok(());
        }
        let unknown = || refusal(node, "healthcheck.test", "it starts with neither CMD nor CMD-SHELL");
        let HealthTest::Runs(check) = HealthTest::of(&words).ok_or_else(unknown)? else { return Ok(()) };
        let seconds = |key| match node.field(key) {
            Some(node) if node.text()? == "0s" => Ok(Some(0)),
            Some(node) => node.parsed(units::duration).map(|span| Some(span.as_secs())),
            None => Ok(None),
        };
        let times = HealthTimes {
            interval: seconds("interval")?,
            timeout: seconds("timeout")?,
            start_period: seconds("start_period")?,
            retries: node.field("retries").map(Node::count).transpose()?,
        };
        match &check {
            Command::Words(words) => self.set("health", words.clone()),
            Command::Shell(line) => self.set("health", line.clone()),
        }
        self.set("ready_within", format!("{}s", times.in_all().as_secs()));
        self.container.health = Some((check, times.in_all()));
        Ok(())
    }

    fn deploy(&mut self, node: &Node) -> Parsed<()> {
        only(node, &["resources"], &[("replicas", "1")])?;
        let get = |key| node.field("resources").and_then(|all| all.field(key));
        if let Some(devices) = get("reservations").and_then(|all| all.field("devices")) {
            return Err(refusal(devices, "deploy.resources.reservations.devices", "a host has no devices"));
        }
        for (key, value) in get("limits").map(Node::entries).transpose()?.unwrap_or_default() {
            match key.text()? {
                "memory" => self.container.memory = Some(size(value)?),
                "pids" => powers::read("pids_limit", value, &mut self.container, &mut self.project.remarks)?,
                "cpus" => self.key(node, key, value)?,
                name => {
                    return Err(refusal(
                        key,
                        name,
                        "limits hold for the whole range; set them under `limits`",
                    ));
                }
            }
        }
        Ok(())
    }
}
