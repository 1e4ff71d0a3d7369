//! One edit, in git's patch format. Control characters are escaped, so it is for reading: `apply`
//! writes the exact bytes.

use std::time::Duration;

use evidence::Change;
use range::edits::{Edit, Edits};
use similar::{ChangeTag, TextDiff};

use crate::print::{Style, safe};

/// After this, a pathological file gets a longer patch and not a longer wait.
const PATIENCE: Duration = Duration::from_secs(2);

fn mode(kind: Option<&str>) -> &'static str {
    match kind {
        Some("executable") => "100755",
        Some("link") => "120000",
        _ => "100644",
    }
}

/// Tabs, and the CR of a CRLF, are harmless and stay.
fn safe_code(line: &str) -> String {
    let (body, end) = line.strip_suffix('\r').map_or((line, ""), |body| (body, "\r"));
    body.split('\t').map(safe).collect::<Vec<_>>().join("\t") + end
}

pub fn render(edits: &Edits, edit: &Edit, paint: fn(Style, &str) -> String) -> String {
    let path = safe(&edit.path.to_string_lossy());
    let (old_mode, new_mode) = (mode(edit.kind_before.as_deref()), mode(edit.kind.as_deref()));
    let mut lines = vec![paint(Style::Caution, &format!("diff --git a/{path} b/{path}"))];
    let (mut old_name, mut new_name) = (format!("a/{path}"), format!("b/{path}"));
    let (mut old, mut new) = (edits.bytes(edit.original.as_ref()), edits.bytes(edit.content.as_ref()));
    match edit.change {
        Change::Added => {
            (old_name, old) = ("/dev/null".to_owned(), Some(Vec::new()));
            lines.push(format!("new file mode {new_mode}"));
        }
        Change::Removed => {
            (new_name, new) = ("/dev/null".to_owned(), Some(Vec::new()));
            lines.push(format!("deleted file mode {old_mode}"));
        }
        Change::Modified if old_mode != new_mode => {
            lines.push(format!("old mode {old_mode}\nnew mode {new_mode}"))
        }
        Change::Modified => {}
    }
    let text = |bytes: Vec<u8>| String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    match (old, new) {
        (Some(old), Some(new)) if old == new => {}
        (_, None) => lines.push("The bundle does not hold the new content".to_owned()),
        (old, Some(new)) => {
            lines.extend(
                old.is_none()
                    .then(|| "The bundle does not hold the old content; this is all of the new".to_owned()),
            );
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

fn hunks(old: &str, new: &str, paint: fn(Style, &str) -> String, lines: &mut Vec<String>) {
    // As in git, only LF ends a line.
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(PATIENCE).diff_slices(&old, &new);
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
            lines.extend(whole.is_none().then(|| "\\ No newline at end of file".to_owned()));
        }
    }
}
