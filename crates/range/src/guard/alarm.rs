//! Raises an alert when a guard's client does what no run of the baseline did.

use std::collections::HashSet;
use std::io;
use std::sync::mpsc;

use evidence::Event;

use crate::drift::{Habits, Reader};
use crate::notice::{Notice, Screen};
use crate::run::context::Run;

pub(crate) const NAME: &str = "drift";
/// In each segment.
const MAX_RAISED: usize = 100;

pub(super) fn watch_for_drift(run: &Run<'_>, baseline: Habits) -> io::Result<()> {
    let (sender, events) = mpsc::channel();
    run.log.watch(move |seq, event| {
        if Reader::reads(event) {
            _ = sender.send((seq, event.clone()));
        }
    });
    let (log, notices) = (run.log.clone(), run.spec.notices.clone());
    let (mut reader, mut raised) = (Reader::default(), HashSet::new());
    let watch = move || {
        for (seq, event) in events {
            if matches!(event, Event::GuardSegment(_)) {
                raised.clear();
                reader.forget_idle_runs();
            }
            for (habit, count) in reader.add(seq, &event, &|content| log.read(content).ok()) {
                let Some(drift) = baseline.drift(&habit, count) else { continue };
                if raised.len() < MAX_RAISED && raised.insert(habit) {
                    _ = notices.send(Notice::Alert(format!("{NAME}: {drift}"), Screen::Plain));
                    log.append(Event::RunAlert {
                        name: NAME.to_owned(),
                        event: seq,
                        excerpt: drift.to_string(),
                    });
                }
            }
        }
    };
    crate::threads::spawn("drift", watch).map(drop)
}
