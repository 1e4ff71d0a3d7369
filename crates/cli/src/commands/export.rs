//! `export`: writes a run as HAR, asciicast, JUnit or a trace, or packs its bundle into one file.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use control::Home;
use evidence::Status;
use range::Refusal;
use report::exports;
use report::traces::{Options, Trace};

use super::report::warn_of_gaps;
use crate::failure::Done;
use crate::flags::RUN_HELP;
use crate::load::bundles::open;
use crate::load::keys::trusted;
use crate::output_file::{self, usual_name};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// What to write
    #[arg(long)]
    format: Format,
    /// The file to write, or - for standard output [default: the run's id, with the format's ending]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Trust this public key, and no other
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// Every HTTP request, for a browser's tools
    Har,
    /// The agent's output over time, for asciinema
    Asciicast,
    /// The verdict and the verifiers, for CI
    Junit,
    /// An OpenTelemetry trace, as JSON, with prompts and replies
    Otlp,
    /// The whole bundle as one file, which `verify` and `report` open
    Bundle,
}

pub fn run(home: &Home, Arguments { run, format, out, key }: &Arguments, json: bool) -> Done {
    let bundle = open(home, run)?;
    let trusted = trusted(home, key)?;
    let (summary, _) = bundle.summary(&trusted);
    if *format == Format::Bundle && out.as_deref() == Some(Path::new("-")) && io::stdout().is_terminal() {
        return Err(Refusal::new("a packed bundle is not for a terminal").into());
    }
    let ending = match format {
        Format::Har => "har",
        Format::Asciicast => "cast",
        Format::Junit => "xml",
        Format::Otlp => "otlp.json",
        Format::Bundle => "tar.gz",
    };
    let fill = |to: &mut dyn Write| match format {
        Format::Har => report::har::write(&bundle, to),
        Format::Asciicast => to.write_all(exports::asciicast(&bundle, &summary)?.as_bytes()),
        Format::Junit => to.write_all(exports::junit_of_run(&summary).as_bytes()),
        Format::Otlp => {
            let options = Options::from_the_environment(true).map_err(io::Error::other)?;
            to.write_all(Trace::of(&bundle, &trusted, &options)?.0.json()?.as_bytes())
        }
        Format::Bundle => bundle.pack(to),
    };
    let file = output_file::write(out.as_deref(), usual_name(&summary.run_id, ending), fill)?;
    warn_of_gaps(&bundle, &summary, &trusted);
    output_file::announce(&file, Some(&summary), json);
    Ok(Status::Yes)
}
