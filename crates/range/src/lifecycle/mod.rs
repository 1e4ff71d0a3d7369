//! A run's phases, each a type: `Planned`, `Built`, `Running`, `Stopped` and [`Sealed`].
//!
//! Until a command has started, a failure discards the run. From then on no step can fail, so every way
//! out ends in a seal. If the supervisor itself dies, the next command seals the run (`recover.rs`).

mod agent;
mod built;
mod cleanup;
mod planned;
mod plans;
pub(crate) mod recover;
mod running;
mod stopped;

use built::{Built, Children};
use contract::Contract;
use control::Home;
use planned::Planned;
use running::Running;
use sandbox::Launcher;
pub use stopped::Sealed;

use crate::refusal::Refusal;
use crate::run::spec::RunSpec;
use crate::secrets::written::check_exposed;

/// Runs the contract. Call it from the main thread, since the range dies with the thread that built it.
pub fn run(contract: Contract, spec: &RunSpec, home: Home) -> Result<Sealed, Refusal> {
    check_exposed(&contract)?;
    let launcher = if contract.is_quiet { Launcher::start_quietly() } else { Launcher::start() }?;
    let children = Children { launcher, gateway: gateway::Child::spawn()? };
    let planned = Planned::new(contract, spec, home)?;
    let run = planned.run();
    match Built::new(&run, children).and_then(|built| Running::start(&run, built, planned.operator.clone())) {
        Ok(running) => Ok(running.wait(&run).seal(&run, &planned.key)),
        Err(refusal) => Err(planned.discard(refusal)),
    }
}
