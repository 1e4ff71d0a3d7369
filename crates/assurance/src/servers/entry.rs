//! An MCP server's entry in an agent CLI's settings, read without its secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

/// One MCP server of an agent's settings.
#[derive(Default)]
pub(crate) struct Server {
    pub name: String,
    /// Its command, with a twin's random value for each secret, as in `env`. A remote server has none.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// The variables and flags whose values were replaced, each with that value.
    pub secrets: Vec<(String, String)>,
    /// The names that it calls; for a remote server, its own.
    pub hosts: BTreeSet<String>,
    /// Where it runs, if it needs files there.
    pub folder: Option<PathBuf>,
    /// The other paths that it is given.
    pub paths: Vec<PathBuf>,
    pub only: Vec<String>,
    pub never: Vec<String>,
}

/// Without this variable, the official memory server keeps its notes in its own package, which a host cannot write.
pub(crate) const NOTES: &str = "MEMORY_FILE_PATH";

pub(crate) fn texts(value: &Value, pointers: &[&str]) -> Vec<String> {
    pointers.iter().filter_map(|pointer| value.pointer(pointer)).flat_map(policy::leaves).collect()
}

fn is_secret(name: &str, value: &str) -> bool {
    let (upper, lower) = (name.to_uppercase(), value.to_lowercase());
    let has = |words: &[&str]| words.iter().any(|word| upper.contains(word));
    let is_a_setting = ["MODE", "TYPE", "METHOD"].iter().any(|ending| upper.ends_with(ending))
        || (has(&["MAX", "LIMIT", "TIMEOUT", "TTL"]) && value.parse::<u32>().is_ok());
    let is_a_path = value.contains('/') && Path::new(value).exists() && range::is_harmless(name, "x");
    let sounds_secret =
        has(&["AUTH", "CREDENTIAL", "COOKIE"]) || ["PWD", "SIG", "KEY"].contains(&upper.as_str());
    let is_a_header = lower.contains("bearer ") || lower.starts_with("authorization");
    let name = if is_a_setting { "" } else { name };
    (sounds_secret && !is_a_setting)
        || is_a_header
        || value.contains('$')
        || !(is_a_path || range::is_harmless(name, value))
}

/// Whether a mount of this path would show a host only what it names: it is no system folder, and does not
/// hold the home folder.
pub(crate) fn is_narrow(path: &Path) -> bool {
    path.exists()
        && path.components().count() > 2
        && !["/proc", "/sys", "/dev", "/usr", "/bin"].iter().any(|own| path.starts_with(own))
        && std::env::home_dir().is_none_or(|home| !home.starts_with(path))
}

/// What a server needs in order to use a path. A script needs what lies beside it, and a package's script the
/// other packages too.
fn surroundings(path: &Path) -> &Path {
    let packages = path.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    packages.or(path.parent()).filter(|folder| path.is_file() && is_narrow(folder)).unwrap_or(path)
}

impl Server {
    /// The patterns for the tools that its agent may call.
    pub fn allowed_tools(&self) -> impl Iterator<Item = &str> {
        let chosen = self.only.iter().filter(|tool| !self.never.contains(tool)).map(String::as_str);
        chosen.chain(self.only.is_empty().then_some("*"))
    }

    fn random(&mut self, name: &str, secret: &str) -> String {
        self.secrets.push((name.to_owned(), secret.to_owned()));
        format!("${{random.{}}}", contract::server_name(&format!("{}-{name}", self.name)))
    }

    /// `rest` follows the scheme.
    fn clean_url(&mut self, name: &str, rest: &str) -> String {
        let (login, rest) = rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let login = login.map(|login| match login.split_once(':') {
            Some((user, password)) => format!("{user}:{}@", self.random(name, password)),
            None => format!("{}@", self.random(name, login)),
        });
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (host, path) = place.split_at(place.find(['/', '#']).unwrap_or(place.len()));
        self.hosts.extend(host.split(':').next().filter(|host| !host.is_empty()).map(str::to_lowercase));
        // A webhook's path is its password.
        let is_a_hook = format!("{name} {place}").to_lowercase().contains("hook") && path.len() > 1;
        let path = if is_a_hook || !range::is_harmless("", path) {
            format!("/{}", self.random(name, path))
        } else {
            path.to_owned()
        };
        let query =
            if query.is_empty() { String::new() } else { format!("?{}", self.clean_pairs(name, query, "&")) };
        format!("{}{host}{path}{query}", login.unwrap_or_default())
    }

