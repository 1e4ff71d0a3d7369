//! What shows that the job was done.

use std::path::PathBuf;
use std::time::Duration;

use regex::bytes::Regex;

use super::command::Command;
use super::hostname::Hostname;
use super::rule::Rule;
use super::tool::ToolCalls;
use super::url::Url;

/// One entry of `verify`.
#[derive(Debug)]
pub struct Verifier {
    /// What the summary calls it.
    pub name: String,
    /// What it looks at.
    pub check: Check,
    /// What must all hold for the file's content, the answer or the command's output.
    pub expectations: Vec<Expectation>,
}

/// What a verifier looks at.
#[derive(Debug)]
pub enum Check {
    /// A path inside the final workspace, or a full one of the agent's image or volumes.
    File { path: PathBuf, exists: bool },
    /// The agent's standard output.
    Answer,
    /// A command over the final workspace in a fresh host, which alone is given `files`. If it
    /// `has_all_changes`, that host's image is as the agent left it too.
    Fresh { command: Command, files: Vec<PathBuf>, timeout: Duration, has_all_changes: bool },
    /// The agent made a request that the rule selects, and it succeeded.
    Called(Rule),
    /// The agent did not even try a request that the rule selects.
    NotCalled(Rule),
    /// Such calls reached their server and succeeded. If they are not wanted, none was even tried.
    Tool { calls: ToolCalls, are_wanted: bool },
    /// No response to the agent held this text.
    NotRead(String),
    /// A service answers a GET with this status, or if there is none with a 2xx.
    Get { service: Hostname, url: Url, status: Option<u64> },
    /// A command inside a service, which the agent may have changed.
    InService { service: Hostname, command: Command, timeout: Duration },
}

/// What a verifier asks of a text.
#[derive(Debug)]
pub enum Expectation {
    /// It holds this text.
    Contains(String),
    /// It is this text, but for white space around it.
    Equals(String),
    /// Its last line that is not blank is this text, but for white space around it.
    LastLine(String),
    /// It matches this regular expression.
    Matches(Regex),
}
