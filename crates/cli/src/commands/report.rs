//! `report`: writes a run, a batch or a change record as one HTML page.

use std::path::PathBuf;

use assurance::twin::record::Folder;
use clap::Args;
use control::{Home, Live};
use evidence::{Bundle, Flaw, PublicKey, Status, Summary};
use report::compare::Comparison;

use crate::failure::Done;
use crate::flags::RECORD_HELP;
use crate::load::keys::{TRUST_HELP, trusted};
use crate::load::{batches, bundles};
use crate::output_file::{self, usual_name};
use crate::print::{self, brief};
use crate::views::{pages, reports};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RECORD_HELP)]
    run: String,
    /// The page to write, or - for standard output [default: ID.html]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Trust this public key, and no other
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
}

pub fn run(home: &Home, Arguments { run, out, key }: &Arguments, json: bool) -> Done {
    let write = |id: &str, page: String| {
        output_file::write(out.as_deref(), usual_name(id, "html"), |to| to.write_all(page.as_bytes()))
    };
    if let Some((folder, head)) = batches::named(home, run) {
        let (all, trusted) = (batches::bundles(&folder)?, trusted(home, key)?);
        let file = out.clone().unwrap_or_else(|| usual_name(&head.batch_id, "html"));
        let page = reports::of_a_comparison(home, &Comparison::of(&all, &trusted), &all, &trusted, &file)?;
        output_file::announce(&write(&head.batch_id, page)?, None, json);
    } else if let Some(folder) = Folder::at(run.as_ref()) {
        let page = pages::of_record(Folder::open(&folder, &trusted(home, key)?)).page();
        output_file::announce(&write("change-record", page)?, None, json);
    } else {
        let (bundle, trusted) = (bundles::open(home, run)?, trusted(home, key)?);
        let (page, summary) = reports::of_a_run(home, &bundle, &trusted);
        let file = write(&summary.run_id, page)?;
        match Live::with_bundle(home, bundle.folder()) {
            Some(_) => print::say("The run is still going, so the page has it only as far as it has got."),
            None => warn_of_gaps(&bundle, &summary, &trusted),
        }
        output_file::announce(&file, Some(&summary), json);
    }
    Ok(Status::Yes)
}

/// Warns if a gap in the evidence makes the verdict unknown, with advice if the seal's key is not trusted.
pub(super) fn warn_of_gaps(bundle: &Bundle, summary: &Summary, trusted: &[PublicKey]) {
    let Some(gap) = summary.gaps.last() else { return };
    print::warn(&format!("the verdict is unknown: {}", brief(gap, 300)));
    if matches!(bundle.verify(trusted), Err(Flaw::UntrustedKey(_))) {
        print::say(&format!("help: {}", TRUST_HELP.replace("verify --key", "--key")));
    }
}
