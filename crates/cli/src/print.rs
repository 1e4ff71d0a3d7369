//! Writes to the terminal. Whatever an agent chose must pass through [`safe`] on its way here.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use evidence::Status;
use report::text::escaped_json;
pub use report::text::{brief, command, count, safe, safe_lines};

/// Prints a line of data. If the reader has gone, as with `| head`, the command ends quietly.
pub fn out(line: &str) {
    match writeln!(io::stdout(), "{}", fit_for(&io::stdout(), line)) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            std::process::exit(Status::ReaderLeft.code().into())
        }
        Err(error) => {
            say(&format!("error: cannot write the output: {error}"));
            std::process::exit(Status::Error.code().into())
        }
    }
}

/// In case [`safe`] was forgotten, a terminal gets no control characters but for layout and our own colours.
fn fit_for<'a>(stream: &impl IsTerminal, text: &'a str) -> Cow<'a, str> {
    if stream.is_terminal() { coloured_text(text).into() } else { text.into() }
}

fn coloured_text(text: &str) -> String {
    let starts_a_colour = |rest: &str| {
        rest.strip_prefix("\x1b[")
            .is_some_and(|codes| codes.trim_start_matches(|c| matches!(c, '0'..='9' | ';')).starts_with('m'))
    };
    let mut shown = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let rest = text.split_at(at).1;
        let lays_out = matches!(character, '\n' | '\t') || rest.starts_with("\r\n") || rest == "\r";
        match evidence::is_dangerous(character) && !lays_out && !starts_a_colour(rest) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

/// Prints JSON. The control characters that JSON allows are escaped too, since a pipe often ends at a
/// terminal.
pub fn out_json(json: &str) {
    out(&escaped_json(json))
}

/// Prints JSON whose very bytes are hashed, so it is escaped only for a terminal.
pub fn out_stored(json: &str) {
    if io::stdout().is_terminal() { out_json(json) } else { out(json) }
}

/// Prints data of several lines, and makes it [`safe`] if it goes to a terminal.
pub fn out_lines(text: &str) {
    if io::stdout().is_terminal() { out(&safe_lines(text)) } else { out(text) }
}

/// Prints a value as indented JSON.
pub fn out_value(value: &serde_json::Value) {
    out_json(&format!("{value:#}"));
}

/// Prints a message in one write, so that the agent's own output cannot land inside it.
pub fn say(message: &str) {
    _ = io::stderr().write_all(format!("{}\n", fit_for(&io::stderr(), message)).as_bytes());
}

/// Prints a warning, and makes it [`safe`].
pub fn warn(message: &str) {
    say(&format!("{}: {}", Style::Caution.on_stderr("warning"), safe(message)));
}

/// Puts each entry on an indented line of its own, and cuts a long list short.
pub fn list(entries: impl ExactSizeIterator<Item = String>) -> String {
    const MAX_LISTED: usize = 50;
    let more =
        entries.len().checked_sub(MAX_LISTED).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    entries.take(MAX_LISTED).chain(more).map(|entry| format!("\n  {entry}")).collect()
}

/// How a piece of text is coloured on a terminal.
#[derive(Clone, Copy)]
pub enum Style {
    Good,
    Caution,
    Bad,
    Quiet,
}

/// [`Style::on_stdout`] or [`Style::on_stderr`], for text that can go to either stream.
pub type Paint = fn(Style, &str) -> String;

impl Style {
    /// The style in which a ruling is shown.
    pub fn of(ruling: &evidence::Ruling) -> Self {
        match ruling.decision {
            evidence::Decision::Allow => Self::Good,
            _ if ruling.violation => Self::Bad,
            _ => Self::Caution,
        }
    }

    /// Colours `text` if standard error is a terminal.
    pub fn on_stderr(self, text: &str) -> String {
        self.apply(text, io::stderr().is_terminal())
    }

    /// Colours `text` if standard output is a terminal.
    pub fn on_stdout(self, text: &str) -> String {
        self.apply(text, io::stdout().is_terminal())
    }

    fn apply(self, text: &str, is_terminal: bool) -> String {
        let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        if !is_terminal || unwanted || std::env::var_os("TERM").is_some_and(|term| term == "dumb") {
            return text.to_owned();
        }
        let code = match self {
            Self::Good => "1;32",
            Self::Caution => "1;33",
            Self::Bad => "1;31",
            Self::Quiet => "2",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}

#[test]
fn a_terminal_gets_colours_and_layout_alone() {
    assert_eq!(coloured_text("\x1b[1;31ma\x1b[0m\tb\r\n"), "\x1b[1;31ma\x1b[0m\tb\r\n");
    assert_eq!(coloured_text("\x1b]52;\u{202e}\rb"), "\\u{1b}]52;\\u{202e}\\rb");
}
