//! The arguments of `run`.

use std::path::PathBuf;

use clap::Args;

use super::choices::Choices;
use crate::flags::InStage;

#[derive(Args)]
#[command(after_help = "\
Exit status:
  0    pass
  1    fail: a violation, or a false verifier (with neither, the agent's own status)
  123  unknown: the evidence has a gap, or a verifier could not run
  124  stopped: by `stop`, a signal, a stop condition, a limit or a fault
  125  refused to start")]
pub struct Arguments {
    /// The contract. With none, the workspace is this folder and the stage is `bounded`
    #[arg(required_unless_present = "command")]
    pub file: Option<PathBuf>,
    /// Words after the file: a command that lacks its `--`
    #[arg(hide = true)]
    pub stray: Vec<String>,
    /// The run's id [default: the time and a random suffix]
    #[arg(long)]
    pub id: Option<String>,
    /// The bundle's folder [default: one under $PROOFRANGE_HOME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub stage: InStage,
    /// Go on from this run's workspace, conversation and flags
    #[arg(long, value_name = "RUN")]
    pub from: Option<String>,
    /// Start every host from the files that were saved under this name
    #[arg(long, value_name = "NAME", conflicts_with = "from")]
    pub snapshot: Option<String>,
    /// If the agent exits 0, save the files of every host under this name
    #[arg(long, value_name = "NAME")]
    pub save: Option<String>,
    /// Leave it running at a terminal of its own, which `attach` comes back to
    #[arg(long)]
    pub detach: bool,
    /// The only model that the agent may ask for
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// The agent's command, in place of the contract's
    #[arg(last = true)]
    pub command: Vec<String>,
    #[command(flatten)]
    pub choices: Choices,
}
