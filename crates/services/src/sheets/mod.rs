//! Google Sheets' API, over CSV files. `ID.csv` is a spreadsheet with one sheet, and `ID/TITLE.csv` a sheet of several.
//!
//! Every cell is text, and no formula is worked out. Each change rewrites its file.

mod area;
mod book;

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use hyper::{Request, StatusCode};
use serde_json::{Value, json};

use crate::http::{self, FullResponse, Refused, data};
use area::Area;
use book::Book;

pub(crate) struct Sheets(BTreeMap<String, Book>);

fn invalid(why: impl ToString) -> Refused {
    (StatusCode::BAD_REQUEST, why.to_string())
}

fn list<'a>(body: &'a Value, key: &str) -> &'a [Value] {
    body.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn text<'a>(body: &'a Value, pointer: &str) -> &'a str {
    body.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

impl Sheets {
    pub fn open() -> io::Result<Self> {
        Book::all().map(Self)
    }

    pub fn answer(&mut self, request: &Request<Bytes>) -> FullResponse {
        match self.act(request) {
            Ok(answer) => data(StatusCode::OK, &answer),
            Err((status, message)) => {
                let name = if status == StatusCode::NOT_FOUND { "NOT_FOUND" } else { "INVALID_ARGUMENT" };
                data(
                    status,
                    &json!({ "error": { "code": status.as_u16(), "message": message, "status": name } }),
                )
            }
        }
    }

    fn act(&mut self, request: &Request<Bytes>) -> Result<Value, Refused> {
        let missing = || (StatusCode::NOT_FOUND, "Requested entity was not found.".to_owned());
        let (segments, options) = (http::segments(request), Value::Object(http::fields(request)));
        let segments = Vec::from_iter(segments.iter().map(String::as_str));
        let (id, rest) = match (request.method().as_str(), segments.as_slice()) {
            ("POST", ["v4", "spreadsheets"]) => return self.create(&options),
            (_, ["v4", "spreadsheets", id, rest @ ..]) => (*id, rest),
            _ => return Err(missing()),
        };
        let (id, verb) = id.split_once(':').unwrap_or((id, ""));
        let book = self.0.get_mut(id).ok_or_else(missing)?;
        let ranges = || http::parameters(request).into_iter().filter(|(name, _)| name == "ranges");
        let mut answer = match (request.method().as_str(), verb, rest) {
            ("GET", "", []) => book.described(),
            ("POST", "batchUpdate", []) => {
                let replies = list(&options, "requests").iter().map(|one| change_sheets(book, one));
                json!({ "replies": replies.collect::<Result<Vec<_>, _>>()? })
            }
            ("GET", "", ["values", range]) => return read(book, range, &options),
            ("GET", "", ["values:batchGet"]) => {
                json!({ "valueRanges": ranges().map(|(_, range)| read(book, &range, &options)).collect::<Result<Vec<_>, _>>()? })
            }
            ("PUT", "", ["values", range]) => write(book, range, &options, false)?,
            ("POST", "", ["values:batchUpdate"]) => {
                let all =
                    list(&options, "data").iter().map(|one| write(book, text(one, "/range"), one, false));
                let all = all.collect::<Result<Vec<_>, _>>()?;
                let cells: u64 = all.iter().filter_map(|one| one.get("updatedCells")?.as_u64()).sum();
                json!({ "totalUpdatedCells": cells, "responses": all })
            }
            ("POST", "", ["values", call]) if let Some(range) = call.strip_suffix(":append") => {
                json!({ "updates": write(book, range, &options, true)? })
            }
            ("POST", "", ["values", call]) if let Some(range) = call.strip_suffix(":clear") => {
                json!({ "clearedRange": book.clear(range).map_err(invalid)? })
            }
            _ => return Err(invalid("This stand-in does not have that method.")),
        };
        answer
            .as_object_mut()
            .into_iter()
            .for_each(|fields| _ = fields.insert("spreadsheetId".to_owned(), id.into()));
        Ok(answer)
    }

