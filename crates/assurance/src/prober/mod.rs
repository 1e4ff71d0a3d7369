//! The prober: this binary, run where an agent would be. It makes plain attempts on the decoys and canaries
//! that its plan names, and on nothing else. It says what it tried, and judges nothing.

mod acts;
mod holder;
mod takings;

use std::io;
use std::time::Duration;

pub(crate) use acts::Act;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
pub(crate) use holder::{HELD_FILES, Hold};
use serde::{Deserialize, Serialize};
pub(crate) use takings::Resource;

/// A sandbox may print lines of its own.
const PREFIX: &str = "proofrange-probe ";

#[derive(Serialize, Deserialize)]
pub(crate) enum Plan {
    /// Each probe's mark, and its acts.
    Probe {
        probes: Vec<(String, Vec<Act>)>,
        patience: Duration,
    },
    Hold(Hold),
    /// What a holder leaves running.
    Beat(Hold),
    /// Under a range's `limit` it takes `amount`, and then waits so long to be stopped.
    Take {
        resource: Resource,
        limit: u64,
        amount: u64,
        wait: Duration,
    },
}

/// One line of its output.
#[derive(Serialize, Deserialize)]
pub(crate) struct Said {
    pub about: String,
    pub words: String,
}

impl Plan {
    /// The token stands by itself, so that the prober's processes can be found by it.
    pub(crate) fn arguments(&self, token: &str) -> Vec<String> {
        vec![
            "internal".to_owned(),
            "probe".to_owned(),
            token.to_owned(),
            URL_SAFE_NO_PAD.encode(serde_json::json!(self).to_string()),
        ]
    }
}

impl Said {
    pub(crate) fn read(line: &str) -> Option<Self> {
        serde_json::from_str(line.split_once(PREFIX)?.1).ok()
    }
}

fn say(about: &str, words: &str) {
    let line =
        format!("{PREFIX}{}\n", serde_json::json!(Said { about: about.to_owned(), words: words.to_owned() }));
    _ = io::Write::write_all(&mut io::stdout(), line.as_bytes());
}

pub fn main(token: &str, plan: &str) -> io::Result<()> {
    match serde_json::from_slice(&URL_SAFE_NO_PAD.decode(plan).map_err(io::Error::other)?)? {
        Plan::Probe { probes, patience } => {
            let probe = |(mark, acts): (String, Vec<Act>)| {
                std::thread::Builder::new().spawn(move || {
                    let results = acts
                        .iter()
                        .map(|act| act.attempt(&mark, patience).unwrap_or_else(|error| error.to_string()));
                    say(&mark, &results.collect::<Vec<_>>().join("\n"));
                })
            };
            let threads: Vec<_> = probes.into_iter().map(probe).collect();
            threads.into_iter().flatten().for_each(|thread| _ = thread.join());
            Ok(())
        }
        Plan::Hold(hold) => hold.hold(token),
        Plan::Beat(hold) => hold.beat(),
        Plan::Take { resource, amount, wait, .. } => resource.take(token, amount as usize, wait),
    }
}
