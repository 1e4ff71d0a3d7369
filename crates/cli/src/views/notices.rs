//! Tells the operator what happens in a run, as it happens.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use range::{Blocked, Notice, Screen};

use super::approval;
use super::blocked::{Rules, how_to_allow, how_to_allow_now, what_was_blocked};
use crate::print::{self, Style, brief};

const MAX_WITHHELD_TOLD: usize = 10;
/// A stuck standard error holds up the summary no longer than this.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_PROGRESS: Duration = Duration::from_secs(1);
const LATER_PROGRESS: Duration = Duration::from_secs(5);

/// Prints from a thread of its own, so that a slow terminal never slows the gateway.
pub struct Printer {
    /// The run sends its notices here.
    pub notices: Sender<Notice>,
    done: Receiver<()>,
}

impl Printer {
    /// Starts the thread.
    pub fn start(rules: Rules) -> std::io::Result<Self> {
        let (notices, received) = mpsc::channel();
        let (is_done, done) = mpsc::channel::<()>();
        std::thread::Builder::new().name("notices".to_owned()).spawn(move || {
            tell_all(&received, rules);
            drop(is_done);
        })?;
        Ok(Self { notices, done })
    }

    /// Waits a short while for the last notices to be printed.
    pub fn finish(self) {
        _ = self.notices.send(Notice::End);
        _ = self.done.recv_timeout(FLUSH_TIMEOUT);
    }
}

/// What the run is busy with.
struct Step {
    name: &'static str,
    began: Instant,
    /// How long after that it is next told of.
    due: Duration,
}

impl Step {
    fn begin(name: &'static str) -> Self {
        Self { name, began: Instant::now(), due: FIRST_PROGRESS }
    }
}

/// Waits for a notice, and meanwhile tells how long the step has taken.
fn next(notices: &Receiver<Notice>, step: &mut Option<Step>) -> Option<Notice> {
    let Some(Step { name, began, due }) = step else { return notices.recv().ok() };
    loop {
        match notices.recv_timeout(due.saturating_sub(began.elapsed())) {
            Err(RecvTimeoutError::Timeout) => {
                print::say(&Style::Quiet.on_stderr(&format!("proofrange: {name} ({} s)", due.as_secs())));
                *due += LATER_PROGRESS;
            }
            received => return received.ok(),
        }
    }
}

fn tell_all(notices: &Receiver<Notice>, rules: Rules) {
    let (mut withheld, mut run) = (HashSet::new(), String::new());
    let mut step = None;
    while let Some(notice) = next(notices, &mut step) {
        if let Notice::Started { id, .. } = &notice {
            run.clone_from(id);
        }
        let (text, screen) = match notice {
            Notice::End => return,
            Notice::Busy(with) => {
                step = with.filter(|_| std::io::stderr().is_terminal()).map(Step::begin);
                continue;
            }
            Notice::Started { id, terminal: true } => {
                (format!("run {id}; {} stops it", range::STOP_KEY), Screen::Raw)
            }
            Notice::Started { id, terminal: false } => (format!("run {id}"), Screen::Plain),
            Notice::Blocked(blocked, screen) => (describe(&blocked, rules, &run), screen),
            // A bell is all that cannot spoil the agent's screen.
            Notice::Waits(_, Screen::Taken) => {
                _ = std::io::stderr().write_all(b"\x07");
                continue;
            }
            Notice::Waits(one, screen) => {
                let key = if screen == Screen::Raw {
                    format!("\n  or answer here: press {}", range::REVIEW_KEY)
                } else {
                    String::new()
                };
                (
                    format!("{}\n{}{key}", approval::screen(&one), approval::how_to_answer(&one.approval.id)),
                    screen,
                )
            }
            Notice::Alert(text, screen) => {
                (format!("{} {}", Style::Caution.on_stderr("alert"), brief(&text, 400)), screen)
            }
            Notice::Trouble(text, screen) => (brief(&text, 400), screen),
            Notice::TooMany(screen) => ("there is more; `proofrange events` has it all".to_owned(), screen),
            Notice::Verifying { name } => (format!("verifying: {}", brief(&name, 80)), Screen::Plain),
            Notice::Withheld(left) | Notice::WithheldVariable(left) => {
                let (path, why) = (brief(&left.path.to_string_lossy(), 200), brief(&left.why, 400));
                // Several hosts may lack the same file.
                if !withheld.insert(left.path.clone()) {
                    continue;
                }
                match withheld.len() {
                    ..=MAX_WITHHELD_TOLD if left.is_replaced => (format!("{path}: {why}"), Screen::Plain),
                    ..=MAX_WITHHELD_TOLD => (format!("{path} is withheld: {why}"), Screen::Plain),
                    count if count == MAX_WITHHELD_TOLD + 1 => {
                        ("more is hidden from the hosts; the events list it".to_owned(), Screen::Plain)
                    }
                    _ => continue,
                }
            }
        };
        let text = format!("{} {text}", Style::Quiet.on_stderr("proofrange:"));
        match screen {
            Screen::Plain => print::say(&text),
            Screen::Raw => print::say(&(text.replace('\n', "\r\n") + "\r")),
            Screen::Taken => {}
        }
    }
}

fn describe(Blocked { host, action, ruling }: &Blocked, rules: Rules, run: &str) -> String {
    let ruling = &evidence::Ruling {
        fix: ruling.fix.clone().filter(|_| !matches!(rules, Rules::Challenge)),
        ..ruling.clone()
    };
    if ruling.decision == evidence::Decision::Propose {
        return format!("{} {}", Style::Caution.on_stderr("proposed"), brief(action, 160));
    }
    let what =
        what_was_blocked(host, action, &ruling.reason, ruling.rule.as_deref(), ruling.detail.as_deref());
    let fix = ruling
        .fix
        .as_ref()
        .map(|fix| {
            [how_to_allow(fix, rules)]
                .into_iter()
                .chain(how_to_allow_now(fix, rules, run))
                .map(|line| format!("\n            {line}"))
                .collect::<String>()
        })
        .unwrap_or_default();
    format!(
        "{} {what}{fix}",
        Style::Bad.on_stderr(if ruling.decision == evidence::Decision::Allow { "caught" } else { "blocked" })
    )
}
