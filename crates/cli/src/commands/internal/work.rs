//! `internal work`, which a batch runs for each of its runs, here or in a pod. It reads its order from
//! standard input.

use batch::{Order, Task};
use contract::ChallengeKind;
use control::Home;
use range::{Identity, Mode, Refusal, RunSpec, Streams, fingerprint};
use serde_json::json;

use crate::clearance::{self, Trial};
use crate::commands::fetch::{How, fetch_all};
use crate::failure::Failure;
use crate::print;

pub fn run(home: Home) -> Result<(), Failure> {
    let order =
        std::io::stdin().lines().next().and_then(|line| serde_json::from_str::<Order>(&line.ok()?).ok());
    let order = order.ok_or_else(|| Refusal::new("this is a part of `proofrange batch`"))?;
    let is_a_run = matches!(order.task, Task::Run { .. });
    let mut identity = Identity::new(is_a_run.then_some(&order.id))?;
    let contract = order.contract(&mut identity).map_err(|error| Refusal::new(error.message()))?;
    // A pod starts with nothing, and has no evidence to open a gate with. The batch has done that.
    match order.is_in_a_pod() {
        true => _ = fetch_all(&home, std::slice::from_ref(&contract), How::default(), |_| {})?,
        false => clearance::hold_to_requirements(&contract, &home)?,
    }
    let output = match order.task {
        Task::Run { share, cleared } => {
            let own = cleared.as_ref().map(|_| fingerprint::of(&contract, &home)).transpose()?;
            if own.as_ref().map(fingerprint::digests) != cleared {
                let help = "its node or its image differs from the one that was checked; narrow `node_selector`, and pin the image";
                return Err(Refusal::new(
                    "this pod's fingerprint is not the one that the gate was opened for",
                )
                .help(help)
                .into());
            }
            let spec = RunSpec {
                out: order.out,
                mode: Mode::Batch(share),
                ..RunSpec::new(&order.id, Streams::None)
            };
            return range::run(contract, &spec, home)?.refusal.map_or(Ok(()), |refusal| Err(refusal.into()));
        }
        Task::Fingerprint => json!(fingerprint::of(&contract, &home)?),
        Task::Check => json!(Trial::Check.run_here(&contract, &home)?.verdict),
        Task::Challenge { kinds, retest } => {
            let kinds: Vec<ChallengeKind> = ChallengeKind::ALL
                .into_iter()
                .filter(|kind| kinds.iter().any(|name| name == kind.name()))
                .collect();
            json!(clearance::run_challenges(&contract, &kinds, retest, &home)?.verdict)
        }
    };
    print::out_value(&output);
    Ok(())
}
