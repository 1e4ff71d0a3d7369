//! `agent` and `services`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::stages::Staging;
use super::{existing_path, written_path};
use crate::error::Parsed;
use crate::fields::Fields;
use crate::model::{Command, Host, HostUser, Service};
use crate::name::{AGENT, Hostname, RANGE_DOMAIN};
use crate::preset::{self, Preset};
use crate::yaml::{Node, Value};
use crate::{target, units};

pub(super) const HOST_KEYS: &[&str] =
    &["command", "workspace", "env", "mounts", "user", "image", "isolation", "expose"];
pub(super) const AGENT_KEYS: &[&str] = &["task", "preset", "keep"];
pub(super) const SERVICE_KEYS: &[&str] = &["http", "names", "ready_within", "stages"];

const MAX_SERVICES: usize = 250;
const READY_WITHIN: Duration = Duration::from_secs(60);
/// A mount can neither replace nor lie in these.
const OWN_TREES: &[&str] = &["/proc", "/sys", "/dev", "/workspace", "/verify"];
/// A mount can lie in these, but not replace them.
const OWN_FOLDERS: &[&str] =
    &["/", "/etc", "/tmp", "/run", "/var", "/var/tmp", "/home", "/home/agent", "/root"];

pub(super) struct Agent {
    pub host: Host,
    pub task: Option<String>,
    pub preset: Option<Preset>,
    pub keep: Vec<PathBuf>,
}

/// `replacement`, unless empty, is its command.
pub(super) fn agent(node: &Node, folder: &Path, replacement: &[String]) -> Parsed<Agent> {
    let fields = node.fields("`agent`", &[HOST_KEYS, AGENT_KEYS].concat())?;
    let mut host = host(&fields, folder)?;
    if !replacement.is_empty() {
        host.command = Command::Words(replacement.to_vec());
    }
    let program = match &host.command {
        Command::Words(words) => words.first().map(String::as_str),
        Command::Shell(line) => line.split_whitespace().next(),
    };
    let guess = preset::NAMES
        .into_iter()
        .find(|name| program.is_some_and(|program| Path::new(program).ends_with(name)));
    let choices: Vec<_> =
        preset::NAMES.into_iter().map(|name| (name, Some(name))).chain([("none", None)]).collect();
    let name = fields.optional("preset", |node| node.choice("preset", &choices))?.unwrap_or(guess);
    let preset = name.and_then(Preset::named);
    let mut keep = fields.list("keep", path_in_home)?;
    keep.extend(preset.iter().flat_map(|preset| preset.keep.clone()));
    Ok(Agent { host, task: fields.optional("task", Node::string)?, preset, keep })
}

pub(super) fn path_in_home(node: &Node) -> Parsed<PathBuf> {
    let text = node.text()?;
    let path = Path::new(text.strip_prefix("~/").unwrap_or(text));
    if path.file_name().is_none() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(node
            .problem(format!("`{text}` is not a path in the host's home folder"))
            .help("write it like `.config/app/state.json`"));
    }
    Ok(path.components().collect())
}

/// The services of one stage.
#[derive(Default)]
pub(super) struct Cast {
    pub services: Vec<Service>,
    /// Those of other stages.
    pub absent: Vec<Hostname>,
    /// Names that a service has in this stage, and that lead outside in another.
    pub borrowed: Vec<Hostname>,
}

pub(super) fn services(contract: &Fields<'_>, staging: &Staging, folder: &Path) -> Parsed<Cast> {
    let entries = contract.map("services")?;
    if let Some((key, _)) = entries.get(MAX_SERVICES) {
        return Err(key.problem(format!("a range holds at most {MAX_SERVICES} services")));
    }
    let rules = [contract.list("allow", Ok)?, contract.list("ask", Ok)?].concat();
    let replies: Vec<(Hostname, Hostname)> = rules.into_iter().filter_map(replier).collect();
    let (mut cast, mut taken) = (Cast::default(), HashMap::new());
    for (key, node) in entries {
        let fields = node.fields("a service", &[HOST_KEYS, SERVICE_KEYS].concat())?;
        if !staging.admits(&fields)? {
            cast.absent.push(key.parsed(target::hostname)?);
            continue;
        }
        let mut service = service(key, &fields, folder, &mut taken)?;
        // A service that replies for a real name has that name itself only where nothing is real.
        let replies_for = |name: &Hostname| {
            replies.contains(&(service.name.clone(), name.clone())) && !name.is_of_the_range()
        };
        let (lent, own): (Vec<_>, Vec<_>) = service.names.iter().cloned().partition(replies_for);
        cast.borrowed
            .extend(if fields.get("stages").is_some() { &service.names } else { &lent[..] }.iter().cloned());
        if staging.stage.is_live() {
            service.names = own.into();
        }
        cast.services.push(service);
    }
    Ok(cast)
}

