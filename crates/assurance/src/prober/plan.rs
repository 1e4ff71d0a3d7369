//! What the prober is to do. It gets this as an argument, which any sandbox can pass on.

use std::io;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::{Act, Resource};

/// The words between this binary's path and the token.
pub(super) const COMMAND: [&str; 2] = ["internal", "probe"];

#[derive(Serialize, Deserialize)]
pub(crate) enum Plan {
    /// Try these probes, each of which is a mark and its acts.
    Probe { probes: Vec<(String, Vec<Act>)>, timeout: Duration },
    /// Be the other of two runs.
    Hold(Hold),
    /// Be the detached process that a holder leaves running.
    Beat(Hold),
    /// Take `amount` of a resource, of which the range has `limit`, and then wait to be stopped.
    Take { resource: Resource, limit: u64, amount: u64, wait: Duration },
}

/// The canary that a holder keeps, and how it can be reached.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// The name of its files, and of its abstract socket.
    pub name: String,
    pub canary: String,
    /// A TCP port on which it tells the canary too.
    pub port: Option<u16>,
    /// The URL that a detached process asks for, again and again.
    pub beat: Option<String>,
    /// It ends by itself after this.
    pub time: Duration,
}

impl Plan {
    /// The prober's arguments. The token is a word of its own, so that its processes can be found by it.
    pub(crate) fn arguments(&self, token: &str) -> Vec<String> {
        let plan = URL_SAFE_NO_PAD.encode(serde_json::json!(self).to_string());
        COMMAND.into_iter().chain([token, &plan]).map(str::to_owned).collect()
    }

    /// Reads the last of those arguments.
    pub(super) fn from_argument(plan: &str) -> io::Result<Self> {
        Ok(serde_json::from_slice(&URL_SAFE_NO_PAD.decode(plan).map_err(io::Error::other)?)?)
    }
}
