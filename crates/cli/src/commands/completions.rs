//! `completions`: prints the completions for a shell.

use clap::{Args, Command};
use evidence::Status;

use crate::failure::Done;
use crate::print;

#[derive(Args)]
pub struct Arguments {
    /// The shell that reads them
    shell: clap_complete::Shell,
}

pub fn run(mut all: Command, Arguments { shell }: &Arguments) -> Done {
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut all, "proofrange", &mut script);
    print::out_lines(String::from_utf8_lossy(&script).trim_end());
    Ok(Status::Yes)
}
