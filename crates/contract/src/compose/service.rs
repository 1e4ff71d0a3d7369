//! One service of a compose file, as a host of the contract.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::project::{Project, network_name};
use super::refusal::{only, refusal};
use super::variables::Variables;
use super::volumes;
use crate::read::paths::existing_path;
use crate::syntax::{self, Node, Parsed, nearest, units};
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
const IGNORED: &[&str] =
    &["init", "expose", "labels", "logging", "pull_policy", "stop_grace_period", "stop_signal"];
/// Each with the one value that a host has.
const FIXED: &[(&str, &str)] = &[
    ("privileged", "false"),
    ("read_only", "false"),
    ("runtime", "runc"),
    ("restart", "no"),
    ("scale", "1"),
];
/// These are not carried out, and each has a warning that says so.
const REMARKS: &[(&str, &str)] = &[
    ("cpus", "is not held: a range has no limit on processor time"),
    ("shm_size", "is not held apart: shared memory counts toward `limits.memory`"),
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
    memory: Option<u64>,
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
    let (host, names, networks, env, memory) = Default::default();
    let container = Container { name: name.to_owned(), takes_images_check: true, ..Container::default() };
    let mut reader = Reader { project, folder, variables, host, names, networks, env, memory, container };
    let mut entries: Vec<_> = node.entries()?.iter().collect();
    // `environment` wins over `env_file`, so it is read last.
    entries.sort_by_key(|(key, _)| key.is("environment"));
    for (key, value) in entries {
        reader.key(node, key, value)?;
    }
    let Reader { project, mut host, names, mut networks, env, memory, mut container, .. } = reader;
    if !host.contains_key("image") && !host.contains_key("build") {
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
    project.memory.push(memory);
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

/// A list as it is, or a line split as a shell would split it, with no shell to run it.
fn words(node: &Node) -> Parsed<Vec<String>> {
    match &node.value {
        syntax::Value::Text(line) => shlex::split(line).ok_or_else(|| node.problem("a quote is not closed")),
        _ => node.one_or_many().iter().map(Node::string).collect(),
    }
}

/// A map, or a list of `name=value`. A name with no value is left out.
fn pairs(node: &Node, separators: &[char]) -> Parsed<Vec<(String, String)>> {
    if node.is_map() {
        let given = node.entries()?.iter().filter(|(_, value)| !value.is_null());
        return given.map(|(key, value)| Ok((key.string()?, value.string()?))).collect();
    }
    let lines = node.one_or_many().iter().map(Node::text).collect::<Parsed<Vec<_>>>()?;
    Ok(lines
        .iter()
        .filter_map(|line| line.split_once(separators))
        .map(|(a, b)| (a.to_owned(), b.to_owned()))
        .collect())
}

/// A list of names, or a map of them with their settings.
fn named(node: &Node) -> Parsed<Vec<(&Node, Option<&Node>)>> {
    Ok(match node.is_map() {
        true => node.entries()?.iter().map(|(key, value)| (key, Some(value))).collect(),
        false => node.one_or_many().iter().map(|name| (name, None)).collect(),
    })
}

/// Reads a size. To Compose, `gb` is a power of 1024 too.
fn size(node: &Node) -> Parsed<u64> {
    node.parsed(|text| units::size(text.trim().trim_end_matches(['b', 'B'])))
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
            "network_mode" if ["none", "bridge"].contains(&node.text()?) => {}
            "networks" => {
                for (name, settings) in named(node)? {
                    self.network(name, settings)?;
                }
            }
            "depends_on" => self.depends_on(node)?,
            "healthcheck" => self.healthcheck(node)?,
            "volumes" => volumes::read(node, self.project, self.folder, &mut self.host)?,
            "mem_limit" => self.memory = Some(size(node)?),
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
            only(node, &["context", "dockerfile", "args", "target", "labels", "tags"], &[])?;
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
        self.set("after", named(node)?.into_iter().map(entry).collect::<Parsed<Value>>()?);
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
                "memory" => self.memory = Some(size(value)?),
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
