//! `model`, its script, and what follows from it: a rule, a credential and a preset's expected denials.

use std::path::Path;

use super::oauth;
use super::paths::in_file;
use super::scope::Scope;
use crate::schema::keys;
use crate::syntax::{Node, Parsed, Problem};
use crate::types::{
    AGENT, Call, Contract, Credential, Effect, Flow, Login, Model, OAuth, Preset, Prices, Provider, Rule,
    Script, Server, Source, Turn, Url, UrlParts,
};

const TURN_KEYS: &[&str] = &["when", "say", "run", "call", "arguments"];
/// All that a provider can be let do: its tools, and the fields and inputs that the gateway screens.
const PROVIDER_TOOLS: &[&str] = &[
    "advisor",
    "background",
    "cached_content",
    "clock",
    "code_execution",
    "code_interpreter",
    "container",
    "enterprise_web_search",
    "exa_ai_search",
    "fallbacks",
    "file_search",
    "google_maps",
    "google_search",
    "google_search_retrieval",
    "image_generation",
    "mcp",
    "mcp_servers",
    "mcp_toolset",
    "parallel_ai_search",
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
    let plain = |preset: &Preset| Model {
        provider: provider_of(preset, credentials),
        name: None,
        also: Vec::new(),
        server: Server::Provider,
        provider_tools: Vec::new(),
        login: login.unwrap_or_else(|| has_only_a_login(preset, credentials)),
        prices: Prices::default(),
    };
    let Some(node) = node else { return Ok(preset.map(plain)) };
    let fields = node.fields("`model`", keys::MODEL)?;
    let provider = match preset.filter(|_| fields.get("provider").is_none()) {
        Some(preset) => provider_of(preset, credentials),
        None => fields
            .required("provider", "anthropic")?
            .choice("provider", &Provider::ALL.map(|p| (p.name(), p)))?,
    };
    if let Some(only) = preset.and_then(|preset| preset.provider).filter(|only| *only != provider) {
        return Err(node
            .problem(format!("this agent speaks only to `{}`", only.name()))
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
    let preset = preset.filter(|preset| preset.login.is_some() && matches!(server, Server::Provider));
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
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn has_a_key(provider: Provider, credentials: &[Credential]) -> bool {
    let is_given = |name: &&str| is_set(name) || credentials.iter().any(|own| own.name == *name);
    provider.key_variables().iter().any(is_given)
}

/// A CLI that speaks to any provider gets the first for which there is a key.
fn provider_of(preset: &Preset, credentials: &[Credential]) -> Provider {
    let with_a_key = || Provider::ALL.into_iter().find(|provider| has_a_key(*provider, credentials));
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

/// Adds the rules that the model and the preset imply, and the model's key unless the contract supplies it.
pub(super) fn add_implied(contract: &mut Contract, scope: &Scope<'_>) -> Parsed<()> {
    let Some(model) = &contract.model else { return Ok(()) };
    if let Some(preset) = &mut contract.preset {
        preset.settle(model.provider, model.also.is_empty());
    }
    let preset = contract.preset.as_ref();
    let login = preset.and_then(|preset| preset.login.as_ref()).filter(|_| model.login);
    let host = login.map_or(model.provider.host(), |login| &login.host);
    let reach = scope.implied(&format!("https://{host}"), "model")?;
    if !reach.to.is_outside() {
        return Err(Problem::new(format!("a service has the name `{host}`, which is the model's"))
            .help("remove `model`, or that name"));
    }
    let with = |effect, section, to: &str| Ok(Rule { effect, ..scope.implied(to, section)? });
    let reads = login.iter().flat_map(|login| &login.reads);
    let reads = reads.map(|to| with(Effect::Allow { read: true }, "model", &format!("https://{to}")));
    let reach: Vec<Rule> = [Ok(reach)].into_iter().chain(reads).collect::<Parsed<_>>()?;
    for to in contract.preset.iter().flat_map(|preset| preset.expected(model.login)) {
        contract.rules.push(with(Effect::Deny { expected: true }, "preset", to)?);
    }
    for to in model.provider.telemetry() {
        contract.rules.push(with(Effect::Deny { expected: true }, "model", to)?);
    }
    contract.rules.extend(reach.clone());
    let (name, source, oauth) = preset.zip(login).map_or_else(|| Ok(key_source(model)), login_source)?;
    match contract.credentials.iter_mut().find(|own| own.name == name) {
        Some(own) => own.is_the_models = true,
        None => contract.credentials.push(Credential {
            name,
            source,
            oauth,
            holders: vec![AGENT.to_owned()],
            scope: reach,
            scope_text: host.to_owned(),
            expires: None,
            is_the_models: true,
            asks: false,
            issuer: None,
            revoked_by: None,
            revoke: None,
            places: Default::default(),
            prefix: None,
        }),
    }
    Ok(())
}

/// A credential's name, and where its secret is.
type Key = (String, Source, Option<OAuth>);

fn key_source(model: &Model) -> Key {
    let mut names: Vec<String> =
        model.provider.key_variables().iter().map(|name| (*name).to_owned()).collect();
    let name = names.first().cloned().unwrap_or_default();
    if matches!(model.server, Server::Script(_)) {
        names.clear();
    }
    (name, Source::Env { names, optional: !matches!(model.server, Server::Provider) }, None)
}

fn login_source((preset, login): (&Preset, &Login)) -> Parsed<Key> {
    let file = preset.own_file(login);
    if let Some(name) = login.variable.as_ref().filter(|name| is_set(name) || !file.is_file()) {
        return Ok((name.clone(), Source::Env { names: vec![name.clone()], optional: false }, None));
    }
    let oauth = OAuth {
        token_url: oauth::token_url(&login.token_url)?,
        client_id: None,
        scopes: Vec::new(),
        flow: Flow::Refresh { at: preset.place_in_home(login) },
    };
    Ok(("PROOFRANGE_LOGIN".to_owned(), Source::File(file.canonicalize().unwrap_or(file)), Some(oauth)))
}
