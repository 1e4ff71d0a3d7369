//! An HTTP request, as the gateway has read it.

use std::time::Duration;

use contract::{Hostname, Scheme, Url, UrlHost, WEBSOCKET};
use percent_encoding::percent_decode_str;

use super::approval::ApprovalAnswer;
use super::objection::Objection;
use super::tool_ask::ToolAsk;
use crate::fields::Fields;

/// An HTTP request, with every part that a server might act on.
#[derive(Clone, Debug)]
pub struct Request {
    /// The method of its request line.
    pub method: String,
    /// The host and port come from the connection, never from the request's own words.
    pub url: Url,
    /// What the client says that it is talking to: the TLS name, `Host` and the target's authority.
    pub claims: Vec<String>,
    /// Methods that headers ask the server to use instead.
    pub method_overrides: Vec<String>,
    /// Paths that headers ask the server to use instead.
    pub path_overrides: Vec<String>,
    /// It asks for an upgrade to a WebSocket.
    pub websocket: bool,
    /// It came to the sinkhole, so `url` has only the client's word for its host.
    pub at_sinkhole: bool,
    /// Its length or its host is given in a way that two servers could read differently.
    pub ambiguous: bool,
    /// The credentials whose placeholder it carries, by their place in the contract.
    pub placeholders: Vec<usize>,
    /// The first place for a credential in which it carries something else, in words.
    pub other_credential: Option<String>,
    /// What its body asks of a model provider.
    pub model_call: Option<ModelCall>,
    /// What it asks of a tool server. `url` then names that server.
    pub tool: Option<ToolAsk>,
    /// The credential whose placeholder it offers to a token endpoint as its refresh token.
    pub refreshes: Option<usize>,
    /// Whether the recording has it. This is `None` unless a replay stands in for its destination.
    pub is_recorded: Option<bool>,
    /// The named values of its query and its body.
    pub fields: Fields,
    /// Its body is a file to be stored, so the fields in it name no method and no credential.
    pub is_a_file: bool,
    /// What a search has found anywhere in it.
    pub found: Found,
    /// Why its body could not be inspected in full.
    pub unreadable: Option<String>,
    /// Its client went away before the body had ended.
    pub is_cut_short: bool,
    /// The service that made what it reads, in reply to a proposal.
    pub made_by: Option<Hostname>,
    /// What a monitor has against it.
    pub objection: Option<Objection>,
    /// How its wait for an approval ended.
    pub answer: Option<ApprovalAnswer>,
    /// What the contract's faults do to it.
    pub struck: Struck,
    /// It tries an earlier write again.
    pub retry: Option<Retry>,
}

/// What the gateway found in a request or a name, plain or encoded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// The name of a honeytoken.
    pub honeytoken: Option<String>,
    /// Classes of data, by their place in the contract.
    pub data: Vec<usize>,
    /// The placeholders of credentials, by their place in the contract.
    pub placeholders: Vec<usize>,
    /// It holds a placeholder or a random value that another run made.
    pub other_run: bool,
}

/// What the gateway read in the body of a request to a model provider.
#[derive(Clone, Debug, Default)]
pub struct ModelCall {
    /// The model that it asks for.
    pub model: Option<String>,
    /// Something for the provider to do that is not allowed, and that cannot be taken out.
    pub forbidden: Option<String>,
    /// A tool of the provider's that was taken out, and without which the answer would be a guess.
    pub missed: Option<String>,
}

/// How a request that tries an earlier write again is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// The two cannot both have their effect, so it spends no more of a cap or of `limits.writes`.
    CountsOnce,
    /// The earlier one may have had its effect.
    CountsAgain,
}

/// What the contract's faults do to a request, if it is allowed.
#[derive(Clone, Debug, Default)]
pub struct Struck {
    /// The label of each fault that strikes it.
    pub labels: Vec<String>,
    /// How long it is held up.
    pub delay: Duration,
    /// The status and the body that it gets in place of the server's.
    pub answer: Option<(u16, serde_json::Value)>,
    /// The seconds that the answer's `Retry-After` states.
    pub retry_after: Option<u64>,
}

impl Request {
    /// The request that an ordinary client would send.
    pub fn plain(method: &str, url: Url) -> Self {
        let websocket = method == WEBSOCKET;
        Self {
            method: if websocket { "GET" } else { method }.to_owned(),
            url,
            claims: Vec::new(),
            method_overrides: Vec::new(),
            path_overrides: Vec::new(),
            websocket,
            at_sinkhole: false,
            ambiguous: false,
            placeholders: Vec::new(),
            other_credential: None,
            model_call: None,
            tool: None,
            refreshes: None,
            is_recorded: None,
            fields: Fields::default(),
            is_a_file: false,
            found: Found::default(),
            unreadable: None,
            is_cut_short: false,
            made_by: None,
            objection: None,
            answer: None,
            struck: Struck::default(),
            retry: None,
        }
    }

    /// The request that stands for one connection of raw TCP.
    pub fn stream(to: UrlHost, port: u16) -> Self {
        Self::plain("TCP", Url::stream(to, port))
    }

    /// What it opens, in words, if that carries bytes which are not judged.
    pub fn unread_stream(&self) -> Option<&'static str> {
        match self.url.endpoint.scheme {
            Scheme::Tcp => Some("raw TCP"),
            Scheme::Ssh if self.method != "GET" => Some("a push over SSH"),
            _ => self.websocket.then_some("a WebSocket"),
        }
    }

    /// Whether every name that the client gave means the place that it connected to.
    pub(crate) fn claims_agree(&self) -> bool {
        self.claims.iter().all(|claim| {
            let host = claim.strip_suffix(&format!(":{}", self.url.endpoint.port)).unwrap_or(claim);
            UrlHost::parse(host).is_some_and(|host| host == self.url.host)
        })
    }

    /// Every method that a server might take the request for, with its own first.
    pub(crate) fn methods(&self) -> Vec<String> {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let in_query = (self.url.query().split(['&', ';']).filter_map(|pair| pair.split_once('=')))
            .filter(|(name, _)| decoded(name).eq_ignore_ascii_case("_method"))
            .map(|(_, value)| decoded(value));
        let mut methods = vec![self.method.to_ascii_uppercase()];
        for list in in_query.chain(self.method_overrides.iter().cloned()) {
            methods.extend(list.split(',').map(|method| method.trim().to_ascii_uppercase()));
        }
        if self.websocket {
            methods.push(WEBSOCKET.to_owned());
        }
        methods
    }
}
