//! The `proofrange` command. Data goes to standard output, and messages go to standard error.
//!
//! `command_line` lists the commands, and `commands` has one module for each, with its own arguments. What
//! several commands need lies below them: `flags` has the shared arguments, `load` opens what an argument
//! names, `views` turns results into text and pages, and `print` is the only way to the terminal.

mod build_step;
mod clearance;
#[cfg_attr(not(feature = "kubernetes"), path = "no_cluster.rs")]
mod cluster;
mod command_line;
mod commands;
mod detached;
mod failure;
mod flags;
mod help;
mod load;
mod logging;
mod output_file;
mod planned;
mod print;
mod raw_mode;
mod recovery;
mod views;

use std::process::ExitCode;

use command_line::CommandLine;
use evidence::Status;

fn main() -> ExitCode {
    sandbox::run_if_helper();
    gateway::run_if_gateway();
    ExitCode::from(match CommandLine::read() {
        Ok(line) => line.run().unwrap_or_else(|failure| failure.report().code()),
        // Clap returns `--help` and `--version` as errors that go to standard output.
        Err(error) => {
            _ = error.print();
            if error.use_stderr() { Status::Error } else { Status::Yes }.code()
        }
    })
}
