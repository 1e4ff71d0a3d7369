//! `internal`: what Proofrange runs of itself. These commands are no part of the public surface.

mod hold;
mod work;

use clap::Subcommand;
use control::{Home, HomeError};
use evidence::Status;

use super::demo;
use crate::detached::keeper;
use crate::failure::Failure;
use crate::{build_step, cluster};

#[derive(Subcommand)]
pub enum Command {
    /// What a batch runs for each of its runs
    Work,
    /// What a batch's pod runs
    Pod,
    /// What the hosts of the demo run
    DemoPart { part: demo::Part },
    /// What serves a stdio tool server to the gateway, inside its host
    Bridge {
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    /// What a twin runs where the agent would be, to try a goal through other tools
    Call { calls: Vec<String> },
    /// What `check` runs where the agent would be
    Probe { token: String, plan: String },
    /// What `check` runs to hold the prober's range
    Supervise,
    /// What the Python package runs to hold a range
    Hold,
    /// What a build runs for each of its steps
    Step,
    /// What holds the terminal of a detached run
    Keep {
        id: String,
        #[arg(last = true)]
        arguments: Vec<std::ffi::OsString>,
    },
}

/// Gives the exit status. The commands that run inside a host have no state folder, and need none.
pub fn run(home: Result<Home, HomeError>, command: Command) -> Result<u8, Failure> {
    match command {
        Command::Hold => return hold::run(home?),
        Command::Keep { id, arguments } => return keeper::keep(&home?, &id, &arguments),
        Command::Work => work::run(home?)?,
        Command::Step => build_step::run(&home?)?,
        Command::Pod => cluster::serve_pod(home?)?,
        Command::DemoPart { part } => demo::play(part)?,
        Command::Bridge { command } => services::mcp::bridge::serve(command)?,
        Command::Call { calls } => services::mcp::caller::call(&calls)?,
        Command::Probe { token, plan } => assurance::prober::main(&token, &plan)?,
        Command::Supervise => assurance::subject::supervise(home?)?,
    }
    Ok(Status::Yes.code())
}
