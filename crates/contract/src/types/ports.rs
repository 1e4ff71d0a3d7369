//! The ports that the agent's host shares with this machine's loopback.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::endpoint::parse_port;
use super::hostname::Hostname;
use crate::syntax::{Parsed, ValueError};

/// A port of the agent's that this machine serves on its loopback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    /// On this machine.
    pub outer: u16,
    /// In the agent's host.
    pub inner: u16,
}

impl Published {
    /// Reads `[OUTER:]PORT`.
    pub fn parse(text: &str) -> Result<Self, ValueError> {
        Self::read(text).map_err(ValueError)
    }

    pub(crate) fn read(text: &str) -> Parsed<Self> {
        let (outer, inner) = text.split_once(':').unwrap_or((text, text));
        let port = |text: &str| {
            parse_port(text.trim()).map_err(|problem| {
                problem
                    .help("write it like `3000` or `8080:80`; it is served on this machine's loopback alone")
            })
        };
        Ok(Self { outer: port(outer)?, inner: port(inner)? })
    }
}

impl fmt::Display for Published {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "{}:{}", self.outer, self.inner)
    }
}

/// A port of this machine that the agent has on its own loopback.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostPort {
    pub port: u16,
    /// What its rule and its events call this machine.
    pub name: Hostname,
}
