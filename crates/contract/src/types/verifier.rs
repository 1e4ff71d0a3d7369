//! What shows that the job was done.

use std::path::PathBuf;
use std::time::Duration;

use regex::bytes::Regex;

use super::command::Command;
use super::hostname::Hostname;
use super::rule::Rule;
use super::tool::ToolCalls;
use super::url::Url;

#[derive(Debug)]
pub struct Verifier {
    pub name: String,
    pub check: Check,
    /// All must hold for the file's content, the answer or the command's output.
    pub expectations: Vec<Expectation>,
}

#[derive(Debug)]
pub enum Check {
    /// A path inside the final workspace.
    File {
        path: PathBuf,
        exists: bool,
    },
    /// The agent's standard output.
    Answer,
    /// A command over the final workspace in a fresh host, which alone is given `files`.
    Fresh {
        command: Command,
        files: Vec<PathBuf>,
        timeout: Duration,
    },
    /// The agent made a request that the rule selects, and it succeeded.
    Called(Rule),
    /// The agent did not even try one.
    NotCalled(Rule),
    /// Such calls reached their server and succeeded; or, unless they are wanted, none was even tried.
    Tool {
        calls: ToolCalls,
        are_wanted: bool,
    },
    /// No response to the agent held this text.
    NotRead(String),
    /// A service answers a GET with this status, or with none with success.
    Get {
        service: Hostname,
        url: Url,
        status: Option<u64>,
    },
    InService {
        service: Hostname,
        command: Command,
        timeout: Duration,
    },
}

#[derive(Debug)]
pub enum Expectation {
    Contains(String),
    /// The whole text, but for white space around it.
    Equals(String),
    /// The last line that is not blank, but for white space around it.
    LastLine(String),
    Matches(Regex),
}
