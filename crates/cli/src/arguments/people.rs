//! The command lines by which a person answers, reviews and signs.

use clap::Args;

use super::RUN_HELP;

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

#[derive(Args)]
pub struct Answer {
    /// The approval request's id, from `proofrange approvals`
    pub id: String,
    #[command(flatten)]
    pub person: Person,
}

#[derive(Args)]
pub struct Review {
    #[arg(help = RUN_HELP)]
    pub run: String,
    /// The proposals that should have been sent: their numbers, or `all`
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    pub right: Vec<String>,
    /// The proposals that you would have stopped
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    pub wrong: Vec<String>,
    /// Print this proposal's bytes as they would have been sent
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["right", "wrong"])]
    pub raw: Option<u64>,
    #[command(flatten)]
    pub person: Person,
}
