//! What the agent did to its workspace, as a diff.

use evidence::{Bundle, Change, Content, Event, Record};

use super::conversation::MAX_PICTURES;
use crate::diff::{self, Differ};
use crate::page::picture;
use crate::text::size;

const MAX_FILES: usize = 200;
const MAX_READ: u64 = 4 << 20;

pub(crate) struct File {
    pub seq: u64,
    pub path: String,
    pub change: Change,
    pub note: String,
    pub lines: Vec<diff::Line>,
    pub picture: Option<String>,
    pub is_ignored: bool,
}

#[derive(Default)]
pub(crate) struct Changes {
    pub files: Vec<File>,
    /// Git's own, and those past the most.
    pub left_out: usize,
    edits: Vec<Record>,
    ignored: Vec<Record>,
    differ: Differ,
    pictures: usize,
}

impl Changes {
    pub fn add(&mut self, record: &Record) {
        let Event::FileChange { path, ignored, .. } = &record.event else { return };
        let list = if *ignored { &mut self.ignored } else { &mut self.edits };
        if path.starts_with(".git/") || list.len() == MAX_FILES {
            self.left_out += 1;
        } else {
            list.push(record.clone());
        }
    }

    /// The edits come first, and what git ignores gets the room that is left.
    pub fn finish(mut self, bundle: &Bundle) -> Self {
        let all = [std::mem::take(&mut self.edits), std::mem::take(&mut self.ignored)].concat();
        self.left_out += all.len().saturating_sub(MAX_FILES);
        for record in all.iter().take(MAX_FILES) {
            self.show(bundle, record);
        }
        self
    }

    fn show(&mut self, bundle: &Bundle, Record { seq, event, .. }: &Record) {
        let Event::FileChange { path, change, original, content, file_type, type_before, ignored, .. } =
            event
        else {
            return;
        };
        let read = |content: &Option<Content>| {
            content
                .as_ref()
                .filter(|content| content.size <= MAX_READ)
                .and_then(|content| bundle.read(content).ok())
        };
        let (old, new) =
            (read(original), if *change == Change::Removed { Some(Vec::new()) } else { read(content) });
        let shown = new.as_ref().filter(|_| self.pictures < MAX_PICTURES).and_then(|bytes| picture(bytes));
        self.pictures += shown.as_ref().map_or(0, String::len);
        let text =
            |bytes: Option<Vec<u8>>| String::from_utf8(bytes?).ok().filter(|text| !text.contains('\0'));
        let (old, new) = (text(old), text(new));
        let notes = [
            ignored.then(|| "ignored by git".to_owned()),
            content.as_ref().map(|content| size(content.size)),
            file_type
                .as_ref()
                .filter(|kind| Some(*kind) != type_before.as_ref() && *kind != "file")
                .map(|kind| format!("now {kind}")),
            old.as_ref()
                .zip(new.as_ref())
                .filter(|(old, new)| diff::only_line_ends_differ(old, new))
                .map(|_| "only its line ends differ".to_owned()),
            (new.is_none() && shown.is_none()).then(|| "not text, or too large to show".to_owned()),
            (old.is_none() && new.is_some() && *change != Change::Added)
                .then(|| "what it held before is not in the evidence".to_owned()),
        ];
        let lines = new.map(|new| self.differ.of_files(&old.unwrap_or_default(), &new)).unwrap_or_default();
        let note = notes.into_iter().flatten().collect::<Vec<_>>().join(", ");
        self.files.push(File {
            seq: *seq,
            path: path.clone(),
            change: *change,
            note,
            lines,
            picture: shown,
            is_ignored: *ignored,
        });
    }
}
