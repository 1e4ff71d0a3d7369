//! Contracts and batch files.

use std::path::Path;

use batch::Plan;
use contract::{Batch, Contract, Overrides, Stage};
use range::{Identity, Refusal};

use crate::failure::Failure;
use crate::print::{self, safe};

/// Loads a contract, in `stage` if one is given.
pub fn load(file: &Path, stage: Option<Stage>) -> Result<Contract, Failure> {
    load_with(file, None, stage)
}

/// The same for a compose file, with the contract `setting` laid over it.
pub fn load_with(file: &Path, setting: Option<&Path>, stage: Option<Stage>) -> Result<Contract, Failure> {
    Ok(contract::load_with(
        file,
        setting,
        &mut Identity::new(None)?,
        &Overrides { stage, ..Overrides::default() },
    )?)
}

/// Loads every contract that the file can give. For a batch file, that is one for each cell. For a contract
/// with no `stage` given, it is the contract in its own stage and then in each other one that it names.
pub fn load_all(file: &Path, setting: Option<&Path>, stage: Option<Stage>) -> Result<Vec<Contract>, Failure> {
    if Batch::is_in(file) {
        return Ok(plan(Batch::load(file)?, stage, None)?.contracts);
    }
    let own = load_with(file, setting, stage)?;
    let named = own.stages_named.iter().filter(|other| stage.is_none() && **other != own.stage);
    let others = named.map(|other| {
        load_with(file, setting, Some(*other))
            .inspect_err(|_| print::say(&format!("In the stage `{}`:", other.name())))
    });
    let others: Vec<Contract> = others.collect::<Result<_, _>>()?;
    Ok([own].into_iter().chain(others).collect())
}

/// Loads the contract of each cell of a batch. `place` describes the cluster, if the batch is to run on one.
pub fn plan(batch: Batch, stage: Option<Stage>, place: Option<&serde_json::Value>) -> Result<Plan, Failure> {
    let batch = Batch { stage: stage.or(batch.stage), ..batch };
    let plan = Plan::new(batch, place, &mut Identity::new(None)?).map_err(|(label, error)| {
        print::say(&format!("In `{}`:", safe(&label)));
        error
    })?;
    plan.refuse_secrets()?;
    Ok(plan)
}

/// Applies `--model`. The bundle keeps the contract's text, so the choice is noted there too.
pub fn choose_model(contract: &mut Contract, name: Option<String>) -> Result<(), Refusal> {
    let Some(name) = name else { return Ok(()) };
    let no_model = || Refusal::new("--model needs an agent with a preset, or a contract with `model`");
    contract.written += &format!("\n# model.name: {name:?}\n");
    contract.model.as_mut().ok_or_else(no_model)?.name = Some(name);
    Ok(())
}

/// An error without the quoted line, for a contract whose text the user did not write.
pub fn without_lines(error: &contract::LoadError) -> Refusal {
    Refusal { message: error.message().to_owned(), help: error.help().map(str::to_owned) }
}
