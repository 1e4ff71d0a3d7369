//! Takes out of a plan what needs a person's consent and does not get it.

use std::io;
use std::path::Path;

use super::filters;
use super::plan::Plan;
use super::request::Question;
use super::uncommitted::Uncommitted;
use crate::changes::{Edit, Kind, Version};
use crate::git;
use crate::merge::undoes;
use crate::risk::{self, STAND_IN};

impl Plan<'_> {
    pub fn ask_about_branches(
        &mut self,
        agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
    ) -> io::Result<()> {
        if self.writes.is_empty() && !self.request.commits {
            return Ok(());
        }
        // Whoever names another folder has chosen the place already.
        let is_origin = self.edits.run.origin.as_deref() == Some(self.request.folder);
        let users = is_origin.then(|| self.edits.change_of_branch(self.request.folder)).flatten();
        let users = users.map(|(then, now)| format!("the run began on `{then}`, and `{now}` is checked out"));
        for doubt in users.into_iter().chain(self.edits.doubt_about_last_files(self.folder)) {
            if agrees(Question::Branch(&doubt))? {
                continue;
            }
            let why = format!("{doubt}; --yes applies it all the same");
            for write in std::mem::take(&mut self.writes) {
                self.report.skip(&write.edit.path, &why);
            }
            if self.request.commits && self.report.is_complete() {
                self.report.skip(Path::new(".git"), why);
            }
            self.settled.clear();
            break;
        }
        Ok(())
    }

    pub fn ask_about_files(
        &mut self,
        agrees: &mut dyn FnMut(Question<'_>) -> io::Result<bool>,
    ) -> io::Result<()> {
        if self.writes.is_empty() {
            return Ok(());
        }
        let hooks = git::path(self.request.folder, &["--git-path", "hooks"]);
        let hooks = hooks.as_deref().and_then(|hooks| hooks.strip_prefix(self.request.folder).ok());
        let scripts = filters::named_by_settings(self.request.folder);
        for write in std::mem::take(&mut self.writes) {
            let edit = write.edit;
            let content = |new| self.folder.content(self.edits, &edit.path, new).ok()?.into_bytes().ok();
            let bytes = || write.new.as_ref().map_or(Some(Vec::new()), content);
            let own = || {
                self.folder.open(&edit.path, Kind::File).and_then(|own| own.into_bytes()).unwrap_or_default()
            };
            // The agent may have checked a stand-in out, and then edited it.
            let gains_stand_in = write.present.is_some()
                && bytes().is_some_and(|new| has_stand_in(&new))
                && !has_stand_in(&own());
            let stand_in = gains_stand_in
                .then_some("it has the stand-in for a version that was withheld from git's history");
            let is_undone =
                self.undoes_a_sync(edit).then_some("the agent took back an edit that you had sent it");
            let is_run = scripts
                .contains(&edit.path)
                .then_some("git's settings name it, so git would run it, or what it names");
            match stand_in.or(is_undone).or(is_run).or_else(|| risk::needs_consent(&edit.path, bytes, hooks))
            {
                Some(why) if !agrees(Question::File { edits: self.edits, edit, why })? => {
                    self.report.skip(&edit.path, format!("{why}; read the diff, then use --yes"))
                }
                _ => self.writes.push(write),
            }
        }
        let mut uncommitted = Uncommitted::new(self.edits, self.folder, &self.writes, self.applied);
        let mut destroying = Vec::new();
        for write in std::mem::take(&mut self.writes) {
            // A moved file's content lives on at its new path.
            match write.moved_to.is_none() && uncommitted.is_destroyed_by(&write)? {
                true => destroying.push(write),
                false => self.writes.push(write),
            }
        }
        let paths: Vec<&Path> = destroying.iter().map(|write| write.edit.path.as_path()).collect();
        if paths.is_empty() || agrees(Question::Destroys(paths))? {
            self.writes.extend(destroying);
        } else {
            for write in destroying {
                self.report.skip(
                    &write.edit.path,
                    "you would lose what it holds, and git cannot restore that; --yes agrees",
                );
            }
        }
        Ok(())
    }

    /// Inside, what was sent looks like stray uncommitted work, which an agent may stash or clean away.
    fn undoes_a_sync(&self, edit: &Edit) -> bool {
        let Some(start) = self.edits.synced.get(&edit.path) else { return false };
        let read = |version: &Option<Version>| {
            version.as_ref().map(|own| self.edits.bytes(&edit.path, own).unwrap_or_default())
        };
        let [start, sent, last] = [start, &edit.before, &edit.after].map(read);
        undoes(start.as_deref(), sent.as_deref(), last.as_deref())
    }
}

fn has_stand_in(text: &[u8]) -> bool {
    text.split(|byte| *byte == b'\n').any(|line| line.trim_ascii_end() == STAND_IN.trim_end().as_bytes())
}
