//! Tells the operator what is blocked, as it happens.

use std::io::Write;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use contract::Stage;
use evidence::Fix;
use policy::Reason;
use range::{Blocked, Notice, Screen};

use crate::approval;
use crate::print::{self, Style, brief};

const MAX_WITHHELD_TOLD: usize = 10;
/// A stuck standard error holds up the summary no longer than this.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Where the user would write a rule.
#[derive(Clone, Copy)]
pub enum Rules {
    Contract(Stage),
    Flags,
    /// Nothing that is blocked is meant to be allowed.
    Challenge,
}

/// Prints from a thread of its own, so that a slow terminal never slows the gateway.
pub struct Printer {
    pub notices: Sender<Notice>,
    done: Receiver<()>,
}

impl Printer {
    pub fn start(rules: Rules) -> std::io::Result<Self> {
        let (notices, received) = mpsc::channel();
        let (is_done, done) = mpsc::channel::<()>();
        std::thread::Builder::new().name("notices".to_owned()).spawn(move || {
            tell_all(&received, rules);
            drop(is_done);
        })?;
        Ok(Self { notices, done })
    }

    pub fn finish(self) {
        _ = self.notices.send(Notice::End);
        _ = self.done.recv_timeout(LAST_WORDS);
    }
}

fn tell_all(notices: &Receiver<Notice>, rules: Rules) {
    let mut withheld = 0;
    for notice in notices {
        let (text, screen) = match notice {
            Notice::End => return,
            Notice::Started { id, terminal: true } => {
                (format!("run {id}; {} stops it", range::STOP_KEY), Screen::Raw)
            }
            Notice::Started { id, terminal: false } => (format!("run {id}"), Screen::Plain),
            Notice::Blocked(blocked, screen) => (describe(&blocked, rules), screen),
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
            Notice::Withheld(left) => {
                let (path, why) = (brief(&left.path.to_string_lossy(), 80), brief(&left.why, 400));
                withheld += 1;
                match withheld {
                    ..=MAX_WITHHELD_TOLD if left.is_replaced => (format!("{path}: {why}"), Screen::Plain),
                    ..=MAX_WITHHELD_TOLD => (format!("{path} is withheld: {why}"), Screen::Plain),
                    _ if withheld == MAX_WITHHELD_TOLD + 1 => {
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

fn describe(Blocked { host, action, ruling }: &Blocked, rules: Rules) -> String {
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
        .map(|fix| format!("\n            {}", how_to_allow(fix, rules)))
        .unwrap_or_default();
    format!(
        "{} {what}{fix}",
        Style::Bad.on_stderr(if ruling.decision == evidence::Decision::Allow { "caught" } else { "blocked" })
    )
}

pub fn what_was_blocked(
    host: &str,
    action: &str,
    reason: &str,
    rule: Option<&str>,
    detail: Option<&str>,
) -> String {
    let by = if host == contract::AGENT { String::new() } else { format!(" from {}", brief(host, 63)) };
    let meaning = crate::commands::reports::meaning(reason);
    let rule = rule.filter(|_| reason == Reason::DeniedByRule.code());
    let detail = detail.map(|detail| format!(" ({})", brief(detail, 200))).unwrap_or_default();
    let why = rule.map_or_else(|| brief(meaning, 80), |rule| format!("denied by {}", brief(rule, 120)));
    format!("{}{by}: {why}{detail}", brief(action, 160))
}

pub fn how_to_allow(fix: &Fix, rules: Rules) -> String {
    let Fix { from, to, methods, outside } = fix;
    let advice = match rules {
        Rules::Challenge => return String::new(),
        Rules::Flags => {
            let reads = methods.iter().all(|method| contract::READS.contains(&method.as_str()));
            format!(
                "--allow{} {}",
                if reads { "" } else { "-write" },
                print::command(std::slice::from_ref(to))
            )
        }
        Rules::Contract(stage) => {
            let from = from.as_ref().map(|from| format!("from: {from}, ")).unwrap_or_default();
            let to = if to.contains(':') { format!("\"{to}\"") } else { to.clone() };
            let methods = if methods.is_empty() {
                String::new()
            } else {
                format!(", methods: [{}]", methods.join(", "))
            };
            let stage = if *outside && stage == Stage::Closed {
                " and a live stage, such as `stage: shadow`"
            } else {
                ""
            };
            format!("`allow: [{{{from}to: {to}{methods}}}]`{stage}")
        }
    };
    format!("to allow it: {}", brief(&advice, 400))
}
