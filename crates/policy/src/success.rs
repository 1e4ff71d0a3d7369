//! What the rules say of a request's response, and of its retries.

use contract::{Condition, UrlHost};

use crate::grounds::Grounds;
use crate::terms::misshapen;
use crate::{Fields, Request};

/// The servers that are known to act once for each value of a header on a POST, with that header.
const IDEMPOTENT: &[(&str, &str)] = &[("api.stripe.com", "idempotency-key")];

/// The conditions under `succeeds` that hold for one request.
#[derive(Clone, Debug, Default)]
pub struct Success(Vec<Condition>);

impl Success {
    pub(crate) fn of(grounds: &Grounds<'_>) -> Self {
        Self(grounds.succeeds.iter().filter(|one| !one.asks_nothing()).map(|one| (*one).clone()).collect())
    }

    pub fn is_stated(&self) -> bool {
        !self.0.is_empty()
    }

    /// Why a response with these fields shows a failure, if it does.
    pub fn unmet(&self, response: &Fields) -> Option<String> {
        self.0.iter().find_map(|condition| misshapen(condition, response))
    }
}

pub(crate) fn idempotency(grounds: &Grounds<'_>, request: &Request) -> Option<String> {
    let is_its_server =
        |server: &str| matches!(&request.url.host, UrlHost::Name(name) if name.as_str() == server);
    let known = IDEMPOTENT.iter().find(|(server, _)| is_its_server(server) && request.method == "POST");
    grounds.idempotency.first().map(|name| name.as_str()).or(known.map(|(_, name)| *name)).map(str::to_owned)
}
