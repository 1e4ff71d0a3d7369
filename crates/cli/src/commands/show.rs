//! `show`: prints the summary of a run or of a batch.

use std::path::Path;

use batch::{Head, Journal};
use clap::Args;
use contract::Stage;
use control::{Home, Live};
use evidence::{Flaw, Keyring, Status};
use serde_json::json;

use crate::failure::Done;
use crate::flags::RUN_HELP;
use crate::load::batches;
use crate::load::bundles::open_as_it_is;
use crate::load::keys::TRUST_HELP;
use crate::print::{self, Style};
use crate::views::blocked::Rules;
use crate::views::{progress, summary};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
}

pub fn run(home: &Home, Arguments { run }: &Arguments, json: bool) -> Done {
    if let Some((folder, head)) = batches::named(home, run) {
        return show_batch(&folder, &head, json);
    }
    let bundle = open_as_it_is(home, run)?;
    let trusted = Keyring::at(home.keys()).trusted()?;
    let (summary, seal) = bundle.summary(&trusted);
    if json {
        print::out_json(summary.to_json().trim_end());
        return Ok(Status::Yes);
    }
    let state = match &seal {
        Ok(_) => "sealed, and verified",
        Err(Flaw::Unsealed) if Live::with_bundle(home, bundle.folder()).is_some() => "still running",
        Err(Flaw::Unsealed) => "not sealed",
        Err(Flaw::UntrustedKey(_)) => "sealed with a key that is not trusted",
        Err(_) => "fails verification",
    };
    let stage = Stage::named(&summary.stage).unwrap_or(Stage::Bounded);
    let place = if Path::new(run).is_file() { Path::new(run) } else { bundle.folder() };
    print::out(&summary::render(&summary, Rules::Contract(stage), place, state, Style::on_stdout));
    let earlier = Vec::from_iter(bundle.earlier_segments().iter().map(|own| own.summary(&trusted).0));
    summary::earlier_segments(&earlier, Style::on_stdout).iter().for_each(|line| print::out(line));
    if matches!(seal, Err(Flaw::UntrustedKey(_))) {
        print::say(&format!("help: {TRUST_HELP}"));
    }
    Ok(Status::Yes)
}

fn show_batch(folder: &Path, head: &Head, json: bool) -> Done {
    let tally = Journal::read(folder)?.tally();
    match json {
        true => print::out_value(
            &json!({ "batch_id": head.batch_id, "folder": folder.to_string_lossy(), "runs": tally }),
        ),
        false => print::out_lines(&format!("{}\n{}", head.batch_id, progress::account(&tally))),
    }
    Ok(Status::Yes)
}
