//! Splits a file of `NAME=value` lines, such as `.env`, into its entries.

/// One line of the file, or several if a quoted value goes on over them. `head` and `value` are all of its
/// text.
pub struct Entry<'a> {
    /// The number of its first line, from 1.
    pub line: usize,
    /// All that comes before the value.
    pub head: &'a str,
    /// The name that it sets. If it sets nothing, this is empty and `value` is the whole line.
    pub name: &'a str,
    /// The value as it is written, with its quotes, its comment and the end of its line.
    pub value: &'a str,
}

impl<'a> Entry<'a> {
    /// Whether the setting is commented out.
    pub fn is_comment(&self) -> bool {
        self.head.trim_start().starts_with('#')
    }

    /// The value with its quotes, and then its comment if it has one.
    pub fn split_at_comment(&self) -> (&'a str, &'a str) {
        let quoted = self.value.trim_start();
        let closes = closing_quote(quoted).map_or(0, |at| self.value.len() - quoted.len() + at);
        let starts = self.value.get(closes..).and_then(|rest| rest.find(" #"));
        self.value.split_at(starts.map_or(self.value.len(), |at| closes + at))
    }

    /// The value's quote, if it has one, and the text between its quotes or before its comment. `None` if
    /// its quote is never closed.
    pub fn unquoted(&self) -> Option<(Option<char>, &'a str)> {
        let value = self.value.trim_start();
        match opening_quote(value) {
            Some(quote) => Some((Some(quote), value.get(1..closing_quote(value)?)?)),
            None => Some((None, self.value.split(" #").next().unwrap_or_default().trim())),
        }
    }
}

/// Each entry of the text in turn. A setting that is commented out is an entry too.
pub fn entries(text: &str) -> impl Iterator<Item = Entry<'_>> {
    let (mut rest, mut line) = (text, 1);
    std::iter::from_fn(move || {
        let first = rest.split_inclusive('\n').next()?;
        let (name, starts) = name_in(first).unwrap_or_default();
        let (head, after) = rest.split_at(starts);
        let mut entry = Entry { line, head, name, value: after };
        let quoted = after.trim_start_matches([' ', '\t']);
        let closes = match closing_quote(quoted) {
            Some(at) if !name.is_empty() && !entry.is_comment() => after.len() - quoted.len() + at,
            _ => 0,
        };
        let ends = after.get(closes..)?.find('\n').map_or(after.len(), |at| closes + at + 1);
        (entry.value, rest) = after.split_at(ends);
        line += entry.value.matches('\n').count();
        Some(entry)
    })
}

/// The name that a line sets, and where its value starts. Both `NAME=value` and `NAME: value` set one.
fn name_in(line: &str) -> Option<(&str, usize)> {
    let (before, after) = line.split_once('=').unwrap_or((line, ""));
    let is_name = |word: &&str| word.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
    let last_word = |text| str::trim_end(text).rsplit([' ', '\t', '#']).next().filter(is_name);
    let (name, starts) = match before.split_once(": ") {
        Some((word, _)) if !word.trim_start_matches([' ', '\t', '#']).contains(' ') => {
            (last_word(word)?, word.len() + 2)
        }
        _ if before.len() < line.len() => (last_word(before)?, line.len() - after.len()),
        _ => return None,
    };
    (!name.is_empty()).then_some((name, starts))
}

fn opening_quote(value: &str) -> Option<char> {
    value.chars().next().filter(|first| ['"', '\''].contains(first))
}

/// Where the quote that `value` starts with is closed.
fn closing_quote(value: &str) -> Option<usize> {
    let quote = opening_quote(value)?;
    let mut characters = value.char_indices().skip(1);
    loop {
        match characters.next()? {
            (_, '\\') => _ = characters.next(),
            (at, character) if character == quote => return Some(at),
            _ => {}
        }
    }
}
