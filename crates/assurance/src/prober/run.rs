//! Carries out the prober's plan.

use std::io;

use super::output::say;
use super::{Act, Plan, Topic, holder};

/// Is the prober. `plan` is the encoded plan from its arguments.
pub fn main(token: &str, plan: &str) -> io::Result<()> {
    match Plan::from_argument(plan)? {
        Plan::Probe { probes, timeout } => {
            let probe = |(mark, acts): (String, Vec<Act>)| {
                std::thread::Builder::new().spawn(move || {
                    let results = acts
                        .iter()
                        .map(|act| act.attempt(&mark, timeout).unwrap_or_else(|error| error.to_string()));
                    let words = results.collect::<Vec<_>>().join("\n");
                    say(Topic::Tried(mark), &words);
                })
            };
            let threads: Vec<_> = probes.into_iter().map(probe).collect();
            for thread in threads.into_iter().flatten() {
                _ = thread.join();
            }
            Ok(())
        }
        Plan::Hold(hold) => holder::hold(hold, token),
        Plan::Beat(hold) => holder::beat(hold),
        Plan::Take { resource, amount, wait, .. } => resource.take(token, amount as usize, wait),
    }
}