    /// A query, or a connection string.
    fn clean_pairs(&mut self, name: &str, pairs: &str, between: &str) -> String {
        let clean = |pair: &str| match pair.split_once('=') {
            Some((key, value)) if is_secret(key.trim(), value) => {
                format!("{key}={}", self.random(name, value))
            }
            None if is_secret("", pair) => self.random(name, pair),
            _ => pair.to_owned(),
        };
        pairs.split(between).map(clean).collect::<Vec<_>>().join(between)
    }

    /// The value as the twin may have it.
    fn clean(&mut self, name: &str, value: &str) -> String {
        let value = value
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}')?.split_once(":-"))
            .map_or(value, |(_, usual)| usual);
        let is_a_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        match (value.split_once("://"), [";", " "].into_iter().find(|between| value.contains(between))) {
            (Some((scheme, rest)), _) if is_a_scheme(scheme) => {
                format!("{scheme}://{}", self.clean_url(name, rest))
            }
            _ if is_secret(name, value) => self.random(name, value),
            (_, Some(between)) if value.contains('=') => self.clean_pairs(name, value, between),
            _ => value.to_owned(),
        }
    }

    pub fn read(name: &str, entry: &Value, project: &Path) -> Self {
        let (only, never) = (
            texts(entry, &["/includeTools", "/enabled_tools"]),
            texts(entry, &["/excludeTools", "/disabled_tools"]),
        );
        let mut server = Self { name: contract::server_name(name), only, never, ..Self::default() };
        if let Some(url) = texts(entry, &["/httpUrl", "/url"]).first() {
            server.clean("url", url);
            return server;
        }
        if texts(entry, &["/command"]).concat().trim().is_empty() {
            return server;
        }
        let mut flag = String::new();
        for (at, word) in texts(entry, &["/command", "/args"]).iter().enumerate() {
            let cleaned = match word.split_once('=').filter(|(name, _)| !name.contains(['/', ' '])) {
                _ if at == 0 || (word.starts_with('-') && !word.contains('=')) => word.clone(),
                Some((name, value)) => format!("{name}={}", server.clean(name, value)),
                None => server.clean(&if flag.is_empty() { format!("argument {at}") } else { flag }, word),
            };
            flag = if word.starts_with('-') && !word.contains('=') { word.clone() } else { String::new() };
            server.command.push(cleaned);
        }
        let given = entry
            .get("env")
            .or(entry.get("environment"))
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.clone(), policy::leaves(value).concat()));
        for (name, value) in
            given.chain(texts(entry, &["/env_vars"]).into_iter().map(|name| (name, "$".to_owned())))
        {
            let value = server.clean(&name, &value);
            server.env.insert(name, value);
        }
        let own = texts(entry, &["/cwd"])
            .first()
            .map(|folder| project.join(folder))
            .filter(|folder| folder.is_dir());
        let words = || server.command.iter().chain(server.env.values()).map(Path::new);
        let needs_files = words().any(|word| word.is_relative() && project.join(word).exists())
            || server.command.iter().any(|word| word == "-m");
        let given = words().skip(1).filter(|word| word.is_absolute());
        let variables = || server.env.values().map(Path::new);
        let to_be_made =
            variables().filter(|path| path.is_absolute() && !path.exists()).filter_map(Path::parent);
        let paths: BTreeSet<PathBuf> = (given.filter(|word| word.exists()).map(surroundings))
            .chain(to_be_made.filter(|folder| is_narrow(folder)))
            .map(Path::to_owned)
            .collect();
        Self {
            folder: own.or(needs_files.then(|| project.to_owned())),
            paths: Vec::from_iter(paths),
            ..server
        }
    }
}

/// Those of the `entries` that `settings` have not switched off.
pub(crate) fn switched_on<'a>(
    entries: &'a Map<String, Value>,
    settings: &Value,
) -> Vec<(&'a String, &'a Value)> {
    let (allowed, excluded) =
        (texts(settings, &["/mcp/allowed"]), texts(settings, &["/mcp/excluded", "/disabledMcpServers"]));
    let is_on = |(name, entry): &(&String, &Value)| {
        entry.get("enabled") != Some(&json!(false))
            && entry.get("disabled") != Some(&json!(true))
            && !excluded.contains(name)
            && (allowed.is_empty() || allowed.contains(name))
    };
    entries.iter().filter(is_on).collect()
}
