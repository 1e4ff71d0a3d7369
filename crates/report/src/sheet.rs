//! A page with a verdict and tables: for a check, a challenge, a receipt or a change record.

use askama::Template;
use serde_json::Value;

use crate::Tone;
use crate::page::Shell;

/// The text of one cell of a table, with its tone.
#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub tone: Tone,
}

impl<T: ToString> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.to_string(), tone: Tone::Plain }
    }
}

impl Cell {
    /// A cell that is coloured as good or bad news.
    pub fn toned(tone: Tone, text: impl ToString) -> Self {
        Self { text: text.to_string(), tone }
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
    pub tables: Vec<Table>,
}

#[derive(Template)]
#[template(path = "sheet.html")]
struct Page<'a> {
    shell: Shell,
    sheet: &'a Sheet,
}

impl Sheet {
    /// The HTML of the sheet.
    pub fn page(&self) -> String {
        let shell = Shell::new(format!("{}: {}", self.kind, self.verdict), "");
        Page { shell, sheet: self }.to_string()
    }
}
