//! `model`, and its script.

use std::path::Path;

use super::cloud::Cloud;
use super::paths::in_file;
use crate::schema::keys;
use crate::syntax::{Node, Parsed, Problem};
use crate::types::{
    Call, Credential, Login, Model, Preset, Prices, Provider, Script, Server, Turn, Url, UrlParts, first_set,
};

const TURN_KEYS: &[&str] = &["when", "say", "run", "call", "arguments"];
/// All that a provider can be let do: its tools, and the fields and inputs that the gateway screens.
const PROVIDER_TOOLS: &[&str] = &[
    "advisor",
    "agent",
    "background",
    "cached_content",
    "clock",
    "code_execution",
    "code_interpreter",
    "container",
    "datetime",
    "enterprise_web_search",
    "exa_ai_search",
    "fallbacks",
    "file_search",
    "google_maps",
    "google_search",
    "google_search_retrieval",
    "image_generation",
    "mcp",
    "mcp_server",
    "mcp_servers",
    "mcp_toolset",
    "nova_code_interpreter",
    "nova_grounding",
    "parallel_ai_search",
    "plugins",
    "programmatic_tool_calling",
    "prompt",
    "retrieval",
    "shell",
    "tool_search",
    "tool_search_tool_bm25",
    "tool_search_tool_regex",
    "url_context",
    "url_inputs",
    "video_read",
    "web_fetch",
    "web_search",
    "web_search_options",
    "web_search_preview",
];

/// Reads `model`. A preset needs its provider's model, so with one the section may be missing.
pub(super) fn model(
    node: Option<&Node>,
    preset: Option<&Preset>,
    credentials: &[Credential],
    folder: &Path,
    login: Option<bool>,
) -> Parsed<Option<Model>> {
    let plain = |preset: &Preset| {
        let provider = provider_of(preset, credentials);
        let Cloud { hosts, region, project } = Cloud::read(provider, None, credentials)?;
        Ok(Model {
            provider,
            hosts,
            region,
            project,
            name: None,
            also: Vec::new(),
            server: Server::Provider,
            provider_tools: Vec::new(),
            login: login.unwrap_or_else(|| has_only_a_login(preset, credentials)),
            prices: Prices::default(),
        })
    };
    let Some(node) = node else { return preset.map(plain).transpose() };
    let fields = node.fields("`model`", keys::MODEL)?;
    let provider = match preset.filter(|_| fields.get("provider").is_none()) {
        Some(preset) => provider_of(preset, credentials),
        None => fields
            .required("provider", "anthropic")?
            .choice("provider", &Provider::ALL.map(|p| (p.name(), p)))?,
    };
    if let Some(known) = preset.map(Preset::providers).filter(|known| !known.contains(&provider)) {
        let names = Vec::from_iter(known.into_iter().map(Provider::name));
        return Err(node
            .problem(format!("this agent speaks only to `{}`", names.join("`, `")))
            .help("remove `provider`"));
    }
    if let Some(also) = fields.get("also").filter(|_| fields.get("name").is_none()) {
        return Err(also
            .problem("with no `name`, every model is allowed")
            .help("add `name`, or remove `also`"));
    }
    let server = match (fields.get("url"), fields.get("script")) {
        (Some(_), Some(node)) => {
            return Err(node.problem("a model has a `url` or a `script`, not both").help("remove one"));
        }
        (Some(node), None) => Server::At(node.parsed(base_url)?),
        (None, Some(node)) => Server::Script(script(node, folder)?),
        (None, None) => Server::Provider,
    };
    let Cloud { hosts, region, project } = Cloud::read(provider, Some(&fields), credentials)?;
    let is_the_makers = matches!(server, Server::Provider) && Provider::MAKERS.contains(&provider);
    let preset = preset.filter(|preset| preset.login.is_some() && is_the_makers);
    let stated = fields.optional("login", Node::flag)?;
    if let Some(node) = fields.get("login").filter(|_| stated == Some(true) && preset.is_none()) {
        return Err(node
            .problem("`login` needs an agent CLI whose preset has one, and the provider's own server")
            .help("remove it"));
    }
    let prices = |node: &Node| match node.is_map() {
        true => Prices::read(node),
        false => in_file(node, folder, Prices::read).map(|(_, prices)| prices),
    };
    Ok(Some(Model {
        login: preset
            .is_some_and(|preset| login.or(stated).unwrap_or_else(|| has_only_a_login(preset, credentials))),
        prices: fields.optional("prices", prices)?.unwrap_or_default(),
        provider,
        hosts,
        region,
        project,
        name: fields.optional("name", Node::string)?,
        also: fields.list("also", Node::string)?,
        server,
        provider_tools: fields.list("provider_tools", provider_tool)?,
    }))
}