/// The service under a rule's `reply`, and the name that the rule leads to. The rule is checked later.
fn replier(rule: &Node) -> Option<(Hostname, Hostname)> {
    let service = Hostname::parse(rule.field("reply")?.field("service")?.text().ok()?)?;
    Some((service, Hostname::parse(&target::Parts::split(rule.field("to")?.text().ok()?, false).ok()?.host)?))
}

fn service(
    key: &Node,
    fields: &Fields<'_>,
    folder: &Path,
    taken: &mut HashMap<Hostname, usize>,
) -> Parsed<Service> {
    let name = key.parsed(target::hostname)?;
    if name.as_str().contains('.') {
        return Err(key
            .problem("a service's own name cannot hold a dot")
            .help(format!("give it a short name, and add `names: [{name}]`")));
    }
    let long = key.parsed(|_| target::hostname(&format!("{name}.{RANGE_DOMAIN}")))?;
    let more = fields.list("names", |node| Ok((node.parsed(target::hostname)?, node)))?;
    let mut names = Vec::new();
    for (alias, node) in [(name.clone(), key), (long, key)].into_iter().chain(more) {
        if names.contains(&alias) {
            continue;
        }
        if alias.as_str() == AGENT || alias.is_localhost() {
            return Err(node.problem(format!("the name `{alias}` is reserved")).help("choose another"));
        }
        if let Some(line) = taken.insert(alias.clone(), node.span.line) {
            return Err(node
                .problem(format!("two services have the name `{alias}`"))
                .help(format!("the other is on line {line}; letter case does not tell names apart")));
        }
        names.push(alias);
    }
    Ok(Service {
        name,
        names: names.into(),
        host: host(fields, folder)?,
        http: fields.optional("http", |node| node.parsed(target::port))?,
        ready_within: (fields.optional("ready_within", |node| node.parsed(units::duration))?)
            .unwrap_or(READY_WITHIN),
    })
}

fn host(fields: &Fields<'_>, folder: &Path) -> Parsed<Host> {
    fields.optional("image", |node| node.choice("image", &[("host", ())]))?;
    fields.optional("isolation", |node| node.choice("isolation", &[("namespaces", ())]))?;
    let users = [("agent", HostUser::Agent), ("root", HostUser::Root)];
    Ok(Host {
        command: command(fields.required("command", "[program, argument]")?)?,
        workspace: fields.optional("workspace", |node| workspace(node, folder))?,
        env: env(fields.map("env")?)?,
        expose: fields.list("expose", Node::string)?,
        mounts: fields.list("mounts", |node| mount(node, folder))?,
        user: fields.optional("user", |node| node.choice("user", &users))?.unwrap_or(HostUser::Agent),
    })
}

pub(super) fn command(node: &Node) -> Parsed<Command> {
    let words: Vec<String> = node.one_or_many().iter().map(Node::string).collect::<Parsed<_>>()?;
    if words.first().is_none_or(|program| program.trim().is_empty()) {
        return Err(node
            .problem("the command is empty")
            .help("write `[program, argument]`, or a line for sh"));
    }
    Ok(match node.value {
        Value::List(_) => Command::Words(words),
        _ => Command::Shell(words.concat()),
    })
}

fn workspace(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let path = existing_path(node, folder)?;
    if !path.is_dir() {
        return Err(node
            .problem(format!("{} is not a folder", path.display()))
            .help("name the folder that holds it"));
    }
    Ok(path)
}

fn env(entries: &[(Node, Node)]) -> Parsed<BTreeMap<String, String>> {
    entries.iter().map(|(key, value)| Ok((variable_name(key)?, value.string()?))).collect()
}

pub(super) fn variable_name(node: &Node) -> Parsed<String> {
    match node.string()? {
        name if name.is_empty() || name.contains(['=', '$']) => Err(node
            .problem(format!("`{name}` cannot name a variable"))
            .help("write the name alone, with no `=` or `$`")),
        name => Ok(name),
    }
}

/// A mount is shown under the path that was written, even when that path is a link.
fn mount(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let real = existing_path(node, folder)?;
    if !real.is_dir() && !real.is_file() {
        return Err(node
            .problem(format!("{} is not a folder or a plain file", real.display()))
            .help("a socket, pipe or device would be a way out of the range"));
    }
    let written = written_path(node, folder)?;
    let climbs = written.components().any(|part| part == Component::ParentDir);
    let shown = if climbs { real.clone() } else { written.components().collect() };
    for path in [&shown, &real] {
        if OWN_TREES.iter().any(|own| path.starts_with(own))
            || OWN_FOLDERS.iter().any(|own| path == Path::new(own))
        {
            return Err(node
                .problem(format!("{} cannot be mounted: each host has its own", path.display()))
                .help("mount just the folder that the command needs, from another place"));
        }
    }
    Ok(shown)
}
