//! Carries the user's edits along when the agent has moved their file, as git's own merge does.

use std::collections::HashSet;
use std::io;

use super::plan::Plan;
use crate::changes::version::{has_same_content, is_text};
use crate::changes::{Edit, Kind, Version};
use crate::merge::{Side, Write, merge_lines};

enum Rename {
    None,
    Followed,
    Conflict(String),
}

impl<'a> Plan<'a> {
    /// Looks at each file that the agent removed and the user changed. If the agent added one that has most
    /// of its lines, and the two sides' edits merge, that is no conflict.
    pub fn follow_renames(&mut self) -> io::Result<()> {
        for (path, why) in std::mem::take(&mut self.report.conflicts) {
            let removal = self.edits.at(&path).filter(|edit| edit.after.is_none());
            match removal.map_or(Ok(Rename::None), |removal| self.follow(removal))? {
                Rename::Followed => {}
                Rename::None => self.report.conflicts.push((path, why)),
                Rename::Conflict(why) => self.report.conflicts.push((path, why)),
            }
        }
        Ok(())
    }

    fn follow(&mut self, removal: &'a Edit) -> io::Result<Rename> {
        let (edits, path) = (self.edits, &removal.path);
        let text_of = |path, version: &Version| {
            edits.bytes(path, version).filter(|bytes| version.kind == Kind::File && is_text(bytes))
        };
        let present =
            self.folder.find(path)?.filter(|own| own.version.kind == Kind::File && !own.version.is_large());
        let (Some(present), Some(base)) =
            (present, removal.before.as_ref().and_then(|old| text_of(path, old)))
        else {
            return Ok(Rename::None);
        };
        let mut alike = Vec::new();
        for (index, write) in self.writes.iter().enumerate() {
            let is_untouched = write.new.as_ref().is_some_and(|new| matches!(new.content, Side::Theirs(_)));
            let is_new = is_untouched && write.present.is_none() && write.edit.before.is_none();
            // One of under half or over twice the size cannot be alike enough, and is not read.
            let sizes = base.len() as u64 / 2..=base.len() as u64 * 2;
            let added = write.edit.after.as_ref().filter(|after| is_new && sizes.contains(&after.size));
            let Some(theirs) = added.and_then(|after| text_of(&write.edit.path, after)) else { continue };
            let likeness = percent_alike(&base, &theirs);
            if likeness >= 50 {
                alike.push((likeness, index, &write.edit.path, theirs));
            }
        }
        alike.sort_by_key(|(likeness, ..)| *likeness);
        let Some((likeness, index, to, theirs)) = alike.pop() else { return Ok(Rename::None) };
        let has_a_twin = edits.all.iter().any(|other| {
            other.path != *path
                && other.after.is_none()
                && has_same_content(other.before.as_ref(), removal.before.as_ref())
        });
        if has_a_twin || alike.last().is_some_and(|(next, ..)| *next == likeness) {
            let why = "the agent moved or removed it beside files like it, and nothing tells where your changes belong";
            return Ok(Rename::Conflict(why.to_owned()));
        }
        let ours = self.folder.open(path, Kind::File)?.into_bytes()?;
        let Ok(Ok(merged)) = merge_lines(&base, &ours, &theirs) else {
            return Ok(Rename::Conflict(format!(
                "the agent moved it to {}, and you both changed the same lines",
                to.display()
            )));
        };
        if let Some(new) = self.writes.get_mut(index).and_then(|write| write.new.as_mut()) {
            new.content = Side::Merged(merged);
        }
        let moved_to = self.writes.get(index).map(|write| write.edit.path.as_path());
        self.writes.push(Write { edit: removal, present: Some(present), new: None, moved_to });
        Ok(Rename::Followed)
    }
}

/// How much of the larger text is in lines that both have.
fn percent_alike(one: &[u8], other: &[u8]) -> usize {
    let lines: HashSet<&[u8]> = one.split_inclusive(|byte| *byte == b'\n').collect();
    let shared = other.split_inclusive(|byte| *byte == b'\n').filter(|line| lines.contains(line));
    100 * shared.map(<[u8]>::len).sum::<usize>() / one.len().max(other.len()).max(1)
}
