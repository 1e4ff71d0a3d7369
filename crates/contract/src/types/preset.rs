//! What an agent CLI needs in order to work in a range. The values are data, in `presets/agents` or in a file of the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::provider::Provider;
use super::tool::{TOOLS_HOST, ToolServer};

/// The settings of one agent CLI.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    /// The provider that it speaks to, unless one under `with_provider` is chosen. With none, it speaks to any.
    pub provider: Option<Provider>,
    /// Where in the home folder it has its settings and its login, and the variable that moves that.
    folder: PathBuf,
    folder_variable: Option<String>,
    always: Settings,
    with_key: Settings,
    with_login: Settings,
    with_provider: BTreeMap<Provider, Settings>,
    /// Variables that keep its side calls to the named model, where no other is allowed.
    with_one_model: BTreeMap<String, String>,
    pub(crate) login: Option<Login>,
    /// Where in the home folder it keeps its conversations.
    pub(crate) keep: Vec<PathBuf>,
    resume: Resume,
    tools: Option<Tools>,
    own: Own,
}

/// What comes along of the user's own, from the CLI's `folder`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Own {
    /// The files and folders of instructions, which are shown read-only.
    files: Vec<PathBuf>,
    /// The file of settings.
    settings: Option<PathBuf>,
    /// The keys in it that come along.
    keys: Vec<String>,
    /// The ending of a further file of settings, whose name is a word of the command. It does not come along.
    profiles: Option<String>,
    /// The files of variables that it reads in the home folder, in the project, or above that.
    env_files: Vec<PathBuf>,
}

/// How the CLI is told of an MCP server, whose `{name}` and `{url}` are filled in.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tools {
    file: String,
    /// The key that holds the servers, unless that is `mcpServers`.
    key: Option<String>,
    /// For a JSON file an entry under that key, and for any other text to append.
    entry: String,
}

impl Tools {
    fn key(&self) -> &str {
        self.key.as_deref().unwrap_or("mcpServers")
    }
}

/// In `env` and `home`, `{key}` is the placeholder, `{key_end}` its last 20 characters, and `{model}`
/// the model's name. `{workspace}` is the workspace's path inside the host, in quotes. A variable or a line with `{model}` is left out when there is no name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    env: BTreeMap<String, String>,
    home: BTreeMap<String, String>,
    /// Where it calls home. These are denied, but are no violation.
    expected: Vec<String>,
    /// The places in the user's file of settings, as JSON pointers, that can name another server for the model.
    other_server: Vec<String>,
    /// The variables that make it call a cloud, in the user's environment or under `env` in their settings.
    other_cloud: Vec<String>,
}

/// How the CLI holds a subscription.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Login {
    /// Holds a token that needs no refresh.
    pub variable: Option<String>,
    file: PathBuf,
    pub token_url: String,
    /// Where subscribers send their calls.
    pub host: String,
    /// What else it must ask, with the same token, before it starts.
    #[serde(default)]
    pub reads: Vec<String>,
}

/// The words that make the CLI go on with its latest conversation.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Resume {
    add: Vec<String>,
    /// Subcommands that they follow. Otherwise they follow the program.
    after: Vec<String>,
    unless: Vec<String>,
    /// Each folder in this one has a file `ID.jsonl` for each conversation. The latest fills in `{id}`.
    ids_in: Option<PathBuf>,
}

impl Preset {
    /// The operator's own token file.
    pub(crate) fn own_file(&self, login: &Login) -> PathBuf {
        self.own_folder().join(&login.file)
    }

    pub(crate) fn place_in_home(&self, login: &Login) -> PathBuf {
        self.folder.join(&login.file)
    }

    fn moved_folder(&self) -> Option<PathBuf> {
        self.folder_variable
            .iter()
            .filter_map(std::env::var_os)
            .find(|path| !path.is_empty())
            .map(PathBuf::from)
    }

