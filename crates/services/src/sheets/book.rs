//! One spreadsheet, and its files.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};

use super::area::{Area, MAX_CELLS, USUAL_COLUMNS, USUAL_ROWS};
use crate::seeds::{self, Seed};

pub(super) const FIRST_SHEET: &str = "Sheet1";

pub(super) struct Book {
    id: String,
    title: String,
    sheets: Vec<Sheet>,
}

pub(super) struct Sheet {
    pub title: String,
    pub rows: Vec<Vec<String>>,
    file: PathBuf,
}

impl Sheet {
    /// A spreadsheet program saves with commas, semicolons or tabs, by its language.
    fn read(seed: &Seed, title: &str) -> io::Result<Self> {
        let text = seed.text()?;
        let head = text.lines().next().unwrap_or_default().split('"').step_by(2).collect::<String>();
        let between =
            [b'\t', b';', b','].into_iter().max_by_key(|sign| head.matches(char::from(*sign)).count());
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(between.unwrap_or(b','));
        let rows = builder.from_reader(text.as_bytes()).into_deserialize().collect::<Result<_, _>>();
        Ok(Self {
            title: title.to_owned(),
            rows: rows.map_err(|error| seed.fault(&error))?,
            file: seed.file.clone().into(),
        })
    }

    fn save(&self) -> io::Result<()> {
        self.file.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = csv::WriterBuilder::new().flexible(true).from_path(&self.file)?;
        self.rows.iter().try_for_each(|row| file.write_record(row))?;
        file.flush()
    }

    fn described(&self, at: usize) -> Value {
        let width = self.rows.iter().map(Vec::len).fold(USUAL_COLUMNS, usize::max);
        let grid = json!({ "rowCount": self.rows.len().max(USUAL_ROWS), "columnCount": width });
        json!({ "properties": { "sheetId": at, "title": self.title, "index": at, "sheetType": "GRID", "gridProperties": grid } })
    }
}

impl Book {
    pub fn new(id: &str, title: &str) -> Self {
        Self {
            id: id.to_owned(),
            title: if title.is_empty() { id } else { title }.to_owned(),
            sheets: Vec::new(),
        }
    }

    /// Those of the workspace, by their ids.
    pub fn all() -> io::Result<BTreeMap<String, Self>> {
        let mut all = BTreeMap::new();
        let mut add =
            |id: &str, sheet| all.entry(id.to_owned()).or_insert(Self::new(id, id)).sheets.push(sheet);
        for seed in seeds::with_ending(&["csv"])? {
            add(&seed.name, Sheet::read(&seed, FIRST_SHEET)?);
        }
        for folder in fs::read_dir(".")? {
            let id = folder?.file_name().to_string_lossy().into_owned();
            for seed in if Path::new(&id).is_dir() { seeds::in_folder(&id, &["csv"])? } else { Vec::new() } {
                add(&id, Sheet::read(&seed, &seed.name)?);
            }
        }
        Ok(all)
    }

    pub fn described(&self) -> Value {
        let sheets = Vec::from_iter(self.sheets.iter().enumerate().map(|(at, sheet)| sheet.described(at)));
        let properties = json!({ "title": self.title, "locale": "en_US", "timeZone": "Etc/GMT" });
        json!({ "spreadsheetId": self.id, "properties": properties, "sheets": sheets })
    }

    pub fn add_sheet(&mut self, title: &str) -> io::Result<Value> {
        let title =
            if title.is_empty() { format!("Sheet{}", self.sheets.len() + 1) } else { title.to_owned() };
        if self.position(&title).is_some() {
            return Err(io::Error::other(format!("A sheet with the name \"{title}\" already exists.")));
        }
        let file = Path::new(&self.id).join(format!("{}.csv", title.replace('/', "%2F")));
        let sheet = Sheet { title, rows: Vec::new(), file };
        let described = sheet.save().map(|()| sheet.described(self.sheets.len()))?;
        self.sheets.push(sheet);
        Ok(described)
    }

