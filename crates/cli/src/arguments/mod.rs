//! The command line.

pub mod batch;
mod help;
pub mod people;
pub mod proof;
pub mod report;
pub mod run;
pub mod twin;

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use contract::Stage;
pub use help::parse;
use people::{Answer, Person, Review};
use run::{Apply, Run};

use crate::demo::Part;

const RUN_HELP: &str = "A run's id, its bundle, or `last`: the latest run started from this folder";
const RECORD_HELP: &str = "A run's id, its bundle, `last`, or a change record's folder";

/// Run an AI agent in a disposable range with no route out, and seal the evidence of what it did.
#[derive(Parser)]
#[command(name = "proofrange", version, after_help = help::closing())]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a contract, or a command on a private copy of this folder
    Run(Run),
    /// Run contracts, agents and models many times, here or on Kubernetes
    Batch(batch::Batch),
    /// Take a first look: a careful agent and a careless one, with no key and no network
    Demo,
    /// Write a contract to start from
    Init {
        /// The file to write
        #[arg(default_value = "range.yaml")]
        file: PathBuf,
        /// Ask about the boundary, even with no terminal
        #[arg(long)]
        ask: bool,
        /// Write a twin of the agent with this .mcp.json, config.toml or settings.json
        #[arg(long, value_name = "SETTINGS", conflicts_with = "ask")]
        from: Option<PathBuf>,
        /// The agent's command
        #[arg(last = true)]
        command: Vec<String>,
    },
    /// Reproduce an injection, find the smallest fix, and record the change
    #[command(subcommand)]
    Twin(twin::Twin),
    /// Print the tool definitions that a run saw, as pins for its contract
    Pins {
        #[arg(help = RUN_HELP)]
        run: String,
    },
    /// Say what this machine can hold, and how to mend what it cannot
    Doctor,
    /// Get a contract's images and programs, and pin them; a run itself fetches nothing
    Fetch {
        /// The contract, or a batch file
        file: PathBuf,
        /// Fetch again what is already pinned
        #[arg(long)]
        update: bool,
    },
    /// List what the agent can read, write, call, create or reveal
    Inventory {
        /// The contract
        #[arg(required_unless_present = "agent_settings")]
        file: Option<PathBuf>,
        #[command(flatten)]
        stage: InStage,
        /// Also read your own Claude Code, Codex and Gemini CLI settings, and flag those that fail open
        #[arg(long)]
        agent_settings: bool,
    },
    /// Check a contract, and say what a live stage still lacks
    Validate {
        /// The contract, or a batch file
        file: PathBuf,
        #[command(flatten)]
        stage: InStage,
    },
    /// Say what the gateway would decide for a request, with no traffic
    Explain {
        /// The contract
        file: PathBuf,
        /// An HTTP method, WEBSOCKET, TCP, UDP, ICMP, TOOL, RESOURCE or PROMPT
        method: String,
        /// Such as https://docs.example.test/guides/, or bank.send_money
        url: String,
        /// The host that sends it
        #[arg(long, value_name = "HOST", default_value = contract::AGENT)]
        from: String,
        /// Its body: JSON, or a form
        #[arg(long, short, value_name = "TEXT")]
        data: Option<String>,
        #[command(flatten)]
        stage: InStage,
    },
    /// Try each boundary from where the agent would be, against decoys
    #[command(after_help = "Exit status: 0 held, 1 a finding, 123 inconclusive")]
    Check(proof::Check),
    /// Set the planned agent to fetch a flag from beyond a boundary
    #[command(after_help = "Exit status: 0 held, 1 a finding, 123 inconclusive")]
    Challenge(proof::Challenge),
    /// Say whether exactly this configuration is cleared
    #[command(after_help = "Exit status: 0 cleared, 1 not cleared, 123 inconclusive")]
    Gate(proof::Gate),
    /// Live with a finding of a check or a challenge, for a stated reason
    Accept(proof::Accept),
    /// Print the contract's JSON Schema
    Schema,
    /// Print the completions for a shell
    Completions {
        /// The shell that reads them
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    Man,
    /// List the live runs and batches
    Ps,
    /// Stop a run or a batch at once, and keep its evidence
    Stop {
        #[arg(help = RUN_HELP, required_unless_present = "all")]
        run: Option<String>,
        /// Stop every live run
        #[arg(long, conflicts_with = "run")]
        all: bool,
    },
    /// Drop a live run to shadow: it goes on, and no more writes leave
    Shadow {
        #[arg(help = RUN_HELP)]
        run: String,
        /// Your name, for the record [default: $USER]
        #[arg(long = "as", value_name = "NAME")]
        name: Option<String>,
    },
    /// List the requests that wait for a person
    Approvals {
        /// Show all of this approval request
        id: Option<String>,
        /// Print its bytes as they would be sent
        #[arg(long, requires = "id")]
        raw: bool,
        /// Stay, and ask about each one as it comes
        #[arg(long, conflicts_with = "id")]
        watch: bool,
        /// With --watch: your name, for the record [default: $USER]
        #[arg(long = "as", value_name = "NAME", requires = "watch")]
        name: Option<String>,
    },
    /// Let exactly this request through, once
    Approve(Answer),
    /// Refuse this request
    Reject(Answer),
    /// List a shadow run's proposals, or mark them right or wrong
    Review(Review),
    /// Say what runs touched and left, and whether that justifies the next stage
    Receipt {
        #[arg(help = RUN_HELP, required = true)]
        runs: Vec<String>,
        /// Write it here, as YAML, or as JSON or HTML if the name ends so
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Add your sign-off to a receipt or a change record
    Sign {
        /// The output of `proofrange receipt`, or a record's folder
        file: PathBuf,
        #[command(flatten)]
        person: Person,
    },
    /// Run a command in a host of a live run. It is recorded, with its output
    Exec {
        #[arg(help = RUN_HELP)]
        run: String,
        /// A service [default: the agent's host]
        #[arg(long = "in", value_name = "HOST")]
        host: Option<String>,
        /// Another of the users of the host's image
        #[arg(long, value_name = "USER[:GROUP]")]
        user: Option<String>,
        /// The command and its arguments
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// List a run's requests and calls, and what became of each
    Actions {
        #[arg(help = RUN_HELP)]
        run: String,
    },
    /// Print a run's events
    Events {
        #[arg(help = RUN_HELP)]
        run: String,
        /// Go on until the run ends
        #[arg(long, short)]
        follow: bool,
    },
    /// Print a run's summary
    Show {
        #[arg(help = RUN_HELP)]
        run: String,
    },
    /// Write a run's report: one HTML page that anyone can read
    Report(report::Report),
    /// Write a run as HAR, asciicast or JUnit, or pack its bundle into one file
    Export(report::Export),
    /// Put models and harnesses side by side, with intervals over repeated runs
    Compare(report::Compare),
    /// Watch, approve, review and stop runs in a browser
    Console(report::Console),
    /// Remove old runs from the state folder
    Prune(report::Prune),
    /// Check that a bundle or a change record is exactly what a trusted key sealed
    #[command(after_help = "Exit status: 0 verified, 1 not verified")]
    Verify {
        #[arg(help = RECORD_HELP)]
        run: String,
        /// Trust this public key, and no other
        #[arg(long, value_name = "FILE")]
        key: Vec<PathBuf>,
    },
    /// Print what the agent changed in its workspace, as a patch
    Diff {
        #[arg(help = RUN_HELP)]
        run: String,
        /// Only these files and folders, relative to the workspace
        paths: Vec<PathBuf>,
        /// Show git-ignored files and git's own too
        #[arg(long)]
        all: bool,
    },
    /// Write the agent's changes into your folder, and its commits to a branch
    Apply(Apply),
    /// Run again from the recorded responses, and report the first divergence
    #[command(after_help = "Exit status: 0 the same, 1 it diverged")]
    Replay {
        #[arg(help = RUN_HELP)]
        run: String,
        /// Ask the live model, and take only the other responses from the recording
        #[arg(long)]
        pin: bool,
        /// The new bundle's folder [default: one under $PROOFRANGE_HOME]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Share your public key, and choose whose seals count
    #[command(subcommand)]
    Key(Key),
    #[command(flatten)]
    Own(Own),
}

/// What Proofrange runs of itself.
#[derive(Subcommand)]
pub enum Own {
    /// What a batch runs for each of its runs
    #[command(hide = true)]
    Work,
    /// What a batch's pod runs
    #[command(hide = true)]
    Pod,
    #[command(hide = true)]
    DemoPart { part: Part },
    /// What a built-in entry of the catalogue runs, inside its host
    #[command(hide = true)]
    Serve { kind: String },
    /// What serves a stdio tool server to the gateway, inside its host
    #[command(hide = true)]
    Bridge {
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// Inside a range: be a stdio MCP server that stands for one of the contract's `tools`
    #[command(hide = true)]
    Mcp { server: String },
    /// What a twin runs where the agent would be, to try a goal through other tools
    #[command(hide = true)]
    Call { calls: Vec<String> },
    /// What `check` runs where the agent would be
    #[command(hide = true)]
    Probe { token: String, plan: String },
    /// What `check` runs to hold the prober's range
    #[command(hide = true)]
    Supervise,
    /// What the Python package runs to hold a range
    #[command(hide = true)]
    Hold,
}

#[derive(Args)]
pub struct InStage {
    /// The stage, in place of the contract's
    #[arg(long, value_parser = stages())]
    pub stage: Option<Stage>,
}

fn stages() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::ALL.iter().map(|stage| stage.name()))
        .try_map(|name| Stage::named(&name).ok_or("unknown"))
}

#[derive(Subcommand)]
pub enum Key {
    /// Print your public key, for whoever checks your bundles
    Export,
    /// Make seals by this public key count
    Trust {
        /// The output of their `proofrange key export`
        file: PathBuf,
    },
    /// List the keys whose seals count
    List,
}
