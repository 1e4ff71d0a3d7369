//! Cells in A1 notation, such as `B2:D`, without their sheet's title.

use std::ops::Range;

/// Google's own bounds on a sheet.
pub(super) const MAX_COLUMNS: usize = 18_278;
pub(super) const MAX_CELLS: usize = 10_000_000;
/// The size of a new sheet, which an open-ended area is said to have.
pub(super) const USUAL_ROWS: usize = 1000;
pub(super) const USUAL_COLUMNS: usize = 26;

/// Rows and columns, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Area {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

/// A column and a row, counted from 1, of which one may be missing.
fn corner(text: &str) -> Option<(Option<usize>, Option<usize>)> {
    let text = text.replace('$', "").to_ascii_uppercase();
    let (letters, digits) = text.split_at(text.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(text.len()));
    let column =
        letters.bytes().take(4).fold(0, |number, letter| number * 26 + usize::from(letter - b'A') + 1);
    let row = if digits.is_empty() {
        None
    } else {
        Some(digits.parse().ok().filter(|row| (1..=MAX_CELLS).contains(row))?)
    };
    (column <= MAX_COLUMNS && !text.is_empty()).then_some(((column > 0).then_some(column), row))
}

fn letters(column: usize) -> String {
    let before = if column >= 26 { letters(column / 26 - 1) } else { String::new() };
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

impl Area {
    pub const ALL: Self = Self { rows: 0..MAX_CELLS, columns: 0..MAX_COLUMNS };

    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = match text.split_once(':') {
            Some((first, last)) => (corner(first)?, corner(last)?),
            None => {
                corner(text).filter(|(column, row)| column.and(*row).is_some()).map(|only| (only, only))?
            }
        };
        let span = |first: Option<usize>, last: Option<usize>, most| {
            let (first, last) = (first.unwrap_or(1), last.unwrap_or(most));
            first.min(last) - 1..first.max(last)
        };
        Some(Self { rows: span(first.1, last.1, MAX_CELLS), columns: span(first.0, last.0, MAX_COLUMNS) })
    }

    pub fn written(&self, title: &str) -> String {
        let is_plain = title.chars().all(char::is_alphanumeric);
        let title = if is_plain { title.to_owned() } else { format!("'{}'", title.replace('\'', "''")) };
        let row = if self.rows.end == MAX_CELLS { USUAL_ROWS } else { self.rows.end };
        let column = if self.columns.end == MAX_COLUMNS { USUAL_COLUMNS } else { self.columns.end };
        let first = format!("{}{}", letters(self.columns.start), self.rows.start + 1);
        match format!("{}{row}", letters(column.saturating_sub(1))) {
            last if last == first => format!("{title}!{first}"),
            last => format!("{title}!{first}:{last}"),
        }
    }
}

#[test]
fn each_form_of_the_notation_is_read_and_written_as_google_does() {
    for (text, whole) in [
        ("b2", "B2"),
        ("$A$1:AB3", "A1:AB3"),
        ("B:C", "B1:C1000"),
        ("2:3", "A2:Z3"),
        ("A2:D", "A2:D1000"),
        ("C3:A1", "A1:C3"),
    ] {
        assert_eq!(Area::parse(text).unwrap().written("It's"), format!("'It''s'!{whole}"));
    }
    assert_eq!(["", "A", "A0", "Orders1", "A1:", "1A"].map(Area::parse), [const { None }; 6]);
}
