//! `traces`: sends runs to an OpenTelemetry collector.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use control::{Home, Live};
use evidence::{Bundle, Status};
use report::traces::{Collector, Options, Trace};
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::load::bundles;
use crate::load::keys::trusted;
use crate::print::{self, count, safe};

const LOOK_EVERY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Arguments {
    /// Runs, batches, guards, folders of bundles, or folders of Inspect's logs or Harbor's jobs
    #[arg(value_name = "RUN", required_unless_present = "watch")]
    runs: Vec<String>,
    /// Go on, and send each run of this state folder as it ends
    #[arg(long)]
    watch: bool,
    /// The collector's address for OTLP over HTTP [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// Also send prompts, replies, tools' arguments and results, whole URLs and approvers' names
    #[arg(long)]
    content: bool,
    /// Trust this public key, and no other
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
}

struct Sender<'a> {
    home: &'a Home,
    keys: &'a [PathBuf],
    collector: Collector,
    options: Options,
    json: bool,
}

impl Sender<'_> {
    fn send(&self, bundle: &Bundle) -> Result<(), Failure> {
        let failed = |why: String| {
            Failure::new(format!(
                "cannot send {} to {}: {why}",
                bundle.folder().display(),
                self.collector.origin()
            ))
        };
        // The keys are read each time, since the first run makes this machine's own.
        let trace = Trace::of(bundle, &trusted(self.home, self.keys)?, &self.options);
        let (trace, summary) = trace.map_err(|error| failed(error.to_string()))?;
        self.collector.send(&trace).map_err(failed)?;
        print::out(&match self.json {
            true => json!({ "run_id": safe(&summary.run_id), "trace_id": trace.id, "spans": trace.size() })
                .to_string(),
            false => format!(
                "{} is the trace {}, with {}.",
                safe(&summary.run_id),
                trace.id,
                count(trace.size() as u64, "span")
            ),
        });
        Ok(())
    }

    /// The runs that have ended and are not among `known`, the oldest first. A guard's last segment takes the
    /// guard's own id, and so does a run under an id that was freed, so a run is known by its time too.
    fn ended(&self, known: &HashSet<Ended>) -> Vec<Ended> {
        let mut all = control::latest_runs(self.home);
        let unsealed = Vec::from_iter(Live::list(self.home).into_iter().chain(Live::dead(self.home)));
        all.retain(|(_, id)| !unsealed.iter().any(|run| run.description.run_id == *id));
        let is_unchanged = |(time, id): &Ended| {
            Bundle::at(self.home.runs().join(id)).last_written().is_ok_and(|now| now == *time)
        };
        all.into_iter().rev().filter(|run| !known.contains(run) && is_unchanged(run)).collect()
    }

    /// One that cannot be sent is tried again, ever more slowly, and holds up no other.
    fn watch(&self, mut known: HashSet<Ended>) -> ! {
        print::say(&format!(
            "Each run that ends from now on goes to {}. Ctrl-C ends this.",
            self.collector.origin()
        ));
        let mut pause = LOOK_EVERY;
        loop {
            std::thread::sleep(pause);
            crate::recovery::finish_all(self.home);
            let mut has_failed = false;
            for run in self.ended(&known) {
                match self.send(&Bundle::at(self.home.runs().join(&run.1))) {
                    Ok(()) => _ = known.insert(run),
                    Err(failure) if !std::mem::replace(&mut has_failed, true) => {
                        print::warn(&format!("{failure}; it will be tried again"))
                    }
                    Err(_) => {}
                }
            }
            pause = if has_failed { LONGEST_PAUSE.min(pause * 2) } else { LOOK_EVERY };
        }
    }
}

/// The time of a run's last event, and its id.
type Ended = (std::time::SystemTime, String);

pub fn run(home: &Home, Arguments { runs, watch, to, content, key }: &Arguments, json: bool) -> Done {
    let options = Options::from_the_environment(*content).map_err(Failure::new)?;
    let sender = Sender {
        home,
        keys: key,
        collector: Collector::at(to.as_deref()).map_err(Failure::new)?,
        options,
        json,
    };
    let known = watch.then(|| HashSet::from_iter(sender.ended(&HashSet::new())));
    for bundle in bundles::open_all(home, runs)? {
        match Live::with_bundle(home, bundle.folder()) {
            Some(run) if !watch => {
                return Err(Failure::new(format!(
                    "{} is still running; --watch sends it when it ends",
                    run.description.run_id
                )));
            }
            Some(_) => {}
            None => sender.send(&bundle)?,
        }
    }
    known.map_or(Ok(Status::Yes), |known| sender.watch(known))
}
