//! A client's request for a token.

use std::collections::{BTreeSet, HashMap};

use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::jwt::{self, Jwt};
use crate::message::headers::basic;

/// Scopes and audiences are a host's own text on its way to the issuer, so there is little room for them.
const LONGEST_NAME: usize = 200;
pub(super) const MOST_SCOPES: usize = 32;

/// What a client shows, to get a token.
#[derive(Clone)]
pub(super) enum Proof {
    RefreshToken(String),
    ClientSecret,
    Assertion(Jwt),
}

/// A client's request to a token endpoint.
#[derive(Clone)]
pub(crate) struct TokenRequest {
    pub(super) proof: Proof,
    pub(crate) manner: Manner,
}

/// How a client asks for a token. The gateway asks in the same way, and passes on nothing else.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Manner {
    pub(super) client_id: Option<String>,
    pub(super) client_secret: Option<String>,
    pub(super) in_json: bool,
    pub(super) with_basic: bool,
    pub(super) scopes: BTreeSet<String>,
    /// The fields in which issuers take the API that a token is for.
    pub(super) audience: Vec<(String, String)>,
}

impl TokenRequest {
    /// `None` unless it is of a grant that the gateway can make.
    pub fn read(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        let json = serde_json::from_slice::<Map<String, Value>>(body).ok();
        let mut fields: HashMap<String, String> = match &json {
            Some(json) => {
                json.iter().filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))).collect()
            }
            None => form_urlencoded::parse(body).into_owned().collect(),
        };
        let (proof, scope) = match fields.remove("grant_type")?.as_str() {
            "refresh_token" => (Proof::RefreshToken(fields.remove("refresh_token")?), None),
            "client_credentials" => (Proof::ClientSecret, fields.remove("scope")),
            jwt::GRANT => {
                // With an audience of its own it asks for an identity token, which would work anywhere.
                let jwt = Jwt::read(fields.get("assertion")?).filter(|jwt| jwt.target_audience.is_none())?;
                (Proof::Assertion(jwt.clone()), jwt.scope)
            }
            _ => return None,
        };
        let pair = headers.get(AUTHORIZATION).and_then(basic);
        let (id, secret) = pair.as_deref().and_then(|pair| pair.split_once(':')).unzip();
        let audience = ["audience", "resource"].into_iter().filter_map(|name| fields.remove_entry(name));
        let manner = Manner {
            audience: audience.filter(|(_, text)| text.len() <= LONGEST_NAME).collect(),
            client_id: fields.remove("client_id").or(id.map(str::to_owned)),
            client_secret: fields.remove("client_secret").or(secret.map(str::to_owned)),
            in_json: json.is_some(),
            with_basic: pair.is_some(),
            ..Manner::for_scope(scope.as_deref())
        };
        Some(Self { proof, manner })
    }
}

impl Manner {
    pub(super) fn for_scope(scope: Option<&str>) -> Self {
        let scopes = scope.unwrap_or_default().split_whitespace().filter(|name| name.len() <= LONGEST_NAME);
        Self { scopes: scopes.take(MOST_SCOPES).map(str::to_owned).collect(), ..Self::default() }
    }
}
