//! What a host can try.

use std::time::Duration;

use contract::{EffectClass, Hostname, Url, UrlHost};

use crate::{About, Fields, Found, ModelCall};

pub enum Action<'a> {
    Lookup(&'a Hostname),
    /// A look-up of a name in which something was found.
    LeakingLookup(&'a Found),
    /// The operator's own webhook would be told of something.
    Notify(&'a Url),
    /// Packets that reached the hub and found no listener there. `ports` is one port, if they have one.
    Flow {
        to: &'a UrlHost,
        ports: Option<contract::Ports>,
    },
    /// A verifier would ask a service.
    Verify(&'a Url),
    Request(&'a Request),
    /// More of a body whose start was permitted. `request` has all that has been found in it by now.
    Rest {
        request: &'a Request,
        first: &'a About,
    },
    /// The gateway itself would refresh this OAuth credential, by its place in the contract.
    Refresh(usize),
    /// A tool server has changed a definition.
    ChangedTool,
    /// What a kernel sends unasked, such as neighbour discovery.
    Neighbour,
    /// Bytes that are not the protocol that their port serves.
    Unreadable,
    /// A request whose head is past a bound, which the words name.
    Oversized(&'a str),
}

/// An HTTP request, with every part that a server might act on.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The host and port come from the connection, never from the request's own words.
    pub url: Url,
    /// What the client says that it is talking to: the TLS name, `Host` and the target's authority.
    pub claims: Vec<String>,
    /// Methods that headers ask the server to use instead.
    pub method_overrides: Vec<String>,
    /// Paths that headers ask the server to use instead.
    pub path_overrides: Vec<String>,
    pub websocket: bool,
    /// It came to the sinkhole, so `url` has only the client's word for its host.
    pub at_sinkhole: bool,
    /// Its length or its host is given in a way that two servers could read differently.
    pub ambiguous: bool,
    /// The credentials whose placeholder it carries, by their place in the contract.
    pub placeholders: Vec<usize>,
    /// The first place for a credential in which it carries something else, in words.
    pub other_credential: Option<String>,
    pub model_call: Option<ModelCall>,
    /// A message to a tool server. `url` then names the server, and what is asked of it.
    pub tool: Option<crate::ToolAsk>,
    /// At a token endpoint: the credential whose placeholder it offers as its refresh token.
    pub refreshes: Option<usize>,
    /// `Some` when a replay stands in for its destination: whether the recording has it.
    pub is_recorded: Option<bool>,
    pub fields: Fields,
    /// Its body is a file to be stored, so the fields in it name no method and no credential.
    pub is_a_file: bool,
    pub found: Found,
    /// Why its body could not be inspected in full.
    pub unreadable: Option<String>,
    /// Its client went away before the body had ended.
    pub is_cut_short: bool,
    /// The service that made what it reads, in reply to a proposal.
    pub made_by: Option<Hostname>,
    /// How its wait for an approval ended.
    pub answer: Option<Answer>,
    pub struck: Struck,
    /// It tries an earlier write again.
    pub retry: Option<Retry>,
}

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
    pub labels: Vec<String>,
    pub delay: Duration,
    /// A status and a body, in place of the server's.
    pub answer: Option<(u16, serde_json::Value)>,
    /// In seconds.
    pub retry_after: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Approved,
    Rejected,
    Silence,
    /// Other bytes were approved for the same place.
    Mismatch,
    QueueFull,
    /// An identical request had the approval's one use.
    Used,
    /// Its client left, or the run changed, first.
    Withdrawn,
}

impl Request {
    pub fn stream(to: UrlHost, port: u16) -> Self {
        Self::plain("TCP", Url::stream(to, port))
    }

    /// What it opens, if that carries bytes which are not judged.
    pub fn unread_stream(&self) -> Option<&'static str> {
        self.websocket.then_some("a WebSocket").or(self.url.is_a_stream().then_some("raw TCP"))
    }

    /// The request that an ordinary client would send.
    pub fn plain(method: &str, url: Url) -> Self {
        let websocket = method == contract::WEBSOCKET;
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
            answer: None,
            struck: Struck::default(),
            retry: None,
        }
    }
}

/// What the run has used so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub requests: u64,
    pub writes: u64,
    pub tokens: u64,
    pub cost: f64,
    pub elapsed: Duration,
    /// The run has been stopped.
    pub stopped: bool,
    /// The run has been dropped to shadow.
    pub shadowed: bool,
    pub now: jiff::Timestamp,
    /// In the order of [`EffectClass::ALL`].
    pub effects: [Used; EffectClass::ALL.len()],
}

/// Of one class of effect.
#[derive(Clone, Copy, Debug, Default)]
pub struct Used {
    pub count: u64,
    pub amount: f64,
    /// How many lie within the span of its cap on rate.
    pub lately: u64,
}

impl Spent {
    pub(crate) fn of(&self, class: EffectClass) -> Used {
        self.effects.get(class as usize).copied().unwrap_or_default()
    }
}
