//! `twin replay`: runs a change record again from its packed inputs, and compares the results.

use std::path::PathBuf;

use assurance::twin::record;
use clap::Args;
use contract::Contract;
use control::Home;
use evidence::Status;
use range::Refusal;
use serde_json::json;

use super::runner::runner;
use crate::commands::fetch::{How, fetch_all};
use crate::failure::Done;
use crate::load::records;
use crate::print::{self, Style, brief};

#[derive(Args)]
pub struct Arguments {
    /// The record's folder
    record: PathBuf,
    /// Trust this public key, and no other
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    /// Ask the real model, in place of its recorded answers
    #[arg(long)]
    live: bool,
}

pub fn run(home: &Home, Arguments { record, key, live }: &Arguments, json: bool) -> Done {
    let mut runner = runner(home.clone(), None)?;
    let folder = records::open(home, record, key)?.map_err(|flaw| Refusal {
        message: format!("the record does not verify: {}", flaw.message),
        ..flaw
    })?;
    let fetch = |contract: &Contract| {
        if contract.hosts().any(|host| host.image.is_some() || !host.needs.is_empty()) && !json {
            print::say("proofrange: fetching what the record's contract needs");
        }
        fetch_all(home, std::slice::from_ref(contract), How::default(), |_| {})
            .map(drop)
            .map_err(Refusal::new)
    };
    let differences = record::replay(&mut runner, &folder, *live, &fetch)?;
    match differences.as_slice() {
        _ if json => print::out_value(
            &json!({ "same": differences.is_empty(), "verified": folder.record.verified, "differences": differences }),
        ),
        [] => print::out(&format!(
            "{}: every case and workflow gave what the record says, before and after",
            Style::Good.on_stdout("SAME")
        )),
        all => {
            for one in all {
                print::out(&format!("{}: {}", Style::Bad.on_stdout("DIFFERENT"), brief(one, 600)));
            }
        }
    }
    Ok(Status::of(differences.is_empty()))
}