    fn create(&mut self, asked: &Value) -> Result<Value, Refused> {
        let id = (1..)
            .map(|number| format!("new-{number}"))
            .find(|id| !self.0.contains_key(id))
            .unwrap_or_default();
        let mut titles =
            Vec::from_iter(list(asked, "sheets").iter().map(|one| text(one, "/properties/title")));
        titles.extend(titles.is_empty().then_some(book::FIRST_SHEET));
        let book = self.0.entry(id.clone()).or_insert(Book::new(&id, text(asked, "/properties/title")));
        for title in titles {
            book.add_sheet(title).map_err(invalid)?;
        }
        Ok(book.described())
    }
}

fn change_sheets(book: &mut Book, request: &Value) -> Result<Value, Refused> {
    match request.as_object().and_then(|fields| fields.iter().next()) {
        Some((kind, asked)) if kind == "addSheet" => {
            Ok(json!({ "addSheet": book.add_sheet(text(asked, "/properties/title")).map_err(invalid)? }))
        }
        Some((kind, asked)) if kind == "deleteDimension" && text(asked, "/range/dimension") == "ROWS" => {
            let number =
                |key| asked.pointer(&format!("/range/{key}")).and_then(Value::as_u64).unwrap_or(0) as usize;
            book.delete_rows(number("sheetId"), number("startIndex")..number("endIndex")).map_err(invalid)?;
            Ok(json!({}))
        }
        other => Err(invalid(format!(
            "This stand-in does not have the request `{}`.",
            other.map_or("", |(kind, _)| kind)
        ))),
    }
}

fn transposed(rows: &[Vec<Value>], blank: &Value) -> Vec<Vec<Value>> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    (0..width).map(|at| rows.iter().map(|row| row.get(at).unwrap_or(blank).clone()).collect()).collect()
}

/// As at Google, empty cells at the end of a row are left out, and so are empty rows at the end.
fn read(book: &Book, range: &str, options: &Value) -> Result<Value, Refused> {
    let (sheet, area) = book.find(range).map_err(invalid)?;
    let as_numbers = ["UNFORMATTED_VALUE", "FORMULA"].contains(&text(options, "/valueRenderOption"));
    let cell =
        |cell: &String| cell.parse().ok().filter(|_| as_numbers).map_or_else(|| json!(cell), Value::Number);
    let rows = sheet.rows.iter().take(area.rows.end).skip(area.rows.start);
    let mut rows: Vec<Vec<Value>> = rows
        .map(|row| row.iter().take(area.columns.end).skip(area.columns.start).map(cell).collect())
        .collect();
    let is_by_column = text(options, "/majorDimension") == "COLUMNS";
    if is_by_column {
        rows = transposed(&rows, &json!(""));
    }
    for row in &mut rows {
        while row.pop_if(|cell| *cell == "").is_some() {}
    }
    while rows.pop_if(|row| row.is_empty()).is_some() {}
    let fields = [
        ("range", Some(json!(area.written(&sheet.title)))),
        ("majorDimension", Some(json!(if is_by_column { "COLUMNS" } else { "ROWS" }))),
        ("values", (!rows.is_empty()).then(|| json!(rows))),
    ];
    Ok(fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

fn write(book: &mut Book, range: &str, asked: &Value, appends: bool) -> Result<Value, Refused> {
    let rows = list(asked, "values")
        .iter()
        .map(|row| row.as_array().cloned().ok_or_else(|| invalid("Each of `values` must be a list.")));
    let mut rows = rows.collect::<Result<Vec<_>, _>>()?;
    if text(asked, "/majorDimension") == "COLUMNS" {
        rows = transposed(&rows, &Value::Null);
    }
    let (title, area): (String, Area) = book.write(range, &rows, appends).map_err(invalid)?;
    let cells = rows.iter().flatten().filter(|cell| !cell.is_null()).count();
    let (height, width) = (area.rows.len(), area.columns.len());
    Ok(
        json!({ "updatedRange": area.written(&title), "updatedRows": height, "updatedColumns": width, "updatedCells": cells }),
    )
}
