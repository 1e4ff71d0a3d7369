//! The smaller structures that events are made of.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::content::Content;
use super::ruling::Ruling;
use super::vocabulary::Enforcement;

/// A screenshot, or another file that was sent to a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attachment {
    pub media_type: String,
    pub content: Content,
}

/// A call of a tool that a model asked for in its reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: Option<String>,
    pub name: String,
    /// JSON text, or a free-form tool's input.
    pub arguments: String,
}

/// A terminal had a new size when the output from this byte on was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resize {
    pub byte: u64,
    /// Columns and rows.
    pub size: [u16; 2],
}

/// One of a run's limits, and what enforces it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limit {
    /// Bytes, milliseconds, millionths of a dollar, or a count.
    pub value: u64,
    pub enforced: Enforcement,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// The status as a shell gives it, which after a signal is 128 plus the signal's number.
    pub status: u8,
    pub signal: Option<i32>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signal {
            Some(signal) => write!(f, "was killed by signal {signal}"),
            None => write!(f, "exited with status {}", self.status),
        }
    }
}

/// The first packet of some traffic that the gateway does not carry, with the decision on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flow {
    pub host: String,
    pub protocol: String,
    pub name: Option<String>,
    pub address: Option<String>,
    pub port: Option<u16>,
    #[serde(flatten)]
    pub ruling: Ruling,
}

/// A path as one of the runs that this one goes on from left it. With no `type`, that run removed it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Carried {
    /// The SHA-256 of that run's first event.
    pub run: String,
    #[serde(rename = "type")]
    pub file_type: Option<String>,
    pub mode: Option<String>,
    pub sha256: Option<String>,
    pub content: Option<Content>,
}
