//! `events`: prints a run's events.

use std::time::Duration;

use clap::Args;
use control::{Home, Live};
use evidence::{Event, Record, Status};
use policy::Reason;
use report::words::{kind, plain};

use crate::failure::Done;
use crate::flags::RUN_HELP;
use crate::load::bundles;
use crate::print::{self, Style, brief};

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// Go on until the run ends
    #[arg(long, short)]
    follow: bool,
}

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub fn run(home: &Home, Arguments { run, follow }: &Arguments, json: bool) -> Done {
    let bundle = bundles::open(home, run)?;
    let live = if *follow { Live::with_bundle(home, bundle.folder()) } else { None };
    let mut lines = bundle.lines()?;
    loop {
        // This is asked before reading, so that the last lines of a run that ends meanwhile are read too.
        let may_grow = live.as_ref().is_some_and(Live::is_alive);
        for line in &mut lines {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            if json { print::out_stored(&line) } else { print::out(&describe(&line)) }
        }
        if !may_grow {
            return Ok(Status::Yes);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

fn describe(line: &str) -> String {
    let Ok(Record { seq, time, event, .. }) = serde_json::from_str(line) else {
        return format!("    ? {}", brief(line, 200));
    };
    let kind = brief(kind(line.as_bytes()), 30);
    let head = Style::Quiet.on_stdout(&format!("{seq:>5} {}", time.strftime("%H:%M:%S%.3f")));
    let text = match event.decided() {
        Some((host, action, ruling)) => {
            let style = Style::of(ruling);
            let record_type = if let Event::DnsQuery { record_type, .. } = &event {
                format!(" {record_type}")
            } else {
                String::new()
            };
            let is_by_rule =
                [Reason::Allowed, Reason::DeniedByRule].iter().any(|reason| reason.code() == ruling.reason);
            let why = ruling.rule.as_ref().filter(|_| is_by_rule).unwrap_or(&ruling.reason);
            let decision = style.on_stdout(&ruling.decision.to_string());
            let detail =
                ruling.detail.as_ref().map(|detail| format!("; {}", brief(detail, 200))).unwrap_or_default();
            format!(
                "{decision} {} ({}{detail})",
                brief(&format!("{host}: {action}{record_type}"), 200),
                brief(why, 100)
            )
        }
        None => brief(&plain(&event), 800),
    };
    format!("{head} {kind:<15} {text}").trim_end().to_owned()
}
