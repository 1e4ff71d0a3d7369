//! Finds the words on a line of a shell script, so that one can be changed and the rest still runs.

use std::ops::Range;

const SEPARATORS: &str = " \t\r;&|()<>";

pub(super) struct Line {
    pub words: Vec<Range<usize>>,
    /// Where its comment starts, or else the next line.
    pub end: usize,
}

/// The first line of `text`, which quotes and backslashes may prolong. `None` if a quote is never closed.
pub(super) fn first_line(text: &str) -> Option<Line> {
    let (mut words, mut at) = (Vec::new(), 0);
    loop {
        let rest = text.get(at..)?;
        match rest.chars().next() {
            None | Some('#') => return Some(Line { words, end: at }),
            Some('\n') => return Some(Line { words, end: at + 1 }),
            Some('\\') if rest.starts_with("\\\n") => at += 2,
            Some(first) if SEPARATORS.contains(first) => at += 1,
            Some(_) => {
                let end = at + word_length(rest)?;
                words.push(at..end);
                at = end;
            }
        }
    }
}

/// The length of the word that `text` starts with.
pub(super) fn word_length(text: &str) -> Option<usize> {
    let (mut closers, mut characters, mut last) = (Vec::new(), text.char_indices(), ' ');
    while let Some((at, character)) = characters.next() {
        match (closers.last().copied(), character) {
            (Some(closer), _) if closer == character => _ = closers.pop(),
            (Some('\''), _) => {}
            (_, '\\') => _ = characters.next(),
            (_, '(') if last == '$' => closers.push(')'),
            (_, '{') if last == '$' => closers.push('}'),
            (Some('"'), _) => {}
            (open, '(') if open == Some(')') || last == '=' => closers.push(')'),
            (_, '\'' | '"' | '`') => closers.push(character),
            (None, _) if character == '\n' || SEPARATORS.contains(character) => return Some(at),
            _ => {}
        }
        last = character;
    }
    closers.is_empty().then_some(text.len())
}
