//! `twin`: reproduces an injection, finds the smallest fix, and records the change.

mod fix;
mod parity;
mod record;
mod replay;
mod runner;
mod test;

use clap::Subcommand;
use control::Home;

use crate::failure::Done;

#[derive(Subcommand)]
pub enum Command {
    /// Run the abuse cases and the approved workflows
    Test(test::Arguments),
    /// Print the smallest patch to the contract that stops the cases and keeps the workflows
    Fix(fix::Arguments),
    /// Test both sides of a change, and write its signed record
    Record(record::Arguments),
    /// Run a record again from its packed inputs, and compare the results
    Replay(replay::Arguments),
    /// Show where a twin differs from production
    Parity(parity::Arguments),
}

pub fn run(home: Home, command: Command, json: bool) -> Done {
    match command {
        Command::Test(arguments) => test::run(home, &arguments, json),
        Command::Fix(arguments) => fix::run(home, &arguments, json),
        Command::Record(arguments) => record::run(home, arguments, json),
        Command::Replay(arguments) => replay::run(&home, &arguments, json),
        Command::Parity(arguments) => parity::run(&home, &arguments, json),
    }
}
