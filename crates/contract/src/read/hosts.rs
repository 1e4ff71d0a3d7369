//! `agent` and `services`.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::stages::Staging;
use super::strings;
use super::{existing_path, written_path};
use crate::error::Parsed;
use crate::fields::Fields;
use crate::model::{Command, Host, HostUser, Isolation, Service};
use crate::name::{AGENT, Hostname, RANGE_DOMAIN};
use crate::network::{Ports, Protocol};
use crate::preset::{self, Preset};
use crate::yaml::{Node, Value};
use crate::{target, units};

pub(super) const HOST_KEYS: &[&str] = &[
    "command",
    "workspace",
    "env",
    "mounts",
    "user",
    "image",
    "isolation",
    "expose",
    "build",
    "entrypoint",
    "workdir",
    "volumes",
    "hosts",
    "names",
    "networks",
    "ports",
    "needs",
];
pub(super) const AGENT_KEYS: &[&str] = &["task", "preset", "keep", "workspace_mode"];
pub(super) const SERVICE_KEYS: &[&str] = &[
    "http",
    "ready_within",
    "stages",
    "after",
    "health",
    "once",
    "decoy",
    "use",
    "prepare",
    "gives",
    "feed",
    "mirror",
    "locks",
];
pub(super) const MOUNT_KEYS: &[&str] = &["from", "to"];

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
    pub name: Hostname,
    pub names: Vec<Hostname>,
}

/// `replacement`, unless empty, is its command.
pub(super) fn agent(node: &Node, folder: &Path, replacement: &[String]) -> Parsed<Agent> {
    let fields = node.fields("`agent`", &[HOST_KEYS, AGENT_KEYS].concat())?;
    let mut host = host(&fields, folder)?;
    host.overlays = fields.optional("workspace_mode", |node| overlays(node, &host))?.unwrap_or(false);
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
    let name = target::hostname(AGENT)?;
    let names = [vec![name.clone()], fields.list("names", |node| node.parsed(target::hostname))?].concat();
    Ok(Agent { name, names, host, task: fields.optional("task", strings::task)?, preset, keep })
}

fn overlays(node: &Node, host: &Host) -> Parsed<bool> {
    match node.choice("workspace_mode", &[("copy", false), ("overlay", true)])? {
        true if host.workspace.is_none() => Err(node.problem("an overlay needs a `workspace`")),
        true if host.isolation != Isolation::Namespaces => {
            Err(node.problem("an overlay works only with `isolation: namespaces`").help("use `copy`"))
        }
        overlays => Ok(overlays),
    }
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
    /// What each was read from.
    pub entries: Vec<Node>,
    /// Those that are tool servers.
    pub tools: Vec<Hostname>,
    /// Those of other stages.
    pub absent: Vec<Hostname>,
    /// Names that a service has in this stage, and that lead outside in another.
    pub borrowed: Vec<Hostname>,
}

