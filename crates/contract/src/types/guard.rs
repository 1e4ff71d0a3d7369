//! `guard`: the clients of a long-lived tool gateway.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The evidence has a client's name after this, where it would have a host's. No host's name has a colon.
pub const CLIENT: &str = "client:";

/// The `guard` section.
#[derive(Clone, Debug)]
pub struct Guard {
    pub clients: Vec<GuardClient>,
    /// A segment of the evidence is sealed at this size.
    pub segment_size: u64,
    /// It is also sealed at this age, unless nothing has happened in it.
    pub segment_time: Duration,
}

/// One entry of `guard.clients`.
#[derive(Clone, Debug)]
pub struct GuardClient {
    pub name: String,
    pub token: ClientToken,
    /// With one, the client cannot state another.
    pub task: Option<String>,
}

/// Where a client's bearer token is known from.
#[derive(Clone, Debug)]
pub enum ClientToken {
    /// Its SHA-256, in lower case.
    Digest(String),
    Variable(String),
    File(PathBuf),
}

/// What a guard does with a call that its rules would hold back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Guarding {
    Enforces,
    Observes,
}
