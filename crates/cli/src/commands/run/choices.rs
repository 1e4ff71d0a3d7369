//! What a run with no contract is given: by the user's own file, by an earlier run, and by flags.

use std::path::{Path, PathBuf};

use clap::Args;
use range::Refusal;
use serde_json::Value;

/// Each is a flag of `run`, and a key of the user's file.
#[derive(Args, Default)]
#[command(next_help_heading = "With no contract")]
#[group(multiple = true, conflicts_with = "file")]
pub struct Choices {
    /// Allow GET, HEAD, OPTIONS and `git fetch` there, or at a group such as @npm, @pypi, @cargo or @github
    #[arg(long, value_name = "TO")]
    pub allow: Vec<String>,
    /// Allow every method there
    #[arg(long, value_name = "TO")]
    pub allow_write: Vec<String>,
    /// Have a request to any other name wait for your answer, and not be denied at once
    #[arg(long)]
    pub ask: bool,
    /// Serve this port of the agent's on this machine's loopback
    #[arg(long, value_name = "[OUTER:]PORT")]
    pub publish: Vec<String>,
    /// Let `localhost:PORT` inside reach that port of this machine
    #[arg(long, value_name = "PORT")]
    pub host_port: Vec<String>,
    /// Show this folder or file, read-only
    #[arg(long, value_name = "PATH")]
    pub mount: Vec<String>,
    /// Set this variable, by default to the value that it has here
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// Keep this variable's secret at the gateway, for that host, and give the agent a placeholder
    #[arg(long, value_name = "NAME[=HOST]")]
    pub secret: Vec<String>,
    /// Give the agent this file, folder or variable, even if it holds a live secret
    #[arg(long, value_name = "PATH")]
    pub expose: Vec<String>,
    /// Let the agent call this provider's models: anthropic, openai, gemini, bedrock, vertex, azure or openrouter
    #[arg(long, value_name = "NAME")]
    pub provider: Option<String>,
    /// Bring only these of your own: git, toolchains, settings, or none [default: all three]
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    pub inherit: Vec<String>,
}

/// The user's file of standing choices.
pub fn own_file() -> Option<PathBuf> {
    let moved = std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(moved.or_else(|| Some(std::env::home_dir()?.join(".config")))?.join("proofrange/config.yaml"))
}

