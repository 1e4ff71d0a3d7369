//! A credential's `read_only`.

use super::values;
use crate::schema::keys;
use crate::syntax::{Node, Parsed, Problem};
use crate::types::{Credential, Destination, Flow, OAuth, READS, ReadOnly, Source, Url};

pub(super) fn read(node: &Node, name: &str, source: &Source, oauth: Option<&OAuth>) -> Parsed<ReadOnly> {
    let fields = node.fields("`read_only`", keys::READ_ONLY)?;
    if matches!(source, Source::Ssh { .. }) {
        return Err(node.problem("a probe is an HTTP request").help("give an SSH key `methods: [GET]`"));
    }
    if oauth.is_some_and(|oauth| !matches!(oauth.flow, Flow::Refresh { .. }) && oauth.scopes.is_empty()) {
        return Err(node
            .problem("with no `scopes`, a client could ask for another token than the one that is probed")
            .help("add `scopes`"));
    }
    let mut headers = values::env(fields.map("headers")?)?;
    let variable = format!("${{{name}}}");
    let body = fields.optional("body", Node::string)?.unwrap_or_default();
    let (reads, refuses) = (
        fields.required("reads", "api.example.test/me")?,
        fields.required("refuses", "POST api.example.test/items")?,
    );
    let is_placed =
        headers.values().map(String::as_str).chain([reads.text()?]).any(|text| text.contains(&variable));
    if !is_placed && !matches!(source, Source::Aws { .. }) {
        headers.insert("Authorization".to_owned(), format!("Bearer {variable}"));
    }
    let says = fields.optional("says", Node::statement)?;
    Ok(ReadOnly { reads: reads.parsed(Url::read)?, refuses: refuses.parsed(write)?, body, headers, says })
}

fn write(text: &str) -> Parsed<(String, Url)> {
    let is_a_write =
        |method: &str| method.bytes().all(|byte| byte.is_ascii_uppercase()) && !READS.contains(&method);
    match text.trim().split_once(' ') {
        Some((method, url)) if is_a_write(method) => Ok((method.to_owned(), Url::read(url)?)),
        _ => Err(Problem::new("expected a method that writes, and a URL")
            .help("write it like `POST api.example.test/items`")),
    }
}

/// The secret goes with the probes, so they must be for a server that it is for.
pub(super) fn check_scope(node: &Node, credential: &Credential) -> Parsed<()> {
    for url in credential.read_only.iter().flat_map(|probe| [&probe.reads, &probe.refuses.1]) {
        let mut rules = credential.scope.iter().filter(|rule| rule.endpoints.contains(&url.endpoint));
        let host = Destination::from(&url.host);
        if !url.endpoint.scheme.is_web() || !rules.any(|rule| rule.to.contains(&host)) {
            return Err(node
                .problem(format!("{} is not for {url}", credential.name))
                .help("probe a server under its `for`"));
        }
    }
    Ok(())
}
