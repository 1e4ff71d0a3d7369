//! A credential's `oauth`, `service_account` and `client_credentials`.

use std::path::{Path, PathBuf};

use super::paths::{existing_path, path_in_home};
use super::scope::Scope;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Problem};
use crate::types::{Credential, Flow, OAuth, Rule, Source, Url, UrlParts};

pub(super) const GOOGLES_TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

pub(super) fn token_file(name: &str, node: &Node, folder: &Path) -> Parsed<(Source, Option<OAuth>)> {
    let fields = node.fields("`oauth`", keys::OAUTH)?;
    let file = existing_path(fields.required("file", "token.json")?, folder)?;
    let oauth = OAuth {
        token_url: stated_token_url(&fields)?,
        client_id: fields.optional("client_id", Node::string)?,
        scopes: Vec::new(),
        flow: Flow::Refresh { at: place_of_copy(name, &fields)? },
    };
    Ok((Source::File(file), Some(oauth)))
}

pub(super) fn service_account(name: &str, node: &Node, folder: &Path) -> Parsed<(Source, Option<OAuth>)> {
    let fields = node.fields("`service_account`", keys::SERVICE_ACCOUNT)?;
    let file = existing_path(fields.required("file", "key.json")?, folder)?;
    let (at, subject) = (place_of_copy(name, &fields)?, fields.optional("subject", Node::string)?);
    let oauth = OAuth {
        token_url: fields
            .get("token_url")
            .map_or_else(|| token_url(GOOGLES_TOKEN_URL), |node| node.parsed(token_url))?,
        client_id: None,
        scopes: scopes(&fields)?,
        flow: Flow::ServiceAccount { at, subject },
    };
    Ok((Source::File(file), Some(oauth)))
}

pub(super) fn client(node: &Node) -> Parsed<OAuth> {
    let fields = node.fields("`client_credentials`", keys::CLIENT_CREDENTIALS)?;
    Ok(OAuth {
        token_url: stated_token_url(&fields)?,
        client_id: fields.optional("client_id", Node::string)?,
        scopes: scopes(&fields)?,
        flow: Flow::Client,
    })
}

fn scopes(fields: &Fields<'_>) -> Parsed<Vec<String>> {
    fields.get("scopes").into_iter().flat_map(Node::one_or_many).map(Node::string).collect()
}

fn place_of_copy(name: &str, fields: &Fields<'_>) -> Parsed<PathBuf> {
    let usual = || Path::new(".oauth").join(format!("{}.json", name.replace('/', "_")));
    Ok(fields.optional("at", path_in_home)?.unwrap_or_else(usual))
}

fn stated_token_url(fields: &Fields<'_>) -> Parsed<Url> {
    fields.required("token_url", "https://login.example.test/token")?.parsed(token_url)
}

pub(super) fn token_url(text: &str) -> Parsed<Url> {
    let parts = UrlParts::split(text, false)?;
    if parts.path.contains(['?', '#', '*']) {
        return Err(Problem::new("`token_url` is one address, with no query")
            .help("write it like `https://login.example.test/token`"));
    }
    Url::from_parts(parts)
}

/// The holders of an OAuth credential may ask its token endpoint, for which the gateway answers.
pub(super) fn token_rules(credentials: &[Credential], scope: &Scope<'_>) -> Parsed<Vec<Rule>> {
    let rule = |credential: &Credential| {
        let rule = scope.implied(&credential.oauth.as_ref()?.token_url.to_string(), "oauth");
        let (from, methods) =
            (credential.holders.iter().cloned().collect(), Some(["POST".to_owned()].into()));
        Some(rule.map(|rule| Rule { from, methods, ..rule }))
    };
    credentials.iter().filter_map(rule).collect()
}
