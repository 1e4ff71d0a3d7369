//! `receipt`: says what runs touched and left, and whether that justifies the next stage.

use std::path::{Path, PathBuf};

use assurance::Statements;
use assurance::receipt::{Decision, Receipt};
use clap::Args;
use control::Home;
use evidence::Status;

use crate::failure::{Done, Failure};
use crate::flags::RUN_HELP;
use crate::load::bundles;
use crate::print::{self, Style, brief};
use crate::views::pages;
use crate::views::receipt::{from_text, to_text};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP, required = true)]
    runs: Vec<String>,
    /// Write it here, as YAML, or as JSON or HTML if the name ends so
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(home: &Home, Arguments { runs, out }: &Arguments, json: bool) -> Done {
    let out = out.as_deref();
    let is_another_file = |file: &&Path| {
        file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
            && !std::fs::read_to_string(file).is_ok_and(|old| from_text(&old).is_some())
    };
    let is_a_page = |file: &Path| file.extension().is_some_and(|end| end == "html");
    if let Some(file) = out.filter(|file| !is_a_page(file)).filter(is_another_file) {
        return Err(Failure::new(format!(
            "{} exists, and is not a receipt; name another file",
            file.display()
        )));
    }
    let statements = Statements::of(home)?;
    let bundles = bundles::open_all(home, runs)?;
    let receipt = Receipt::of(&bundles, &statements)?;
    let as_json = json || out.is_some_and(|file| file.extension().is_some_and(|end| end == "json"));
    let document = receipt.document(&statements);
    let text = to_text(&document, as_json)?;
    match out {
        Some(file) if is_a_page(file) => write(file, &pages::of_receipt(&receipt, &document).page())?,
        Some(file) => write(file, &text)?,
        None if json => print::out_json(text.trim_end()),
        None => print::out_lines(text.trim_end()),
    }
    let style = match receipt.decision {
        Decision::Advance => Style::Good,
        Decision::Reject => Style::Bad,
        Decision::Stay | Decision::Hold => Style::Caution,
    };
    let reasons = [receipt.reasons.clone(), receipt.corrections(&document)].concat();
    let reasons: String = reasons.iter().map(|reason| format!("\n  {}", brief(reason, 300))).collect();
    print::say(&format!("{}{reasons}", style.on_stderr(&receipt.decision.name().to_uppercase())));
    Ok(Status::Yes)
}

/// Writes a receipt's file.
pub(super) fn write(file: &Path, text: &str) -> Result<(), Failure> {
    std::fs::write(file, text)
        .map_err(|error| Failure::new(format!("cannot write {}: {error}", file.display())))
}
