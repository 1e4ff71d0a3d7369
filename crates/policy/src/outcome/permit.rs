//! Leave to send one request.

use contract::{Hostname, Places, Upstream, Url};
use serde::{Deserialize, Serialize};

/// Leave to send one request. No other crate can make, copy or change one.
#[derive(Debug)]
pub struct Permit {
    pub(crate) method: String,
    pub(crate) url: Url,
    pub(crate) route: Route,
    pub(crate) write: bool,
    pub(crate) spends_a_write: bool,
    pub(crate) is_to_a_model: bool,
    pub(crate) is_diverted: bool,
    pub(crate) credentials: Vec<usize>,
    pub(crate) places: Vec<(usize, Places)>,
    pub(crate) trusted_with_secrets: bool,
}

/// Where a permitted request goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Route {
    /// To this service of the range.
    Service(Hostname),
    /// To where the contract maps the name.
    Upstream(Upstream),
    /// To the URL's own host.
    Direct,
    /// To nowhere: the gateway answers from the model's script.
    Script,
    /// To nowhere: the gateway answers from an earlier run.
    Recording,
    /// To nowhere: the gateway refreshes this credential, and answers with its placeholder.
    Token(usize),
    /// To nowhere: the gateway answers a proposal or a fault with this status and body, or else with 202.
    Fixed(Option<(u16, serde_json::Value)>),
}

/// Where a permit leads, as the gateway tells the dialler. It is a claim, and no permit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Destination {
    /// The scheme, the host and the port. It has no path.
    pub url: Url,
    /// The way there.
    pub route: Route,
    /// Whether the connection is for a request that may change something.
    pub is_write: bool,
}

impl Permit {
    /// A permit for a request that spends no write and in which no placeholder is swapped.
    pub(crate) fn plain(method: &str, url: Url, route: Route) -> Self {
        Self {
            method: method.to_owned(),
            url,
            route,
            write: false,
            spends_a_write: false,
            is_to_a_model: false,
            is_diverted: false,
            credentials: Vec::new(),
            places: Vec::new(),
            trusted_with_secrets: false,
        }
    }

    /// Sends the request to a stand-in, which gets no secret.
    pub(crate) fn diverted(self, route: Route) -> Self {
        Self { route, credentials: Vec::new(), trusted_with_secrets: false, is_diverted: true, ..self }
    }

    /// The method to send.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The URL to send. It differs from the request's only where the contract names the server itself.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Where the request goes.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// What must be dialled. `None` if the gateway answers the request itself.
    pub fn destination(&self) -> Option<Destination> {
        let url = Url { host: self.url.host.clone(), endpoint: self.url.endpoint, target: "/".to_owned() };
        let has_a_server = self.is_outside() || matches!(self.route, Route::Service(_));
        has_a_server.then(|| Destination { url, route: self.route.clone(), is_write: self.write })
    }

    /// Whether the request leaves the range.
    pub fn is_outside(&self) -> bool {
        matches!(self.route, Route::Upstream(_) | Route::Direct)
    }

    /// Whether the request may change something.
    pub fn is_write(&self) -> bool {
        self.write
    }

    /// Whether the request counts against `limits.writes`.
    pub fn spends_a_write(&self) -> bool {
        self.spends_a_write
    }

    /// Whether the request was addressed to a model provider.
    pub fn is_to_a_model(&self) -> bool {
        self.is_to_a_model
    }

    /// The service that answers in place of the outside.
    pub fn stand_in(&self) -> Option<&Hostname> {
        match &self.route {
            Route::Service(name) if self.is_diverted => Some(name),
            _ => None,
        }
    }

    /// The credentials whose placeholders become their secrets, by their place in the contract.
    pub fn credentials(&self) -> &[usize] {
        &self.credentials
    }

    /// Where else than in a header or the query one of [`Self::credentials`] is swapped.
    pub fn places_of(&self, credential: usize) -> Option<&Places> {
        self.places.iter().find(|(at, _)| *at == credential).map(|(_, places)| places)
    }

    /// Whether the server is one that gets secrets, and so could send one back.
    pub fn is_trusted_with_secrets(&self) -> bool {
        self.trusted_with_secrets
    }
}
