//! `events`.

use std::time::Duration;

use control::{Home, Live};
use evidence::{Event, Record};
use report::words::{kind, plain};

use crate::failure::Done;
use crate::print::{self, Style, brief};

const FOLLOW_EVERY: Duration = Duration::from_millis(50);

pub fn events(home: &Home, run: &str, follow: bool, json: bool) -> Done {
    let bundle = super::named::open(home, run)?;
    let live = follow.then(|| Live::with_bundle(home, bundle.folder())).flatten();
    let mut lines = bundle.lines()?;
    loop {
        // Asked before reading, so that the last lines of a run that ends meanwhile are read too.
        let may_grow = live.as_ref().is_some_and(Live::is_alive);
        for line in &mut lines {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            if json { print::out_stored(&line) } else { print::out(&describe(&line)) }
        }
        if !may_grow {
            return Ok(0);
        }
        std::thread::sleep(FOLLOW_EVERY);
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
            let is_by_rule = matches!(&*ruling.reason, "allowed" | "denied_by_rule");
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
