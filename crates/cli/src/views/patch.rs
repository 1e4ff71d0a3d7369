//! One edit, in git's patch format. Control characters are escaped, so it is for reading: `apply`
//! writes the exact bytes.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use edits::{Edit, Edits, Kind, Version};
use similar::{ChangeTag, TextDiff};

use crate::print::{self, Paint, Style, count, list, safe};

/// After this, a pathological file gets a longer patch and not a longer wait.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
/// A longer path pushes only its own line to the right.
const WIDEST_PATH: usize = 60;

/// Git itself knows only 644 and 755, and reads any other mode as the nearer of those.
fn mode(version: &Version) -> String {
    if version.kind == Kind::Link { "120000".to_owned() } else { format!("100{:03o}", version.mode) }
}

/// Tabs, and the CR of a CRLF, are harmless and stay.
fn safe_code(line: &str) -> String {
    let (body, end) = line.strip_suffix('\r').map_or((line, ""), |body| (body, "\r"));
    body.split('\t').map(safe).collect::<Vec<_>>().join("\t") + end
}

/// The patch of one edit.
pub fn render(edits: &Edits, edit: &Edit, paint: Paint) -> String {
    let side = |version: &Version| Side {
        mode: mode(version),
        bytes: edits.bytes(&edit.path, version),
        is_large: version.is_large(),
    };
    between(
        &edit.path.to_string_lossy(),
        edit.before.as_ref().map(side),
        edit.after.as_ref().map(side),
        paint,
    )
}

/// A file before or after a change.
pub struct Side {
    pub mode: String,
    /// `None` if they were not kept.
    pub bytes: Option<Vec<u8>>,
    pub is_large: bool,
}

/// The patch from one side to the other.
pub fn between(path: &str, before: Option<Side>, after: Option<Side>, paint: Paint) -> String {
    let (path, is_large) = (safe(path), after.as_ref().is_some_and(|side| side.is_large));
    let mut lines = vec![paint(Style::Caution, &format!("diff --git a/{path} b/{path}"))];
    let parts = |letter: &str, side: Option<Side>| match side {
        Some(Side { mode, bytes, .. }) => (format!("{letter}/{path}"), Some(mode), bytes),
        None => ("/dev/null".to_owned(), None, Some(Vec::new())),
    };
    let ((old_name, old_mode, old), (new_name, new_mode, new)) = (parts("a", before), parts("b", after));
    match (old_mode, new_mode) {
        (None, Some(new)) => lines.push(format!("new file mode {new}")),
        (Some(old), None) => lines.push(format!("deleted file mode {old}")),
        (Some(old), Some(new)) if old != new => lines.push(format!("old mode {old}\nnew mode {new}")),
        _ => {}
    }
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    match (old, new) {
        (Some(old), Some(new)) if old == new => {}
        (_, None) if is_large => {
            lines.push(format!("Binary files {old_name} and {new_name} differ"));
        }
        (_, None) => lines.push("The new content was not kept".to_owned()),
        (old, Some(new)) => {
            if old.is_none() {
                lines.push("The old content was not kept; this is all of the new".to_owned());
            }
            match (text(old.unwrap_or_default()), text(new)) {
                (Some(old), Some(new)) => {
                    lines.push(format!("--- {old_name}\n+++ {new_name}"));
                    hunks(&old, &new, paint, &mut lines);
                }
                _ => lines.push(format!("Binary files {old_name} and {new_name} differ")),
            }
        }
    }
    lines.join("\n")
}

/// A patch that git has written, with the same escapes and colours.
pub fn of_git(text: &str, paint: Paint) -> String {
    let line = |line: &str| match line.chars().next() {
        Some('+') => paint(Style::Good, &safe_code(line)),
        Some('-') => paint(Style::Bad, &safe_code(line)),
        _ => safe_code(line),
    };
    Vec::from_iter(text.split('\n').map(line)).join("\n")
}

/// Names the files in which the agent's commits change more than its patch shows.
pub fn tell_of_swept_in(found: &io::Result<Vec<PathBuf>>) {
    match found {
        Ok(paths) if paths.is_empty() => {}
        Ok(paths) => print::say(&format!(
            "{}: the agent's commits hold more than its edits, such as work that you had not committed, in:{}",
            Style::Caution.on_stderr("warning"),
            list(paths.iter().map(|path| safe(&path.to_string_lossy())))
        )),
        Err(error) => print::warn(&format!("the agent's commits cannot be read: {error}")),
    }
}

/// A line for each edit with the lines that it adds and removes, and then their sums.
pub fn stat<'e>(edits: &Edits, wanted: impl Iterator<Item = &'e Edit>, paint: Paint) -> String {
    let (mut rows, mut sums) = (Vec::new(), (0, 0));
    for edit in wanted {
        let patch = render(edits, edit, |_, text| text.to_owned());
        let body = patch.split_once("\n@@").map(|(_, body)| body);
        let lines = |sign| body.unwrap_or_default().split('\n').filter(|line| line.starts_with(sign)).count();
        let (added, removed) = (lines('+'), lines('-'));
        sums = (sums.0 + added, sums.1 + removed);
        let change = match body {
            Some(_) => format!(
                "{} {}",
                paint(Style::Good, &format!("+{added}")),
                paint(Style::Bad, &format!("-{removed}"))
            ),
            None => edit.change().to_string(),
        };
        rows.push((safe(&edit.path.to_string_lossy()), change));
    }
    let width = rows
        .iter()
        .map(|(path, _)| path.chars().count())
        .filter(|width| *width <= WIDEST_PATH)
        .max()
        .unwrap_or(0);
    let lines: String = rows.iter().map(|(path, change)| format!(" {path:<width$} | {change}\n")).collect();
    format!("{lines} {} changed, +{} -{}", count(rows.len() as u64, "file"), sums.0, sums.1)
}

fn hunks(old: &str, new: &str, paint: Paint, lines: &mut Vec<String>) {
    // As in git, only LF ends a line.
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old, &new);
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(paint(Style::Quiet, &hunk.header().to_string()));
        for change in hunk.iter_changes() {
            let whole = change.value().strip_suffix('\n');
            let code = safe_code(whole.unwrap_or(change.value()));
            lines.push(match change.tag() {
                ChangeTag::Delete => paint(Style::Bad, &format!("-{code}")),
                ChangeTag::Insert => paint(Style::Good, &format!("+{code}")),
                ChangeTag::Equal => format!(" {code}"),
            });
            if whole.is_none() {
                lines.push("\\ No newline at end of file".to_owned());
            }
        }
    }
}