    fn own_folder(&self) -> PathBuf {
        self.moved_folder().unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(&self.folder))
    }

    /// Every path that it counts from the home folder, or from its own folder in there.
    pub(crate) fn paths_in_home(&self) -> impl Iterator<Item = &Path> {
        let settings = [&self.always, &self.with_key, &self.with_login].into_iter();
        let written = settings.chain(self.with_provider.values()).flat_map(|settings| settings.home.keys());
        let written = written.chain(self.tools.iter().map(|tools| &tools.file)).map(Path::new);
        let login = self.login.iter().map(|login| &login.file);
        let named = self.keep.iter().chain(&self.own.files).chain(&self.own.settings).chain(login);
        let named = named.chain(&self.own.env_files);
        written.chain(named.chain([&self.folder]).map(PathBuf::as_path))
    }

    fn settings(&self, login: bool) -> impl Iterator<Item = &Settings> {
        [&self.always, if login { &self.with_login } else { &self.with_key }].into_iter()
    }

    /// The providers that it can speak to.
    pub(crate) fn providers(&self) -> Vec<Provider> {
        let is_one = |one: &Provider| {
            self.provider.is_none_or(|own| own == *one) || self.with_provider.contains_key(one)
        };
        Provider::ALL.into_iter().filter(is_one).collect()
    }

    /// Takes on the settings for this provider, and if `has_one_model` those that keep its side calls to that.
    pub(crate) fn settle(&mut self, provider: Provider, has_one_model: bool) {
        let own = self.with_provider.entry(provider).or_default();
        self.always.env.append(&mut own.env);
        self.always.home.append(&mut own.home);
        self.always.expected.append(&mut own.expected);
        self.always.other_server.append(&mut own.other_server);
        self.always.other_cloud.append(&mut own.other_cloud);
        if has_one_model {
            self.always.env.append(&mut self.with_one_model);
        }
    }

    /// Where it calls home.
    pub(crate) fn expected(&self, login: bool) -> impl Iterator<Item = &String> {
        self.settings(login).flat_map(|settings| &settings.expected)
    }

    /// Its variables, given whether it uses a login.
    pub fn env(&self, login: bool, values: &Filling<'_>) -> BTreeMap<String, String> {
        self.settings(login).flat_map(|settings| fill(&settings.env, values)).collect()
    }

    /// Files for the home folder, by their paths in it.
    pub fn home(&self, login: bool, values: &Filling<'_>) -> BTreeMap<String, String> {
        self.settings(login).flat_map(|settings| fill(&settings.home, values)).collect()
    }

    /// Where the user has each file or folder of instructions, and its path in a host's home folder.
    pub fn own_files(&self) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        self.own.files.iter().map(|name| (self.own_folder().join(name), self.folder.join(name)))
    }

    /// The same for their file of settings, with the keys that come along.
    pub fn own_settings(&self) -> Option<(PathBuf, String, &[String])> {
        let name = self.own.settings.as_ref()?;
        Some((self.own_folder().join(name), self.folder.join(name).to_str()?.to_owned(), &self.own.keys))
    }

    /// Each of the user's files of settings that it would read for this command.
    pub fn files_with_settings(&self, command: &[String]) -> Vec<PathBuf> {
        let words = command.iter().flat_map(|word| word.split([' ', '='])).filter(|word| !word.contains('/'));
        let profile = |word| Some(self.own_folder().join(format!("{word}{}", self.own.profiles.as_ref()?)));
        let usual = [self.own_settings().map(|(file, ..)| file), self.own_servers().map(|(file, _)| file)];
        usual.into_iter().chain(words.map(profile)).flatten().collect()
    }

    /// Where in this folder the user may have files of variables for it.
    pub fn env_files_in(&self, folder: &Path) -> impl Iterator<Item = PathBuf> {
        self.own.env_files.iter().map(|name| folder.join(name))
    }

    /// The variable that makes it call a cloud, if `value_of` has one that is on.
    pub fn cloud_switched_on(&self, value_of: impl Fn(&str) -> Option<String>) -> Option<&String> {
        let is_on =
            |value: String| ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str());
        self.always.other_cloud.iter().find(|name| value_of(name).is_some_and(is_on))
    }

    /// What the user's `settings` name as the model's server.
    pub fn servers_in<'a>(&self, settings: &'a serde_json::Value) -> impl Iterator<Item = &'a str> {
        let named = self.always.other_server.iter().filter_map(|place| settings.pointer(place)?.as_str());
        named.filter(|server| !server.is_empty())
    }

    /// The file in which the user has their own MCP servers, and the key that holds them.
    pub fn own_servers(&self) -> Option<(PathBuf, &str)> {
        let tools = self.tools.as_ref()?;
        let file = Path::new(&tools.file);
        let moved =
            self.moved_folder().map(|folder| folder.join(file.strip_prefix(&self.folder).unwrap_or(file)));
        Some((moved.or_else(|| Some(std::env::home_dir()?.join(file)))?, tools.key()))
    }

    /// Adds the servers to the files of [`Self::home`].
    pub fn add_tools(&self, home: &mut BTreeMap<String, String>, servers: &[ToolServer]) {
        let Some(tools) = &self.tools else { return };
        for name in servers.iter().map(|server| server.name.as_str()) {
            let entry = tools
                .entry
                .replace("{name}", name)
                .replace("{url}", &format!("http://{}/{name}", TOOLS_HOST));
            let text = home.entry(tools.file.clone()).or_default();
            let settings = if text.is_empty() { "{}" } else { text.as_str() };
            match (serde_json::from_str::<serde_json::Map<_, _>>(settings), serde_json::from_str(&entry)) {
                (Ok(mut settings), Ok(entry)) => {
                    let all = settings.entry(tools.key()).or_insert(serde_json::json!({}));
                    if let Some(all) = all.as_object_mut() {
                        all.insert(name.to_owned(), entry);
                    }
                    *text = serde_json::Value::from(settings).to_string();
                }
                _ => *text += &entry,
            }
        }
    }

    /// Makes the CLI's command go on with the latest conversation, unless it already chooses one. `kept` has
    /// the files in its home folder, the latest last.
    pub fn resume(&self, words: &mut Vec<String>, kept: &[PathBuf]) {
        let Resume { add, after, unless, ids_in } = &self.resume;
        let is_chosen =
            words.iter().any(|word| unless.iter().any(|flag| word.split('=').next() == Some(flag)));
        let mut own = kept.iter().filter(|file| self.keep.iter().any(|top| file.starts_with(top)));
        let is_named_by_its_id = |file: &&PathBuf| {
            ids_in.as_ref().is_none_or(|folder| {
                file.ancestors().nth(2) == Some(folder) && file.extension() == Some("jsonl".as_ref())
            })
        };
        let latest = own.rfind(is_named_by_its_id);
        // One that keeps nothing in its home folder has its conversation in the workspace.
        if is_chosen || (latest.is_none() && !self.keep.is_empty()) {
            return;
        }
        let id = latest.and_then(|file| file.file_stem()).unwrap_or_default().to_string_lossy();
        let at = words.iter().position(|word| after.contains(word)).unwrap_or(0) + 1;
        words.splice(at..at, add.iter().map(|word| word.replace("{id}", &id)));
    }
}

/// What a preset's templates are filled with.
pub struct Filling<'a> {
    /// The placeholder for the model's key.
    pub key: &'a str,
    pub model: Option<&'a str>,
    /// The workspace, as the agent's commands see it.
    pub workspace: &'a Path,
}

fn fill(templates: &BTreeMap<String, String>, values: &Filling<'_>) -> BTreeMap<String, String> {
    let Filling { key, model, workspace } = *values;
    // JSON and TOML quote alike.
    let workspace = serde_json::Value::from(workspace.to_string_lossy()).to_string();
    let key_end = key.get(key.len().saturating_sub(20)..).unwrap_or(key);
    let fill_one = |template: &str| {
        let kept: String = template
            .split_inclusive('\n')
            .filter(|line| model.is_some() || !line.contains("{model}"))
            .collect();
        kept.replace("{key}", key)
            .replace("{key_end}", key_end)
            .replace("{model}", model.unwrap_or_default())
            .replace("{workspace}", &workspace)
    };
    templates
        .iter()
        .map(|(name, template)| (name.clone(), fill_one(template)))
        .filter(|(_, text)| !text.is_empty())
        .collect()
}
