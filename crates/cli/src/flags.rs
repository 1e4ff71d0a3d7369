//! The arguments that several commands share.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use contract::Stage;

/// The help of an argument that names a run.
pub const RUN_HELP: &str = "A run's id, its bundle, or `last`: the latest run started here";
/// The help of an argument that names a run or a change record.
pub const RECORD_HELP: &str = "A run's id, its bundle, `last`, or a change record's folder";

/// `--stage`.
#[derive(Args)]
pub struct InStage {
    /// The stage, in place of the contract's
    #[arg(long, value_parser = stages())]
    pub stage: Option<Stage>,
}

fn stages() -> impl TypedValueParser<Value = Stage> {
    PossibleValuesParser::new(Stage::ALL.iter().map(|stage| stage.name()))
        .try_map(|name| Stage::named(&name).ok_or("unknown"))
}

/// `--with`.
#[derive(Args)]
pub struct Setting {
    /// For a compose file: the contract that an evaluation lays over it
    #[arg(long, value_name = "FILE")]
    pub with: Option<PathBuf>,
}

/// `--as` and `--note`: who decides, and why.
#[derive(Args, Default)]
pub struct Person {
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    pub name: Option<String>,
    /// Your reason, for the record
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

impl Person {
    /// The name for the record: the one that was given, or else the account's.
    pub fn name(&self) -> String {
        let mut known = self
            .name
            .clone()
            .into_iter()
            .chain(["USER", "LOGNAME"].iter().filter_map(|name| std::env::var(name).ok()));
        known
            .find(|name| !name.trim().is_empty())
            .unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
    }
}

/// The values of `--on`.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Place {
    #[default]
    Local,
    /// As Jobs, by your kubeconfig and the batch file's `kubernetes`
    Kubernetes,
}

/// The flags that the planned run or batch will be given, and that a trial must therefore have too.
#[derive(Args)]
pub struct Planned {
    #[command(flatten)]
    pub stage: InStage,
    /// The model, in place of the contract's
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// For a batch file: where it is to run
    #[arg(long, value_name = "PLACE", default_value = "local")]
    pub on: Place,
}

/// `--junit` and `--html`.
#[derive(Args)]
pub struct Reporting {
    /// Also write the result here, as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Also write the result here, as a page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}
