//! What is said on a run's control socket. The Python package speaks this too.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use contract::{Published, Rule};
use sandbox::Terminal;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    Stop,
    /// A stop, in the name of someone at the console.
    StopBy(String),
    /// One more byte follows the answer `true`, with three pipes attached.
    Exec(Exec),
    Order(Order),
}

/// What an operator can ask of a live run, beside a stop and a command.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// List the approval requests that wait for an answer.
    Pending,
    /// Give what one of them would send.
    Outgoing { id: String },
    /// Approve or reject one of them.
    Answer(evidence::Answer),
    /// Drop the run to shadow.
    Shadow { by: String },
    /// Add these rules, which `flag` would have given from the start.
    Allow { rules: Vec<Rule>, flag: String, by: String },
    /// Serve this port of the agent's.
    Publish { port: Published, by: String },
    /// Merge the user's later edits into the workspace.
    Sync { by: String, insists: bool },
    /// Of the names that a sample's task asks for, have just these open.
    Phase { open: Vec<String> },
    /// Save the files of every host under this name.
    Snapshot { name: String },
    /// Stop every process that this host has now.
    Pause { host: String },
    /// Record what a harness knows of its sample.
    Note(Note),
}

/// What only the harness of an evaluation knows.
#[derive(Serialize, Deserialize)]
pub enum Note {
    Sample(evidence::Sample),
    /// A call of its model. The conversation is the first `kept` messages of the last call, and then `messages`.
    Call {
        model: String,
        kept: usize,
        messages: Value,
        reply: Value,
        input_tokens: u64,
        output_tokens: u64,
        cost_usd: Option<f64>,
    },
    Score {
        name: String,
        value: Value,
        number: Option<f64>,
    },
}

/// The reply to a stop. By then the network is cut, and the agent has been sent SIGKILL.
#[derive(Serialize, Deserialize)]
pub struct Stopping {
    /// Nothing was spared for the verifiers, so the supervisor has only to seal and exit.
    pub everything: bool,
}

/// A command to run in a host.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub command: Vec<String>,
    pub terminal: Option<Terminal>,
    /// The host to run it in, if that is not the agent's.
    pub host: Option<String>,
    pub user: Option<String>,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub timeout_ms: Option<u64>,
}

/// A command as the supervisor receives it, with its streams.
pub struct ExecRequest {
    pub exec: Exec,
    /// Pipes to the operator's standard input, output and error.
    pub streams: [OwnedFd; 3],
    /// It brings the rows and columns of a resized terminal, two bytes each, and ends when the operator has gone.
    pub operator: UnixStream,
}

/// The command's exit status, or why it has none.
pub type ExecResult = Result<u8, (ExecFailure, String)>;

/// Why a command has no exit status.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExecFailure {
    /// The range takes no commands.
    Ended,
    /// The range ended under the command.
    Died,
    TimedOut,
    /// The host has no such user.
    User,
    /// The program or the folder is not there.
    NotFound,
    Denied,
    Other,
}
