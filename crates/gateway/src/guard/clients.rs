//! A guard's clients, and their runs. A run has a task, trusted values and counters of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use contract::CLIENT;

use crate::judge::rates::Rates;
use crate::link::front::Admitted;
use crate::net::Server;
use crate::pipeline::{Host, Pipeline};
use crate::protocol::mcp::Tools;
use crate::sync::lock;

/// A run that has sent nothing for this long is over.
const IDLE_TIME: Duration = Duration::from_secs(3600);
/// For each client. One more ends the run that has been idle longest.
const MAX_RUNS: usize = 1024;

#[derive(Default)]
pub(super) struct Clients {
    /// By their tokens' digests.
    by_token: Mutex<HashMap<String, WithItsTask>>,
}

/// The task is there if the contract fixes it.
type WithItsTask = (Arc<Client>, Option<String>);

pub(super) struct Client {
    pub host: Arc<Host>,
    /// A cap on a rate holds for all its runs together.
    rates: Rates,
    /// Each with the moment of its last message, by the digest of its name and its task.
    runs: Mutex<HashMap<String, (Arc<Run>, Instant)>>,
}

pub(super) struct Run {
    pub pipeline: Arc<Pipeline>,
    pub tools: Tools,
}

impl Clients {
    /// Admits just these. One that stays keeps its runs, whatever its token is now.
    pub fn admit(&self, all: Vec<Admitted>) {
        let mut by_token = lock(&self.by_token);
        let known: HashMap<_, _> =
            by_token.drain().map(|(_, (own, _))| (own.host.name.clone(), own)).collect();
        for Admitted { name, token_digest, task } in all {
            let name = format!("{CLIENT}{name}");
            let new = || Client {
                host: Host::new(0, name.clone()).into(),
                rates: Rates::default(),
                runs: Mutex::default(),
            };
            by_token.insert(token_digest, (known.get(&name).cloned().unwrap_or_else(|| new().into()), task));
        }
    }

    /// The client that has this token, and its fixed task.
    pub fn with_token(&self, token: &[u8]) -> Option<WithItsTask> {
        lock(&self.by_token).get(&evidence::digest(token)).cloned()
    }

    fn all(&self) -> Vec<Arc<Client>> {
        lock(&self.by_token).values().map(|(client, _)| client.clone()).collect()
    }

    pub fn count_runs(&self) -> usize {
        self.all().iter().map(|client| lock(&client.runs).len()).sum()
    }

    pub fn forget_idle_runs(&self) {
        for client in self.all() {
            lock(&client.runs).retain(|_, (_, used)| used.elapsed() < IDLE_TIME);
        }
    }

    pub fn forget_trusted_values(&self) {
        for client in self.all() {
            lock(&client.runs).values().for_each(|(run, _)| run.tools.memory.forget_trusted_values());
        }
    }
}

impl Client {
    /// Its run with this name and this task, which begins now unless it has begun.
    pub fn run(&self, server: &Server, name: &[u8], task: &str) -> Arc<Run> {
        let (key, runs) = (evidence::digest(format!("{name:?} {task}").as_bytes()), &mut *lock(&self.runs));
        if let Some((run, used)) = runs.get_mut(&key) {
            // A run that was stopped is over in time, however often its client tries again.
            if !run.pipeline.judge.spent().stopped {
                *used = Instant::now();
            }
            return run.clone();
        }
        if runs.len() >= MAX_RUNS {
            let idlest = runs.iter().min_by_key(|(_, (_, used))| *used).map(|(key, _)| key.clone());
            runs.remove(&idlest.unwrap_or_default());
        }
        let run = Arc::new(Run {
            pipeline: server.pipeline.for_a_client(self.rates.clone()).into(),
            tools: Tools { memory: server.tools.memory.for_a_client(task).into(), ..server.tools.clone() },
        });
        runs.insert(key, (run.clone(), Instant::now()));
        run
    }
}