    fn position(&self, title: &str) -> Option<usize> {
        let quoted = title.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\''));
        let title = quoted.map_or(title.to_owned(), |inner| inner.replace("''", "'")).to_lowercase();
        self.sheets.iter().position(|sheet| sheet.title.to_lowercase() == title)
    }

    /// A range is a sheet's title, cells of the first sheet, or both with a `!` between.
    fn locate(&self, range: &str) -> io::Result<(usize, Area)> {
        let both =
            || range.rsplit_once('!').and_then(|(title, cells)| self.position(title).zip(Area::parse(cells)));
        let found = self
            .position(range)
            .map(|at| (at, Area::ALL))
            .or_else(both)
            .or_else(|| Some((0, Area::parse(range)?)));
        found.ok_or_else(|| io::Error::other(format!("Unable to parse range: {range}")))
    }

    pub fn find(&self, range: &str) -> io::Result<(&Sheet, Area)> {
        let (at, area) = self.locate(range)?;
        Ok((self.sheets.get(at).ok_or(io::ErrorKind::NotFound)?, area))
    }

    fn sheet(&mut self, at: usize) -> io::Result<&mut Sheet> {
        self.sheets.get_mut(at).ok_or_else(|| io::Error::other(format!("No grid with id: {at}")))
    }

    /// A null leaves its cell as it is. Gives the sheet's title, and the cells that were written.
    pub fn write(&mut self, range: &str, rows: &[Vec<Value>], appends: bool) -> io::Result<(String, Area)> {
        let (at, area) = self.locate(range)?;
        let (sheet, width) = (self.sheet(at)?, rows.iter().map(Vec::len).max().unwrap_or(0));
        let after_the_last =
            sheet.rows.iter().rposition(|row| row.iter().any(|cell| !cell.is_empty())).map_or(0, |at| at + 1);
        let top = if appends { area.rows.start.max(after_the_last) } else { area.rows.start };
        let written =
            Area { rows: top..top + rows.len(), columns: area.columns.start..area.columns.start + width };
        let only_starts_there = appends || (area.rows.len(), area.columns.len()) == (1, 1);
        if !only_starts_there && (written.rows.end > area.rows.end || written.columns.end > area.columns.end)
        {
            return Err(io::Error::other(format!(
                "Requested writing within range [{range}], but tried writing beyond it."
            )));
        } else if written.rows.end * written.columns.end > MAX_CELLS {
            return Err(io::Error::other("This would take the sheet past 10000000 cells."));
        }
        sheet.rows.resize(sheet.rows.len().max(written.rows.end), Vec::new());
        for (row, values) in sheet.rows.iter_mut().skip(top).zip(rows) {
            row.resize(row.len().max(area.columns.start + values.len()), String::new());
            for (cell, value) in
                row.iter_mut().skip(area.columns.start).zip(values).filter(|(_, value)| !value.is_null())
            {
                *cell = if value.is_boolean() {
                    value.to_string().to_uppercase()
                } else {
                    crate::digits::text(value)
                };
            }
        }
        sheet.save().map(|()| (sheet.title.clone(), written))
    }

    pub fn clear(&mut self, range: &str) -> io::Result<String> {
        let (at, area) = self.locate(range)?;
        let sheet = self.sheet(at)?;
        for row in sheet.rows.iter_mut().take(area.rows.end).skip(area.rows.start) {
            row.iter_mut().take(area.columns.end).skip(area.columns.start).for_each(String::clear);
        }
        sheet.save().map(|()| area.written(&sheet.title))
    }

    pub fn delete_rows(&mut self, at: usize, rows: Range<usize>) -> io::Result<()> {
        let sheet = self.sheet(at)?;
        let end = rows.end.min(sheet.rows.len());
        sheet.rows.drain(rows.start.min(end)..end);
        sheet.save()
    }
}
