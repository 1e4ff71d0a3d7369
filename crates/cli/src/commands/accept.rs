//! `accept`: records that a person lives with a finding.

use assurance::gate;
use clap::Args;
use control::Home;
use evidence::Status;
use range::Refusal;
use serde_json::json;

use crate::failure::Done;
use crate::flags::Person;
use crate::print::{self, safe};

#[derive(Args)]
pub struct Arguments {
    /// The id that `check`, `challenge` or `gate` shows in brackets
    finding: String,
    /// Why it can be lived with
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

pub fn run(home: &Home, Arguments { finding, reason, name }: &Arguments, json: bool) -> Done {
    if reason.trim().is_empty() {
        return Err(Refusal::new("a finding is accepted only with a reason").into());
    }
    let by = Person { name: name.clone(), note: None }.name();
    let row = gate::accept(finding, by.clone(), reason.to_owned(), home)?;
    if json {
        print::out_value(&json!({ "finding": finding, "name": row.name, "by": by, "reason": reason }));
    }
    print::say(&safe(&format!("{by} has accepted `{}` ({}).", row.name, row.detail)));
    Ok(Status::Yes)
}
