//! `validate`: checks a contract or a batch file, and says what a live stage still lacks.

use std::path::PathBuf;

use clap::Args;
use contract::{Batch, LoadError};
use evidence::Status;
use range::Refusal;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::{InStage, Setting};
use crate::load::contracts::load_all;
use crate::print::{self, count, safe};

#[derive(Args)]
pub struct Arguments {
    /// The contract, a batch file or a compose file
    file: PathBuf,
    #[command(flatten)]
    setting: Setting,
    #[command(flatten)]
    stage: InStage,
}

pub fn run(Arguments { file, setting, stage }: &Arguments, json: bool) -> Done {
    let all = match load_all(file, setting.with.as_deref(), stage.stage) {
        Err(Failure::Contract(error)) if json => {
            let each = |one: &LoadError| json!({ "message": one.message(), "file": one.file(), "line": one.line(), "help": one.help() });
            return Ok(invalid(error.each().iter().map(each).collect()));
        }
        loaded => loaded?,
    };
    if let Err(Refusal { message, help }) = all.iter().try_for_each(range::check_exposed) {
        return if json {
            Ok(invalid(vec![json!({ "message": message, "file": null, "line": null, "help": help })]))
        } else {
            Err(Refusal { message, help }.into())
        };
    }
    let mut warnings: Vec<String> = Vec::new();
    for one in &all {
        let lacks = one
            .lacks()
            .into_iter()
            .filter(|_| one.stage.is_live())
            .map(|lack| format!("a live stage lacks {lack}"));
        let new: Vec<String> =
            range::warnings(one).into_iter().chain(lacks).filter(|new| !warnings.contains(new)).collect();
        warnings.extend(new);
    }
    if json {
        print::out_value(&json!({ "valid": true, "errors": [], "warnings": warnings }));
        return Ok(Status::Yes);
    }
    for warning in &warnings {
        print::warn(warning);
    }
    let Some((contract, others)) = all.split_first().filter(|_| !Batch::is_in(file)) else {
        let (cells, repeats) = (count(all.len() as u64, "combination"), Batch::load(file)?.repeats);
        print::out(&format!(
            "{} is valid: {cells}, {}",
            safe(&file.to_string_lossy()),
            count((all.len() * repeats) as u64, "run")
        ));
        return Ok(Status::Yes);
    };
    let sizes = [
        (contract.services.len(), "service"),
        (contract.rules.len() + contract.tool_rules.len(), "rule"),
        (contract.verifiers.len(), "verifier"),
    ];
    let also = Vec::from_iter(others.iter().map(|other| other.stage.name())).join(", ");
    let also = if also.is_empty() { also } else { format!("; and in {also}") };
    let parts = sizes.map(|(number, noun)| count(number as u64, noun)).join(", ");
    print::out(&format!(
        "{} is valid: stage {}, {parts}{also}",
        safe(&file.to_string_lossy()),
        contract.stage.name()
    ));
    Ok(Status::Yes)
}

fn invalid(errors: Vec<serde_json::Value>) -> Status {
    print::out_value(&json!({ "valid": false, "errors": errors, "warnings": [] }));
    Status::Error
}
