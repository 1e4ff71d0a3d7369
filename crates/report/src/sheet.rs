//! A page with a verdict and tables: for a check, a challenge, a receipt or a change record.

use askama::Template;
use serde_json::Value;

use crate::Tone;
use crate::diff::{self, Differ};
use crate::page::Shell;

/// A word with more characters may be broken anywhere.
const LONGEST_WORD: usize = 22;
const MAX_FILES: usize = 200;

/// The text of one cell of a table, with its tone.
#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
    /// The address that its text leads to. It is of our own making.
    pub link: Option<String>,
}

impl<T: ToString> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }
}

impl Cell {
    /// A cell that is coloured as good or bad news.
    pub fn toned(tone: Tone, text: impl ToString) -> Self {
        Self { text: text.to_string(), tone, link: None }
    }

    /// The number of an event, which leads to it in the timeline.
    pub(crate) fn event(seq: u64) -> Self {
        Self { link: Some(format!("#e{seq}")), ..seq.into() }
    }

    /// Its text in words, each with whether it is too long to be kept whole.
    pub(crate) fn pieces(&self) -> impl Iterator<Item = (bool, &str)> {
        self.text
            .split_inclusive([' ', '\n'])
            .map(|word| (word.trim_end().chars().count() > LONGEST_WORD, word))
    }
}

/// A titled table, with a note under it.
#[derive(Default)]
pub struct Table {
    pub title: String,
    /// The headings of the columns. If there are none, each row starts with its own heading.
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    pub note: String,
}

impl Table {
    /// A table with no note.
    pub fn new(title: &str, columns: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Self {
        let columns = columns.iter().map(|column| (*column).to_owned()).collect();
        Self { title: title.to_owned(), columns, rows: rows.into_iter().collect(), note: String::new() }
    }

    /// A list of maps has a column for each key, and a map has a row for each.
    pub fn of_data(title: &str, data: &Value) -> Self {
        let label = |key: &String| key.replace('_', " ");
        match data {
            Value::Array(items) if items.iter().all(Value::is_object) => {
                let mut keys: Vec<&String> = Vec::new();
                for (key, _) in items
                    .iter()
                    .filter_map(Value::as_object)
                    .flatten()
                    .filter(|(_, value)| !words(value).is_empty())
                {
                    keys.extend((!keys.contains(&key)).then_some(key));
                }
                let row = |item: &Value| {
                    keys.iter().map(|key| item.get(key).map(words).unwrap_or_default().into()).collect()
                };
                Self {
                    columns: keys.iter().map(|key| label(key)).collect(),
                    ..Self::new(title, &[], items.iter().map(row))
                }
            }
            Value::Object(fields) => {
                let said = fields.iter().filter(|(_, value)| !words(value).is_empty());
                Self::new(title, &[], said.map(|(key, value)| vec![label(key).into(), words(value).into()]))
            }
            other => Self { note: words(other), ..Self::new(title, &[], []) },
        }
    }

    /// The class that says how wide a page must be for it.
    pub(crate) fn breadth(&self) -> &'static str {
        match self.columns.len() {
            0..=4 => "",
            5..=7 => "many",
            8..=11 => "more",
            _ => "most",
        }
    }

    pub(crate) fn label(&self, at: &usize) -> &str {
        self.columns.get(*at).map_or("", String::as_str)
    }
}

/// Data, as a line or a few for a cell.
pub fn words(value: &Value) -> String {
    let lines =
        |all: Vec<String>, by| all.into_iter().filter(|line| !line.is_empty()).collect::<Vec<_>>().join(by);
    let entry = |(key, inner): (&String, &Value)| {
        Some(words(inner))
            .filter(|text| !text.is_empty())
            .map(|text| format!("{}: {}", key.replace('_', " "), text.replace('\n', ", ")))
    };
    match value {
        Value::Null => String::new(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => lines(items.iter().map(words).collect(), "\n"),
        Value::Object(fields) => lines(fields.iter().filter_map(entry).collect(), "; "),
        Value::Number(number) => number.to_string(),
    }
}

/// A page that has a verdict and some tables, such as a check's or a receipt's.
pub struct Sheet {
    /// Such as "Boundary check".
    pub kind: String,
    pub subject: String,
    pub tone: Tone,
    pub verdict: String,
    pub headline: String,
    pub remarks: Vec<String>,
    pub files: Vec<ChangedFile>,
    pub tables: Vec<Table>,
}

/// A file that a change has added, changed or removed.
pub struct ChangedFile {
    pub path: String,
    /// Such as "added".
    pub change: String,
    /// What it held before and after, if both are text.
    pub texts: Option<[String; 2]>,
}

#[derive(Template)]
#[template(path = "sheet.html")]
struct Page<'a> {
    shell: Shell,
    sheet: &'a Sheet,
    /// Each with a remark and its diff.
    files: Vec<(&'a ChangedFile, &'static str, Vec<diff::Line>)>,
}

impl Sheet {
    /// The HTML of the sheet.
    pub fn page(&self) -> String {
        let shell = Shell::new(format!("{}: {}", self.kind, self.verdict), "", "");
        let mut differ = Differ::default();
        let files = self.files.iter().take(MAX_FILES).map(|file| match &file.texts {
            None => (file, ", not text, or too large to show", Vec::new()),
            Some([old, new]) => {
                let remark =
                    if diff::only_line_ends_differ(old, new) { ", only its line ends differ" } else { "" };
                (file, remark, differ.of_files(old, new))
            }
        });
        Page { shell, sheet: self, files: files.collect() }.to_string()
    }
}
