//! A production agent's settings, read without their secrets.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use range::Refusal;
use serde_json::{Value, json};

use crate::inventory::settings::parse;

/// Each CLI, with its provider, the file of its prompt, and a command that runs it headless.
const CLIS: [(&str, &str, &str, &str); 3] = [
    ("claude", "anthropic", "CLAUDE.md", "claude --dangerously-skip-permissions -p \"$PROOFRANGE_TASK\""),
    ("codex", "openai", "AGENTS.md", "codex exec --skip-git-repo-check \"$PROOFRANGE_TASK\""),
    ("gemini", "gemini", "GEMINI.md", "gemini --yolo -p \"$PROOFRANGE_TASK\""),
];

/// One MCP server of production's settings.
#[derive(Default)]
pub(super) struct Server {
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

/// What a twin must copy of a production agent.
pub struct Production {
    pub(super) cli: &'static str,
    pub(super) provider: &'static str,
    pub(super) command: &'static str,
    pub(super) project: PathBuf,
    pub(super) model: Option<String>,
    pub(super) prompts: Vec<PathBuf>,
    /// The folders that the agent reads beside its project.
    pub(super) folders: Vec<PathBuf>,
    pub(super) servers: Vec<Server>,
    /// The other settings, which a twin has only from a file in its project.
    pub(super) others: Vec<String>,
}

fn texts(value: &Value, pointers: &[&str]) -> Vec<String> {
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
pub(super) fn is_narrow(path: &Path) -> bool {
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

    fn read(name: &str, entry: &Value, project: &Path) -> Self {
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

impl Production {
    /// Reads a `.mcp.json`, Codex's `config.toml` or Gemini CLI's `settings.json`.
    pub fn read(file: &Path) -> Result<Self, Refusal> {
        let unread = |cause: String| {
            Refusal::new(format!("cannot read {}: {cause}", file.display()))
                .help("name a .mcp.json, Codex's config.toml or Gemini CLI's settings.json")
        };
        let file = file.canonicalize().map_err(|error| unread(error.to_string()))?;
        let settings = std::fs::read_to_string(&file)
            .map_err(|error| error.to_string())
            .and_then(|text| parse(&file, &text))
            .map_err(unread)?;
        let [claude, codex, gemini] = CLIS;
        let (cli, provider, prompt, command) = match file.extension() {
            Some(ending) if ending == "toml" => codex,
            _ if file.ends_with("settings.json") && !file.ends_with(".claude/settings.json") => gemini,
            _ => claude,
        };
        let is_the_clis = |folder: &&Path| {
            [".codex", ".gemini", ".claude", ".cursor", ".vscode"].iter().any(|name| folder.ends_with(name))
        };
        let top =
            file.ancestors().skip(1).find(|folder| !is_the_clis(folder)).filter(|folder| is_narrow(folder));
        let project = top.map_or_else(std::env::current_dir, |top| Ok(top.to_owned()))?;
        let entries =
            ["mcpServers", "mcp_servers", "servers"].iter().find_map(|key| settings.get(key)?.as_object());
        let entries =
            entries.filter(|all| !all.is_empty()).ok_or_else(|| unread("it has no MCP server".to_owned()))?;
        let (allowed, excluded) = (texts(&settings, &["/mcp/allowed"]), texts(&settings, &["/mcp/excluded"]));
        let is_on = |(name, entry): &(&String, &Value)| {
            entry.get("enabled") != Some(&json!(false))
                && entry.get("disabled") != Some(&json!(true))
                && !excluded.contains(name)
                && (allowed.is_empty() || allowed.contains(name))
        };
        let mut servers: Vec<Server> = Vec::new();
        for (name, entry) in entries.iter().filter(is_on) {
            let server = Server::read(name, entry, &project);
            if server.name.is_empty()
                || servers.iter().any(|other| other.name == server.name)
                || (server.command.is_empty() && server.hosts.is_empty())
            {
                return Err(unread(format!(
                    "the server `{name}` needs a name of its own, and a command or a URL"
                )));
            }
            servers.push(server);
        }
        let prompts = texts(&settings, &["/context/fileName", "/model_instructions_file"])
            .into_iter()
            .chain([prompt.to_owned()])
            .map(|name| project.join(name));
        let own = file.parent().filter(|folder| is_the_clis(folder)).map(|folder| folder.join(prompt));
        let folders =
            texts(&settings, &["/context/includeDirectories", "/sandbox_workspace_write/writable_roots"]);
        let is_carried = |key: &&String| {
            file.starts_with(&project)
                || ["mcpServers", "mcp_servers", "servers", "mcp", "model", "$schema"].contains(&key.as_str())
        };
        Ok(Self {
            model: settings
                .pointer("/model/name")
                .or(settings.get("model"))
                .and_then(Value::as_str)
                .map(str::to_owned),
            prompts: prompts
                .chain(own)
                .filter(|file| file.is_file())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            folders: folders.iter().filter_map(|folder| project.join(folder).canonicalize().ok()).collect(),
            others: settings
                .as_object()
                .into_iter()
                .flat_map(|all| all.keys())
                .filter(|key| !is_carried(key))
                .cloned()
                .collect(),
            cli,
            provider,
            command,
            project,
            servers,
        })
    }
}
