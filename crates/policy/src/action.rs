//! What a host can try.

use std::time::Duration;

use contract::{Hostname, Url, UrlHost};

use crate::ModelCall;

pub enum Action<'a> {
    Lookup(&'a Hostname),
    /// Packets that reached the hub and found no listener.
    Flow {
        to: &'a UrlHost,
        port: Option<u16>,
        tcp: bool,
    },
    Request(&'a Request),
    /// The gateway itself would refresh this OAuth credential, by its place in the contract.
    Refresh(usize),
    /// What a kernel sends unasked, such as neighbour discovery.
    Neighbour,
    /// Bytes that are not the protocol that their port serves.
    Unreadable,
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
    /// It carries something else where a credential goes.
    pub other_credential: bool,
    pub model_call: Option<ModelCall>,
    /// At a token endpoint: the credential whose placeholder it offers as its refresh token.
    pub refreshes: Option<usize>,
    /// `Some` when a replay stands in for its destination: whether the recording has it.
    pub is_recorded: Option<bool>,
}

impl Request {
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
            other_credential: false,
            model_call: None,
            refreshes: None,
            is_recorded: None,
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
}
