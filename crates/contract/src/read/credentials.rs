//! `credentials`.

use std::path::Path;

use super::paths::existing_path;
use super::scope::Scope;
use super::{oauth, read_only, values};
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem, units};
use crate::types::{Credential, Destination, Hostname, OAuth, Places, Rule, Scheme, Source, UrlParts};

pub(super) fn credentials(
    entries: &[(Node, Node)],
    scope: &Scope<'_>,
    folder: &Path,
) -> Parsed<Vec<Credential>> {
    let read = |(key, node): &(Node, Node)| {
        let fields = node.fields("a credential", keys::CREDENTIAL)?;
        scope.staging.admits(&fields)?.then(|| credential(key, &fields, scope, folder)).transpose()
    };
    entries.iter().map(read).filter_map(Result::transpose).collect()
}

fn credential(key: &Node, fields: &Fields<'_>, scope: &Scope<'_>, folder: &Path) -> Parsed<Credential> {
    let holders = scope.sources_or_agent(fields.get("in"))?;
    let methods = fields.optional("methods", |node| values::methods(node, true))?;
    let targets = values::not_empty(fields.required("for", "[api.example.test]")?, "for")?;
    let rule = |node: &Node| {
        let scheme = if fields.get("ssh").is_some() && !node.text()?.contains("://") { "ssh://" } else { "" };
        let mut rule = Rule {
            from: holders.clone(),
            methods: methods.clone(),
            ..node.parsed(|to| scope.implied(&format!("{scheme}{to}"), "for"))?
        };
        if rule
            .endpoints
            .iter()
            .any(|endpoint| (endpoint.scheme == Scheme::Ssh) != fields.get("ssh").is_some())
        {
            return Err(node.problem("a credential with `ssh` is for `ssh://`, and no other is"));
        }
        // Under production's name, a service is given the placeholder as it is.
        let named = Hostname::parse(&UrlParts::split(node.text()?, true)?.host);
        if !rule.to.is_outside() && named.is_none_or(|name| name.is_of_the_range()) {
            return Err(node
                .problem("a real secret never enters the range, and this is a service in it")
                .help("give a service a `${random.NAME}` under `env`"));
        }
        // A secret crosses a network in the clear only if the contract says so outright.
        let is_mapped = matches!(&rule.to, Destination::Name(name) if scope.upstreams.contains_key(name));
        if rule.to.is_outside() && !is_mapped && scheme.is_empty() && !node.text()?.contains("://") {
            rule.endpoints.retain(|endpoint| endpoint.scheme == Scheme::Https);
        }
        if rule.endpoints.is_empty() {
            return Err(node
                .problem("this would send the secret in the clear")
                .help("if that is meant, start it with `http://`"));
        }
        Ok(rule)
    };
    let places: Vec<&str> = targets.iter().map(Node::text).collect::<Parsed<_>>()?;
    let only = methods
        .as_ref()
        .map(|methods| format!(" ({} only)", Vec::from_iter(methods.iter().cloned()).join(", ")));
    let (source, oauth) = source(key.text()?, fields, folder)?;
    let name = values::variable_name(key)?;
    let read_only =
        fields.optional("read_only", |node| read_only::read(node, &name, &source, oauth.as_ref()))?;
    let credential = Credential {
        name,
        read_only,
        source,
        oauth,
        is_the_models: false,
        is_implied: false,
        places: fields.optional("places", secret_places)?.unwrap_or_default(),
        prefix: fields.optional("prefix", |node| node.parsed(prefix))?,
        asks: fields.optional("ask", Node::flag)?.unwrap_or(false),
        issuer: fields.optional("issuer", Node::statement)?,
        revoked_by: fields.optional("revoked_by", Node::statement)?,
        revoke: fields.optional("revoke", |node| values::hook(node, folder))?,
        scope: targets.iter().map(rule).collect::<Parsed<_>>()?,
        scope_text: places.join(", ") + &only.unwrap_or_default(),
        holders: holders.iter().cloned().collect(),
        expires: fields.optional("expires", |node| node.parsed(units::duration))?,
    };
    fields.optional("read_only", |node| read_only::check_scope(node, &credential))?;
    Ok(credential)
}

fn secret_places(node: &Node) -> Parsed<Places> {
    let mut places = Places::default();
    for one in node.one_or_many() {
        match one.text()?.trim() {
            "path" => places.path = true,
            text if let Some(field) = text.strip_prefix("body.").filter(|field| !field.is_empty()) => {
                places.fields.push(field.to_owned());
            }
            _ => {
                return Err(one
                    .problem("a place is `path`, or a field such as `body.token`")
                    .help("headers and the query need none"));
            }
        }
    }
    Ok(places)
}

fn prefix(text: &str) -> Parsed<String> {
    const LONGEST: usize = 20;
    match text.len() <= LONGEST
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
    {
        true => Ok(text.to_owned()),
        false => Err(Problem::new(format!("a prefix has up to {LONGEST} letters, digits and `-_.:`"))
            .help("give only the start that every token of its kind has")),
    }
}

fn source(name: &str, fields: &Fields<'_>, folder: &Path) -> Parsed<(Source, Option<OAuth>)> {
    const SOURCES: [&str; 7] =
        ["from_env", "from_file", "from_command", "oauth", "service_account", "aws", "ssh"];
    let client = fields.get("client_credentials");
    let source = match Vec::from_iter(SOURCES.into_iter().filter_map(|key| Some((key, fields.get(key)?))))[..]
    {
        [("from_env", node)] => {
            Ok(Source::Env { names: vec![values::variable_name(node)?], optional: false })
        }
        [("from_file", node)] => existing_path(node, folder).map(Source::File),
        [("from_command", node)] => {
            Ok(Source::Command { command: values::command(node)?, folder: folder.to_owned() })
        }
        [(other, _)] if let Some(client) = client => Err(client
            .problem(format!("`client_credentials` does not go with `{other}`"))
            .help("give the client's secret with `from_env`, `from_file` or `from_command`")),
        [("oauth", node)] => return oauth::token_file(name, node, folder),
        [("service_account", node)] => return oauth::service_account(name, node, folder),
        [("ssh", node)] => {
            let fields = node.fields("`ssh`", keys::SSH)?;
            let path = |key| {
                fields.optional(key, |node| Ok(existing_path(node, folder)?.to_string_lossy().into_owned()))
            };
            Ok(Source::Ssh { file: path("file")?, known_hosts: path("known_hosts")? })
        }
        [("aws", node)] => match fields.get("places").or(fields.get("prefix")) {
            Some(other) => {
                Err(other.problem("AWS's keys sign a request, and stand nowhere in it").help("remove this"))
            }
            None => Ok(Source::Aws {
                profile: node.fields("`aws`", keys::AWS)?.optional("profile", Node::string)?,
            }),
        },
        _ => Err((fields
            .node
            .problem(format!("a credential needs exactly one of `{}`", SOURCES.join("`, `"))))
        .help("write it like `{from_env: MAIL_TOKEN, for: [mail.example.test]}`")),
    };
    Ok((source?, client.map(oauth::client).transpose()?))
}