/// `agents_names` are taken already.
pub(super) fn services(
    contract: &Fields<'_>,
    agents_names: &[Hostname],
    staging: &Staging,
    folder: &Path,
) -> Parsed<Cast> {
    let hosted = contract.map("tools")?.iter().filter(|(_, node)| node.field("url").is_none());
    let entries: Vec<_> = contract
        .map("services")?
        .iter()
        .map(|one| (one, false))
        .chain(hosted.map(|one| (one, true)))
        .collect();
    if let Some(((key, _), _)) = entries.get(MAX_SERVICES) {
        return Err(key.problem(format!("a range holds at most {MAX_SERVICES} services")));
    }
    let rules = [contract.list("allow", Ok)?, contract.list("ask", Ok)?].concat();
    let replies: Vec<(Hostname, Hostname)> = rules.into_iter().filter_map(replier).collect();
    let line = contract.get("agent").map_or(0, |agent| agent.span.line);
    let (mut cast, mut taken) =
        (Cast::default(), agents_names.iter().map(|name| (name.clone(), line)).collect());
    for ((key, node), is_a_tool) in entries {
        let node = &if is_a_tool {
            super::tools::laid_under(node)?
        } else {
            super::catalogue::laid_under(node, folder)?
        };
        let fields = match is_a_tool {
            true => node.fields("a tool server", super::tools::HOSTED_KEYS)?,
            false => node.fields("a service", &[HOST_KEYS, SERVICE_KEYS].concat())?,
        };
        if !staging.admits(&fields)? {
            cast.absent.push(key.parsed(target::hostname)?);
            continue;
        }
        let mut service = service(key, &fields, folder, &mut taken)?;
        if is_a_tool {
            service.port = Some(Ports::one(Protocol::Tcp, *service.http.get_or_insert(crate::BRIDGE_PORT)));
            cast.tools.push(service.name.clone());
        }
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
        cast.entries.push(node.clone());
    }
    super::order::settle(&mut cast)?;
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
        if alias.as_str() == AGENT || alias.as_str() == crate::TOOLS_HOST || alias.is_localhost() {
            return Err(node.problem(format!("the name `{alias}` is reserved")).help("choose another"));
        }
        if let Some(line) = taken.insert(alias.clone(), node.span.line) {
            return Err(node
                .problem(format!("two services have the name `{alias}`"))
                .help(format!("the other is on line {line}; letter case does not tell names apart")));
        }
        names.push(alias);
    }
    let http = fields.optional("http", |node| node.parsed(target::port))?;
    let first = fields.list("ports", |node| node.parsed(Ports::parse))?.first().copied();
    let once = fields.optional("once", Node::flag)?.unwrap_or(false);
    if let Some(node) = fields.get("http").filter(|_| once) {
        return Err(node
            .problem("a service that runs `once` has ended before the agent starts")
            .help("remove `http`, or `once`"));
    }
    Ok(Service {
        name,
        names: names.into(),
        host: Host { script: super::catalogue::script(fields.node), ..host(fields, folder)? },
        feed: Vec::new(),
        http,
        port: http
            .map(|port| Ports::one(Protocol::Tcp, port))
            .or(first.filter(|one| one.first == one.last && !once)),
        health: fields.optional("health", command)?.filter(|_| !once),
        once,
        prepare: fields.optional("prepare", command)?,
        gives: env(fields.map("gives")?)?,
        after: Vec::new(),
        ready_within: (fields.optional("ready_within", |node| node.parsed(units::duration))?)
            .unwrap_or(READY_WITHIN),
    })
}

