//! The difference between two texts, as the lines that a page shows.

use std::time::{Duration, Instant};

use similar::{ChangeTag, TextDiff};

const MAX_LINES_EACH: usize = 1000;
const MAX_LINES: usize = 10_000;
const MAX_WIDTH: usize = 500;
/// After this in all, a hard file gets a longer diff and not a longer wait.
const PATIENCE: Duration = Duration::from_millis(500);

/// One line of a diff.
#[derive(Debug, PartialEq)]
pub(crate) struct Line {
    /// `hunk`, `same`, `added` or `removed`.
    pub class: &'static str,
    pub text: String,
    /// How it ends, where that is part of the change.
    pub ending: &'static str,
}

/// Makes the diffs of one part of a page, within one allowance of lines and of time.
#[derive(Default)]
pub(crate) struct Differ {
    lines: usize,
    spent: Duration,
}

impl Line {
    fn remark(text: impl ToString) -> Self {
        Self { class: "hunk", text: text.to_string(), ending: "" }
    }
}

fn ending(line: &str) -> &'static str {
    match line.as_bytes() {
        [.., b'\r', b'\n'] => "CRLF",
        [.., b'\n'] => "LF",
        [.., b'\r'] => "CR",
        _ => "no line end",
    }
}

fn without_its_ending(line: &str) -> &str {
    let line = line.strip_suffix('\n').unwrap_or(line);
    line.strip_suffix('\r').unwrap_or(line)
}

/// Whether the texts differ, and only in how their lines end.
pub(crate) fn only_line_ends_differ(old: &str, new: &str) -> bool {
    old != new && old.lines().eq(new.lines())
}

/// Whether a line's ending could be all that tells it from another.
fn has_mixed_endings<'a>(mut lines: impl Iterator<Item = &'a str>) -> bool {
    let first = lines.next().map(ending);
    lines.any(|line| Some(ending(line)) != first)
}

/// The lines of a patch that someone else has made.
pub(crate) fn of_a_patch(patch: &str) -> Vec<Line> {
    let line = |text: &str| {
        let class = match text.as_bytes() {
            [b'@', b'@', ..] | [b'*', b'*', b'*', ..] => "hunk",
            [b'+', ..] => "added",
            [b'-', ..] => "removed",
            _ => "same",
        };
        Line { class, text: text.to_owned(), ending: "" }
    };
    patch.split_terminator('\n').map(line).collect()
}

impl Differ {
    /// The diff of two whole files, with the numbers of the lines.
    pub fn of_files(&mut self, old: &str, new: &str) -> Vec<Line> {
        let room = MAX_LINES_EACH.min(MAX_LINES.saturating_sub(self.lines));
        let mut lines = self.diff(old, new, 3, room, MAX_WIDTH);
        if lines.len() > room {
            lines.push(Line::remark("The rest is too much for this page."));
        }
        self.lines += lines.len();
        lines
    }

    /// The diff of a part of a file and what replaces it. Every line of both is there, and whole.
    pub fn of_parts(&mut self, old: &str, new: &str) -> Vec<Line> {
        // A part may stop in the middle of a line, so a missing line end means nothing unless it is the change.
        let is_open = |text: &str| !text.ends_with('\n');
        let closed = |text: &str| match text.is_empty() {
            false if is_open(old) && is_open(new) => {
                format!("{text}{}", if text.contains("\r\n") { "\r\n" } else { "\n" })
            }
            _ => text.to_owned(),
        };
        let mut lines = self.diff(&closed(old), &closed(new), old.len() + new.len(), usize::MAX, usize::MAX);
        lines.retain(|line| line.class != "hunk");
        lines
    }

    fn diff(&mut self, old: &str, new: &str, context: usize, room: usize, width: usize) -> Vec<Line> {
        let ([old, new], start) =
            ([old, new].map(|text| Vec::from_iter(text.split_inclusive('\n'))), Instant::now());
        let diff = TextDiff::configure().timeout(PATIENCE.saturating_sub(self.spent)).diff_slices(&old, &new);
        self.spent += start.elapsed();
        let mut lines = Vec::new();
        for hunk in diff.unified_diff().context_radius(context).iter_hunks() {
            lines.push(Line::remark(hunk.header()));
            let changed = hunk.iter_changes().filter(|change| change.tag() != ChangeTag::Equal);
            let shows_endings = !old.is_empty() && has_mixed_endings(changed.map(|change| change.value()));
            for change in hunk.iter_changes() {
                let code = without_its_ending(change.value());
                let (start, rest) = code.split_at(code.floor_char_boundary(width));
                let more = if rest.is_empty() { "" } else { " [the line goes on]" };
                let class = match change.tag() {
                    ChangeTag::Delete => "removed",
                    ChangeTag::Insert => "added",
                    ChangeTag::Equal => "same",
                };
                let ending = if shows_endings && class != "same" { ending(change.value()) } else { "" };
                lines.push(Line { class, text: format!("{}{start}{more}", change.tag()), ending });
                if lines.len() > room {
                    return lines;
                }
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(lines: Vec<Line>) -> Vec<String> {
        let own = lines.into_iter().filter(|line| ["added", "removed"].contains(&line.class));
        own.map(|line| format!("{} {}", line.text, line.ending).trim_end().to_owned()).collect()
    }

    #[test]
    fn line_ends_are_shown_just_where_they_are_part_of_the_change() {
        let of = |old, new| changed(Differ::default().of_files(old, new));
        assert_eq!(of("a\n", "a\r\n"), ["-a LF", "+a CRLF"]);
        assert_eq!(of("a\n", "a"), ["-a LF", "+a no line end"]);
        assert_eq!(of("a\r\nb\r\n", "a\r\nc\r\n"), ["-b", "+c"]);
        assert_eq!(changed(Differ::default().of_parts("a\nb", "a\nb\nc")), ["+c"]);
        assert_eq!(changed(Differ::default().of_parts("a\n", "a")), ["-a LF", "+a no line end"]);
    }
}
