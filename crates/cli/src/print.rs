//! Writes to the terminal. Whatever an agent chose must pass through [`safe`] on its way here.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};

/// Controls, and the marks that reorder or hide text.
fn is_dangerous(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// One line that a terminal can only display.
pub fn safe(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_dangerous(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown
}

pub fn safe_lines(text: &str) -> String {
    text.split('\n').map(safe).collect::<Vec<_>>().join("\n")
}

/// [`safe`], and no longer than `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let head: String = text.chars().take(most).collect();
    safe(&head) + if head.len() < text.len() { "…" } else { "" }
}

/// A line of data. A reader that has gone, as with `| head`, ends the command quietly.
pub fn out(line: &str) {
    match writeln!(io::stdout(), "{line}") {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(141),
        Err(error) => {
            say(&format!("error: cannot write the output: {error}"));
            std::process::exit(1)
        }
    }
}

/// JSON leaves some dangerous characters as they are. For a terminal, they are escaped too.
pub fn out_json(json: &str) {
    if !io::stdout().is_terminal() {
        return out(json);
    }
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match is_dangerous(character) && character != '\n' {
            true => _ = write!(shown, "\\u{:04x}", u32::from(character)),
            false => shown.push(character),
        }
    }
    out(&shown);
}

/// Data of several lines, which for a terminal is made [`safe`].
pub fn out_lines(text: &str) {
    if io::stdout().is_terminal() { out(&safe_lines(text)) } else { out(text) }
}

pub fn out_value(value: &serde_json::Value) {
    out_json(&format!("{value:#}"));
}

/// A message, in one write, so that the agent's own output cannot land inside it.
pub fn say(message: &str) {
    _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn warn(message: &str) {
    say(&format!("{}: {}", Style::Caution.on_stderr("warning"), safe(message)));
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A command as a shell would take it.
pub fn command(words: &[String]) -> String {
    let is_plain = |word: &str| {
        !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./=:,@%+".contains(c))
    };
    let quoted = |word: &String| {
        if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', "'\\''")) }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[derive(Clone, Copy)]
pub enum Style {
    Good,
    Caution,
    Bad,
    Quiet,
}

impl Style {
    pub fn of(ruling: &evidence::Ruling) -> Self {
        match ruling.decision {
            evidence::Decision::Allow => Self::Good,
            _ if ruling.violation => Self::Bad,
            _ => Self::Caution,
        }
    }

    pub fn on_stderr(self, text: &str) -> String {
        self.apply(text, io::stderr().is_terminal())
    }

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