impl Choices {
    fn lists(&mut self) -> [(&'static str, &mut Vec<String>); 8] {
        [
            ("allow", &mut self.allow),
            ("allow-write", &mut self.allow_write),
            ("publish", &mut self.publish),
            ("host-port", &mut self.host_port),
            ("mount", &mut self.mount),
            ("env", &mut self.env),
            ("secret", &mut self.secret),
            ("expose", &mut self.expose),
        ]
    }

    /// Lists are joined. For the rest, the later choice stands.
    pub fn add(&mut self, mut later: Self) {
        for ((_, own), (_, more)) in self.lists().into_iter().zip(later.lists()) {
            for one in more.drain(..) {
                own.retain(|other| *other != one);
                own.push(one);
            }
        }
        self.ask |= later.ask;
        self.provider = later.provider.or(self.provider.take());
        if !later.inherit.is_empty() {
            self.inherit = later.inherit;
        }
    }

    /// The flags that make these choices.
    pub fn flags(&mut self) -> Vec<String> {
        let mut words = Vec::new();
        for (flag, values) in self.lists() {
            words.extend(values.iter().map(|value| format!("--{flag}={value}")));
        }
        words.extend(self.ask.then(|| "--ask".to_owned()));
        words.extend(self.provider.iter().map(|name| format!("--provider={name}")));
        words.extend(self.inherit.iter().map(|what| format!("--inherit={what}")));
        words
    }

    /// Reads what [`Self::flags`] has given.
    pub fn of_flags(words: &[String]) -> Result<Self, String> {
        let mut choices = Self { ask: words.iter().any(|word| word == "--ask"), ..Self::default() };
        for (flag, value) in words.iter().filter_map(|word| word.strip_prefix("--")?.split_once('=')) {
            choices.set(flag, value.to_owned())?;
        }
        Ok(choices)
    }

    fn set(&mut self, key: &str, value: String) -> Result<(), String> {
        match key.replace('_', "-").as_str() {
            "provider" => self.provider = Some(value),
            "ask" => self.ask = value.parse().map_err(|_| "`ask` is `true` or `false`".to_owned())?,
            "inherit" => self.inherit.push(value),
            flag => {
                let names = self.lists().map(|(name, _)| name.replace('-', "_")).join(", ");
                let list = self
                    .lists()
                    .into_iter()
                    .find(|(name, _)| flag.strip_suffix('s').unwrap_or(flag) == *name);
                list.ok_or(format!(
                    "unknown key `{key}`; the keys are {names}, ask, provider, inherit and folders"
                ))?
                .1
                .push(value);
            }
        }
        Ok(())
    }

    /// The user's standing choices for the folder `here`.
    pub fn standing(here: &Path) -> Result<Self, Refusal> {
        let Some(file) = own_file().filter(|file| file.exists()) else { return Ok(Self::default()) };
        let refused = |cause: String| Refusal::new(format!("cannot use {}: {cause}", file.display()));
        let data = contract::read_data(&file).map_err(|error| refused(error.to_string()))?;
        let mut choices = Self::of_section(&data, true).map_err(refused)?;
        let folders = data.get("folders").filter(|folders| !folders.is_null());
        let folders =
            folders.map(|all| all.as_object().ok_or("`folders` needs a path for each key".to_owned()));
        let in_main_worktree = folders.as_ref().and_then(|_| edits::git::in_main_worktree(here));
        let fits = |folder: &PathBuf| {
            here.starts_with(folder) || in_main_worktree.as_ref().is_some_and(|own| own.starts_with(folder))
        };
        let mut fitting = Vec::new();
        for (folder, section) in folders.transpose().map_err(refused)?.into_iter().flatten() {
            let (own, folder) =
                (Self::of_section(section, false).map_err(refused)?, whole_path(folder).map_err(refused)?);
            fitting.extend(folder.canonicalize().ok().filter(fits).map(|folder| (folder, own)));
        }
        fitting.sort_by(|one, other| one.0.cmp(&other.0));
        for (_, own) in fitting {
            choices.add(own);
        }
        Ok(choices)
    }

    fn of_section(section: &Value, is_the_top: bool) -> Result<Self, String> {
        let mut choices = Self::default();
        if !section.is_object() && !section.is_null() {
            return Err("expected keys and values, such as `allow: [\"@npm\"]`".to_owned());
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        for (key, value) in
            section.as_object().into_iter().flatten().filter(|(key, _)| !is_the_top || *key != "folders")
        {
            let values = match value {
                Value::Null => Vec::new(),
                Value::Object(variables) if key == "env" => {
                    variables.iter().map(|(name, value)| format!("{name}={}", text(value))).collect()
                }
                Value::Array(items) if items.is_empty() && key == "inherit" => vec!["none".to_owned()],
                Value::Array(items) => items.iter().map(text).collect(),
                one => vec![text(one)],
            };
            for value in values {
                choices.set(key, value)?;
            }
        }
        for path in &mut choices.mount {
            *path = whole_path(path)?.to_string_lossy().into_owned();
        }
        Ok(choices)
    }
}

/// A relative path would mean something else in each folder.
fn whole_path(text: &str) -> Result<PathBuf, String> {
    let in_home = || Some(std::env::home_dir()?.join(Path::new(text).strip_prefix("~").ok()?));
    let path = in_home().unwrap_or_else(|| text.into());
    if path.is_absolute() { Ok(path) } else { Err(format!("`{text}` must start with `/` or `~/`")) }
}
