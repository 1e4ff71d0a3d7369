//! `upstreams`.

use std::collections::BTreeMap;
use std::path::Path;

use super::paths::existing_path;
use super::services::Services;
use super::typos::MAX_TYPO_LETTERS;
use crate::schema::keys;
use crate::syntax::{Node, Parsed, Problem};
use crate::types::{Contract, Destination, Hostname, Scheme, Upstream, Url, UrlParts, parse_hostname};

pub(super) fn upstreams(
    entries: &[(Node, Node)],
    services: &Services,
    folder: &Path,
) -> Parsed<BTreeMap<Hostname, Upstream>> {
    let mut upstreams = BTreeMap::new();
    for (key, node) in entries {
        let name = key.parsed(parse_hostname)?;
        let is_service = services.all.iter().any(|service| service.names.contains(&name));
        if is_service && services.borrowed.contains(&name) {
            continue;
        }
        if is_service || name.is_localhost() || name.is_in_range_domain() {
            return Err(key
                .problem(format!("`{name}` is a name inside the range, so this upstream can never apply"))
                .help("give the upstream another name, such as `api.example.test`"));
        }
        if upstreams.insert(name.clone(), upstream(node, folder)?).is_some() {
            return Err(key.problem(format!("`{name}` has two upstreams")).help("remove one"));
        }
    }
    Ok(upstreams)
}

/// An upstream that nothing mentions, a typo away from an allowed name that has none, would leave that
/// name's traffic to go to the real site.
pub(super) fn refuse_misspelt(
    entries: &[(Node, Node)],
    upstreams: &BTreeMap<Hostname, Upstream>,
    contract: &Contract,
) -> Parsed<()> {
    let source = contract.source.to_lowercase();
    let allowed = || contract.rules.iter().filter(|rule| rule.allows()).map(|rule| &rule.to);
    for (key, _) in entries {
        let name = key.parsed(parse_hostname)?;
        let own = Destination::Name(name.clone());
        if allowed().any(|to| to.contains(&own)) || source.matches(name.as_str()).nth(1).is_some() {
            continue;
        }
        for to in allowed() {
            if let Destination::Name(near) = to
                && !upstreams.contains_key(near)
                && strsim::damerau_levenshtein(near.as_str(), name.as_str()) <= MAX_TYPO_LETTERS
            {
                return Err(key
                    .problem(format!("no rule allows `{name}`, and `{near}` would lead to the real site"))
                    .help("spell the two alike, or remove this upstream"));
            }
        }
    }
    Ok(())
}

fn upstream(node: &Node, folder: &Path) -> Parsed<Upstream> {
    if !node.is_map() {
        return Ok(Upstream { url: node.parsed(origin)?, ca: None });
    }
    let fields = node.fields("an upstream", keys::UPSTREAM)?;
    let url = fields.required("url", "https://127.0.0.1:8443")?.parsed(origin)?;
    if let Some(ca) =
        fields.get("ca").filter(|_| matches!(url.endpoint.scheme, Scheme::Http | Scheme::Tcp | Scheme::Ssh))
    {
        return Err(ca
            .problem("`ca` has no effect on an http upstream, or a tcp or ssh one")
            .help("use https, or remove `ca`"));
    }
    Ok(Upstream { url, ca: fields.optional("ca", |node| existing_path(node, folder))? })
}

fn origin(text: &str) -> Parsed<Url> {
    if let Some(place) = text.trim().strip_prefix("tcp://") {
        let parts = UrlParts::split(place, false)?;
        let port = parts.port.filter(|_| parts.path.is_empty());
        let port = port.ok_or_else(|| Problem::new("write such an upstream like `tcp://127.0.0.1:5432`"))?;
        return Ok(Url::stream(Url::from_parts(parts)?.host, port));
    }
    let parts = UrlParts::split(text, false)?;
    if parts.scheme.is_none() {
        return Err(Problem::new("an upstream needs a scheme")
            .help(format!("write `http://{text}` or `https://{text}`")));
    }
    if !matches!(parts.path, "" | "/") {
        return Err(Problem::new("an upstream cannot have a path")
            .help("requests keep their own path: end the address after the port"));
    }
    Url::from_parts(parts)
}