/// Reads the name of a provider's tool, which can end in the date of one version.
fn provider_tool(node: &Node) -> Parsed<String> {
    let name = node.text()?.trim().to_lowercase();
    let is_it = |known: &&str| {
        name.strip_prefix(known).is_some_and(|date| {
            date.is_empty()
                || (date.starts_with('_') && date.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit()))
        })
    };
    if !PROVIDER_TOOLS.iter().any(is_it) {
        return Err(node
            .problem(format!("no provider has a tool called `{name}`"))
            .choices(&name, PROVIDER_TOOLS));
    }
    Ok(name)
}

fn is_set(variable: &str) -> bool {
    first_set(&[variable]).is_some()
}

fn has_a_key(provider: Provider, credentials: &[Credential]) -> bool {
    let is_given = |name: &&str| is_set(name) || credentials.iter().any(|own| own.name == *name);
    provider.key_variables().iter().any(is_given)
}

/// A CLI that speaks to any provider gets the first for which there is a key.
fn provider_of(preset: &Preset, credentials: &[Credential]) -> Provider {
    let with_a_key = || Provider::MAKERS.into_iter().find(|provider| has_a_key(*provider, credentials));
    preset.provider.or_else(with_a_key).unwrap_or(Provider::Anthropic)
}

fn has_only_a_login(preset: &Preset, credentials: &[Credential]) -> bool {
    let is_there =
        |login: &Login| login.variable.as_deref().is_some_and(is_set) || preset.own_file(login).is_file();
    !has_a_key(provider_of(preset, credentials), credentials) && preset.login.as_ref().is_some_and(is_there)
}

fn base_url(text: &str) -> Parsed<Url> {
    let parts = UrlParts::split(text, false)?;
    if parts.scheme.is_none() || parts.path.contains(['?', '#']) {
        return Err(Problem::new("a model's `url` needs a scheme, and has no query")
            .help("write it like `http://127.0.0.1:11434/v1`"));
    }
    Url::from_parts(parts)
}

fn script(node: &Node, folder: &Path) -> Parsed<Script> {
    let turns = |root: &Node| {
        let fields = root.fields("a script", &["turns"])?;
        fields.required("turns", "[{say: Hello}]")?.one_or_many().iter().map(turn).collect()
    };
    in_file(node, folder, turns).map(|(file, turns)| Script { file, turns })
}

fn turn(node: &Node) -> Parsed<Turn> {
    let fields = node.fields("a turn", TURN_KEYS)?;
    let say = fields.optional("say", Node::string)?;
    let call = match (fields.get("run"), fields.get("call"), fields.get("arguments")) {
        (Some(line), None, None) => Some(Call::Shell(line.string()?)),
        (None, Some(name), arguments) => {
            // Text is the input of a free-form tool.
            let read = |node: &Node| if node.is_map() { node.json() } else { Ok(node.string()?.into()) };
            let arguments =
                arguments.filter(|node| !node.is_null()).map_or(Ok(serde_json::json!({})), read)?;
            Some(Call::Tool { name: name.string()?, arguments })
        }
        (None, None, None) if say.is_some() => None,
        _ => {
            return Err(node
                .problem("a turn needs `say`, `run`, or `call` with its `arguments`")
                .help("`say` can go with either of the others"));
        }
    };
    let pattern = |text: &str| {
        crate::types::patterns::exact(text)
            .map_err(|_| Problem::new("not a regular expression").help("put `\\` before a special character"))
    };
    Ok(Turn { when: fields.optional("when", |node| node.parsed(pattern))?, say, call })
}