fn host(fields: &Fields<'_>, folder: &Path) -> Parsed<Host> {
    let tiers = Isolation::ALL.map(|tier| (tier.name(), tier));
    let isolation = fields
        .optional("isolation", |node| node.choice("isolation", &tiers))?
        .unwrap_or(Isolation::Namespaces);
    let image = super::images::image(fields, folder)?;
    let (command, user) = match (&image, fields.get("entrypoint")) {
        (Some(_), _) => (
            fields.optional("command", command)?.unwrap_or(Command::Words(Vec::new())),
            HostUser::OfImage(fields.optional("user", Node::statement)?),
        ),
        (None, Some(node)) => {
            return Err(node.problem("only an image has an entry point").help("use `command`"));
        }
        (None, None) => {
            let is_root =
                fields.optional("user", |node| node.choice("user", &[("agent", false), ("root", true)]))?;
            (
                command(fields.required("command", "[program, argument]")?)?,
                if is_root == Some(true) { HostUser::Root } else { HostUser::Agent },
            )
        }
    };
    let (moved, mounts): (Vec<&Node>, Vec<&Node>) =
        fields.list("mounts", Ok)?.into_iter().partition(|node| node.is_map());
    let placed = |node: &Node| {
        let fields = node.fields("a mount", MOUNT_KEYS)?;
        Ok((
            plain(fields.required("from", "./data")?, folder)?,
            path_in_host(fields.required("to", "/data")?)?,
        ))
    };
    let volume = |(key, path): &(Node, Node)| Ok((key.parsed(target::hostname)?, path_in_host(path)?));
    let entry = |(key, node): &(Node, Node)| {
        let address = node
            .text()?
            .trim()
            .parse()
            .map_err(|_| node.problem("expected an address, such as 127.0.0.1"))?;
        Ok((key.parsed(target::hostname)?, address))
    };
    let workdir = |node: &Node| Ok(Path::new("/workspace").join(node.statement()?));
    Ok(Host {
        command,
        needs: super::images::needs(fields)?,
        script: None,
        isolation,
        image,
        entrypoint: fields
            .optional("entrypoint", |node| node.one_or_many().iter().map(Node::string).collect())?,
        workdir: fields.optional("workdir", workdir)?,
        workspace: fields.optional("workspace", |node| workspace(node, folder))?,
        overlays: false,
        env: env(fields.map("env")?)?,
        expose: fields.list("expose", Node::string)?,
        mounts: mounts.into_iter().map(|node| mount(node, folder)).collect::<Parsed<_>>()?,
        placed: moved.into_iter().map(placed).collect::<Parsed<_>>()?,
        volumes: fields.map("volumes")?.iter().map(volume).collect::<Parsed<_>>()?,
        hosts: fields.map("hosts")?.iter().map(entry).collect::<Parsed<_>>()?,
        user,
    })
}

fn is_its_own(path: &Path) -> bool {
    OWN_TREES.iter().any(|own| path.starts_with(own)) || OWN_FOLDERS.iter().any(|own| path == Path::new(own))
}

fn path_in_host(node: &Node) -> Parsed<PathBuf> {
    let path: PathBuf = Path::new(node.text()?).components().collect();
    match path.is_absolute() && !path.components().any(|part| part == Component::ParentDir) {
        true if is_its_own(&path) => {
            Err(node.problem(format!("nothing can be mounted at {}: each host has its own", path.display())))
        }
        true => Ok(path),
        false => Err(node.problem("expected a full path in the host, such as /data")),
    }
}

pub(super) fn command(node: &Node) -> Parsed<Command> {
    let words: Vec<String> = node.one_or_many().iter().map(strings::argument).collect::<Parsed<_>>()?;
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

pub(super) fn env(entries: &[(Node, Node)]) -> Parsed<BTreeMap<String, String>> {
    entries
        .iter()
        .map(|(key, value)| Ok((variable_name(key)?, strings::value(key.text()?, value)?)))
        .collect()
}

pub(super) fn variable_name(node: &Node) -> Parsed<String> {
    match node.string()? {
        name if name.is_empty() || name.contains(['=', '$']) => Err(node
            .problem(format!("`{name}` cannot name a variable"))
            .help("write the name alone, with no `=` or `$`")),
        name => Ok(name),
    }
}

/// A folder or file of this machine that a host may be shown.
fn plain(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let real = existing_path(node, folder)?;
    if !real.is_dir() && !real.is_file() {
        return Err(node
            .problem(format!("{} is not a folder or a plain file", real.display()))
            .help("a socket, pipe or device would be a way out of the range"));
    }
    not_its_own(node, real)
}

fn not_its_own(node: &Node, path: PathBuf) -> Parsed<PathBuf> {
    if is_its_own(&path) {
        return Err(node
            .problem(format!("{} cannot be mounted: each host has its own", path.display()))
            .help("mount just the folder that the command needs, from another place"));
    }
    Ok(path)
}

/// A mount is shown under the path that was written, even when that path is a link.
fn mount(node: &Node, folder: &Path) -> Parsed<PathBuf> {
    let (real, written) = (plain(node, folder)?, written_path(node, folder)?);
    let climbs = written.components().any(|part| part == Component::ParentDir);
    not_its_own(node, if climbs { real } else { written.components().collect() })
}
