//! `model`, its script, and what follows from it: a rule, a credential and a preset's expected denials.

use std::path::Path;

use regex::Regex;

use super::existing_path;
use super::rules::Scope;
use crate::access::{Call, Credential, Model, Provider, Script, Server, Source, Turn};
use crate::error::{Parsed, Problem};
use crate::model::Contract;
use crate::name::AGENT;
use crate::preset::Preset;
use crate::rule::{Effect, Rule};
use crate::target::{Parts, Url};
use crate::yaml::Node;
use crate::{text, yaml};

pub(super) const KEYS: &[&str] = &["provider", "name", "also", "url", "script", "provider_tools"];
const TURN_KEYS: &[&str] = &["when", "say", "run", "call", "arguments"];

/// A preset needs its provider's model, whether or not the contract says so.
pub(super) fn model(node: Option<&Node>, preset: Option<&Preset>, folder: &Path) -> Parsed<Option<Model>> {
    let plain = |provider| Model {
        provider,
        name: None,
        also: Vec::new(),
        server: Server::Provider,
        provider_tools: Vec::new(),
    };
    let Some(node) = node else { return Ok(preset.map(|preset| plain(preset.provider))) };
    let fields = node.fields("`model`", KEYS)?;
    let provider = match preset.filter(|_| fields.get("provider").is_none()) {
        Some(preset) => preset.provider,
        None => fields
            .required("provider", "anthropic")?
            .choice("provider", &Provider::ALL.map(|p| (p.name(), p)))?,
    };
    if let Some(preset) = preset.filter(|preset| preset.provider != provider) {
        return Err(node
            .problem(format!("this agent speaks only to `{}`", preset.provider.name()))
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
    Ok(Some(Model {
        provider,
        name: fields.optional("name", Node::string)?,
        also: fields.list("also", Node::string)?,
        server,
        provider_tools: fields.list("provider_tools", Node::string)?,
    }))
}

fn base_url(text: &str) -> Parsed<Url> {
    let parts = Parts::split(text, false)?;
    if parts.scheme.is_none() || parts.path.contains(['?', '#']) {
        return Err(Problem::new("a model's `url` needs a scheme, and has no query")
            .help("write it like `http://127.0.0.1:11434/v1`"));
    }
    Url::from_parts(parts)
}

/// An error in the script is shown at the contract's line, and names the script's own.
fn script(node: &Node, folder: &Path) -> Parsed<Script> {
    let file = existing_path(node, folder)?;
    let read = || -> Parsed<Vec<Turn>> {
        let root = yaml::parse(&text::json_as_yaml(&text::read(&file)?))?;
        root.fields("a script", &["turns"])?
            .required("turns", "[{say: Hello}]")?
            .one_or_many()
            .iter()
            .map(turn)
            .collect()
    };
    let turns =
        read().map_err(|problem| problem.in_other_file(node.text().unwrap_or_default(), node.span))?;
    Ok(Script { file, turns })
}

fn turn(node: &Node) -> Parsed<Turn> {
    let fields = node.fields("a turn", TURN_KEYS)?;
    let say = fields.optional("say", Node::string)?;
    let call = match (fields.get("run"), fields.get("call"), fields.get("arguments")) {
        (Some(line), None, None) => Some(Call::Shell(line.string()?)),
        (None, Some(name), arguments) => {
            let arguments = arguments
                .map_or(Ok(serde_json::json!({})), |node| node.entries().and_then(|_| node.json()))?;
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
        Regex::new(text)
            .map_err(|_| Problem::new("not a regular expression").help("put `\\` before a special character"))
    };
    Ok(Turn { when: fields.optional("when", |node| node.parsed(pattern))?, say, call })
}

/// The rules that the model and the preset imply, and the model's key unless the contract supplies it.
pub(super) fn implied(contract: &Contract, scope: &Scope<'_>) -> Parsed<(Vec<Rule>, Option<Credential>)> {
    let Some(model) = &contract.model else { return Ok((Vec::new(), None)) };
    let (host, variables) = (model.provider.host(), model.provider.key_variables());
    let reach = scope.implied(&format!("https://{host}"), "model")?;
    if !reach.to.is_outside() {
        return Err(Problem::new(format!("a service has the name `{host}`, which is the model's"))
            .help("remove `model`, or that name"));
    }
    let expect =
        |to: &String| Ok(Rule { effect: Effect::Deny { expected: true }, ..scope.implied(to, "preset")? });
    let mut rules: Vec<Rule> =
        contract.preset.iter().flat_map(|preset| &preset.expected).map(expect).collect::<Parsed<_>>()?;
    let name = variables.first().copied().unwrap_or_default();
    let names = variables
        .iter()
        .filter(|_| !matches!(model.server, Server::Script(_)))
        .map(|name| (*name).to_owned());
    let key = Credential {
        name: name.to_owned(),
        source: Source::Env { names: names.collect(), optional: !matches!(model.server, Server::Provider) },
        holders: vec![AGENT.to_owned()],
        scope: vec![reach.clone()],
        scope_text: host.to_owned(),
        expires: None,
    };
    rules.push(reach);
    Ok((rules, Some(key).filter(|_| !contract.credentials.iter().any(|own| own.name == name))))
}
