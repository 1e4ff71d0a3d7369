//! Merges the lines of a text file. Git itself does that, so the result is what a user of git expects.

use std::fs;
use std::io;
use std::path::Path;

use crate::git::git;

/// Gives the merged text, or as an error the text with conflict markers.
pub(crate) fn merge_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> io::Result<Result<Vec<u8>, Vec<u8>>> {
    let scratch = tempfile::tempdir()?;
    let sides = [("yours", ours), ("base", base), ("agent", theirs)];
    for (name, bytes) in sides {
        fs::write(scratch.path().join(name), bytes)?;
    }
    let mut command = git(Path::new(scratch.path()));
    command.args(["merge-file", "--stdout"]).args(sides.map(|(name, _)| name));
    let output =
        command.output().map_err(|error| io::Error::other(format!("merging it needs git: {error}")))?;
    match output.status.code() {
        Some(0) => Ok(Ok(output.stdout)),
        // The status is the number of conflicts.
        Some(1..=127) => Ok(Err(output.stdout)),
        _ => Err(io::Error::other(format!("git: {}", String::from_utf8_lossy(&output.stderr).trim()))),
    }
}

/// The merge for a file that the agent got without its secrets, where `ours` differs from `base` line for line.
/// Git would call an edit next to such a line a conflict. `None` if the agent changed one of those lines.
pub(super) fn with_own_lines(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    let [base, ours, mut theirs] =
        [base, ours, theirs].map(|text| Vec::from_iter(text.split(|byte| *byte == b'\n')));
    if base.len() != ours.len() {
        return None;
    }
    for (old, own) in base.iter().zip(ours).filter(|(old, own)| *old != own) {
        let is_unique = |lines: &[&[u8]]| lines.iter().filter(|line| *line == old).count() == 1;
        if !is_unique(&base) || !is_unique(&theirs) {
            return None;
        }
        *theirs.iter_mut().find(|line| *line == old)? = own;
    }
    Some(theirs.join(&b'\n'))
}
