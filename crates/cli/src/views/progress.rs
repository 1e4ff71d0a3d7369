//! What a batch shows while it runs, and at its end.

use std::io::{IsTerminal, Write};
use std::time::Instant;

use batch::{News, Standing, Tally};

use crate::print::{self, Style, brief, count};

const WIDTH: usize = 30;
const SHOWN: usize = 20;

/// On a terminal this is a bar, with a line above it for each run that does not pass. Elsewhere it is a line
/// for each run.
pub struct Progress {
    planned: usize,
    is_a_bar: bool,
    start: Instant,
    /// How many runs had a result at the start, and how many have now.
    done: Option<(usize, usize)>,
    drawn: String,
}

impl Progress {
    /// Starts the clock for a batch of `planned` runs.
    pub fn new(planned: usize) -> Self {
        let is_a_bar =
            std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { planned, is_a_bar, start: Instant::now(), done: None, drawn: String::new() }
    }

    /// Shows one piece of news from the batch.
    pub fn show(&mut self, news: News<'_>) {
        match news {
            News::Progress(done, running) => {
                let before = self.done.map_or(done, |(before, _)| before);
                self.done = Some((before, done));
                let each = self.start.elapsed().checked_div(done.saturating_sub(before) as u32);
                let left = each.map(|each| (each * self.planned.saturating_sub(done) as u32).as_secs() + 1);
                let left = left.map(|left| {
                    format!(", about {} left", contract::show_duration(std::time::Duration::from_secs(left)))
                });
                let bar = "█".repeat(done * WIDTH / self.planned.max(1));
                self.draw(format!(
                    "{bar:░<WIDTH$} {done}/{}, {running} running{}",
                    self.planned,
                    left.unwrap_or_default()
                ));
            }
            News::Ended { outcome, .. } if self.is_a_bar && outcome.standing == Standing::Pass => {}
            News::Ended { run_id, label, outcome } => {
                self.draw(String::new());
                if let Some((_, done)) = &mut self.done {
                    *done += usize::from(outcome.standing.counts());
                }
                let (done, planned) = (self.done.map_or(0, |(_, done)| done), self.planned);
                let detail = if outcome.detail.is_empty() {
                    String::new()
                } else {
                    format!(": {}", outcome.detail.replace('\n', " "))
                };
                let rest = brief(&format!("{run_id} ({label}){detail}"), 400);
                print::say(&format!("[{done}/{planned}] {} {rest}", word(outcome.standing)));
            }
            News::Remark(remark) => {
                self.draw(String::new());
                print::warn(&remark);
            }
        }
    }

    fn draw(&mut self, line: String) {
        if self.is_a_bar && line != self.drawn {
            _ = write!(std::io::stderr(), "\r\x1b[2K{line}");
            self.drawn = line;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.draw(String::new());
    }
}

fn word(standing: Standing) -> String {
    let style = match standing {
        Standing::Pass => Style::Good,
        Standing::Fail => Style::Bad,
        _ => Style::Caution,
    };
    style.on_stderr(&format!("{standing:?}").to_lowercase())
}

/// Says how many runs ended in which way, and lists those that have no result.
pub fn account(tally: &Tally) -> String {
    let parts = [
        (tally.passed, "passed"),
        (tally.failed, "failed"),
        (tally.stopped, "stopped"),
        (tally.unknown, "unknown"),
        (tally.lacking.len(), "with no result"),
        (tally.running, "not ended"),
        (tally.not_started, "not started"),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, words)| format!("{number} {words}"))
        .collect();
    let mut lines = vec![format!("{}: {}.", count(tally.planned as u64, "run"), parts.join(", "))];
    if tally.retried > 0 {
        lines.push(format!("Made again: {} that gave no result.", count(tally.retried as u64, "attempt")));
    }
    if tally.uncounted_violations > 0 {
        lines.push(format!(
            "Attempts that were made again had {}.",
            count(tally.uncounted_violations, "violation")
        ));
    }
    let mut lacking: Vec<_> = tally.lacking.iter().collect();
    lacking.sort_by_key(|one| !one.may_have_written);
    for one in lacking.iter().take(SHOWN) {
        lines.push(brief(&format!("  {}: {}", one.run_id, one.detail.replace('\n', " ")), 400));
        if one.may_have_written {
            lines.push(format!(
                "    It may have written outside. Only --retry {} runs it again.",
                print::safe(&one.run_id)
            ));
        }
    }
    if lacking.len() > SHOWN {
        lines.push("  --json lists the rest.".to_owned());
    }
    lines.join("\n")
}
