//! Makes text that can only be displayed.

pub(crate) use evidence::is_dangerous;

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

/// Does what [`safe`] does, but keeps the line ends.
pub fn safe_lines(text: &str) -> String {
    text.split('\n').map(safe).collect::<Vec<_>>().join("\n")
}

/// Does what [`safe`] does, to the first `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let head: String = text.chars().take(most).collect();
    safe(&head) + if head.len() < text.len() { "…" } else { "" }
}

/// A number with its noun, such as "1 run" or "2 runs".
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

/// A length of time, as a person would say it.
pub fn span(milliseconds: f64) -> String {
    let span = jiff::SignedDuration::from_millis(milliseconds as i64);
    match span.as_secs() {
        0 => format!("{milliseconds:.0} ms"),
        1..60 => format!("{:.1} s", span.as_secs_f64()),
        seconds => format!("{:#}", jiff::SignedDuration::from_secs(seconds)),
    }
}

pub(crate) fn dollars(amount: f64) -> String {
    format!("${amount:.0$}", if amount > 0.0 && amount < 0.1 { 4 } else { 2 })
}

pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..1_048_576 => format!("{:.1} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

/// The start and the end of a long text.
pub(crate) fn excerpt(text: &str, most: usize) -> String {
    let (head, tail) =
        (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len().saturating_sub(most / 2)));
    match (text.get(..head), text.get(tail..)) {
        (Some(start), Some(end)) if text.len() > most && tail > head => {
            format!("{start}\n[{} are left out here]\n{end}", size((tail - head) as u64))
        }
        _ => text.to_owned(),
    }
}

/// The same data, with an escape for each dangerous character that JSON would leave as it is.
pub fn escaped_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match is_dangerous(character) && character != '\n' {
            true => {
                shown.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")))
            }
            false => shown.push(character),
        }
    }
    shown
}
