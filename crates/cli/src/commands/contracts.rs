//! Loads contracts; `validate` and `schema`.

use std::path::Path;

use contract::{Batch, Contract, Overrides, Stage};
use range::{Identity, Refusal};
use serde_json::json;

use crate::failure::{Done, Failure, REFUSED};
use crate::print::{self, count, safe};

pub fn schema() -> Done {
    print::out(contract::SCHEMA.trim_end());
    Ok(0)
}

pub fn load(file: &Path, stage: Option<Stage>) -> Result<Contract, Failure> {
    Ok(contract::load(file, &mut Identity::new(None)?, &Overrides { stage, ..Overrides::default() })?)
}

/// With no `stage`, in its own first, then in each other one that it names. Of a batch file, each cell's.
pub fn load_all(file: &Path, stage: Option<Stage>) -> Result<Vec<Contract>, Failure> {
    if Batch::is_in(file) {
        return Ok(super::batch::plan(Batch::load(file)?, stage, None)?.contracts);
    }
    let own = load(file, stage)?;
    let named = own.stages_named.iter().filter(|other| stage.is_none() && **other != own.stage);
    let others = named.map(|other| {
        load(file, Some(*other)).inspect_err(|_| print::say(&format!("In the stage `{}`:", other.name())))
    });
    let others: Vec<Contract> = others.collect::<Result<_, _>>()?;
    Ok([own].into_iter().chain(others).collect())
}

fn invalid(message: &str, line: Option<usize>, help: Option<&str>) -> u8 {
    let error = json!({ "message": message, "line": line, "help": help });
    print::out_value(&json!({ "valid": false, "errors": [error], "warnings": [] }));
    REFUSED
}

pub fn validate(file: &Path, stage: Option<Stage>, json: bool) -> Done {
    let all = match load_all(file, stage) {
        Err(Failure::Contract(error)) if json => {
            return Ok(invalid(error.message(), error.line(), error.help()));
        }
        loaded => loaded?,
    };
    if let Err(Refusal { message, help }) = all.iter().try_for_each(range::check_exposed) {
        return if json {
            Ok(invalid(&message, None, help.as_deref()))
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
        return Ok(0);
    }
    warnings.iter().for_each(|warning| print::warn(warning));
    let Some((contract, others)) = all.split_first().filter(|_| !Batch::is_in(file)) else {
        let (cells, repeats) = (count(all.len() as u64, "combination"), Batch::load(file)?.repeats);
        print::out(&format!(
            "{} is valid: {cells}, {}",
            safe(&file.to_string_lossy()),
            count((all.len() * repeats) as u64, "run")
        ));
        return Ok(0);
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
    Ok(0)
}
