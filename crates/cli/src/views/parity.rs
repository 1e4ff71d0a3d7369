//! Where a twin differs from production.

use assurance::twin::parity::{Parity, Row};
use evidence::Status;
use serde_json::json;

use crate::print::{self, Style, safe};

/// Prints the comparison, and gives [`Status::No`] if anything differs.
pub fn show(rows: &[Row], json: bool) -> Status {
    let status = Status::of(rows.iter().all(|row| row.parity != Parity::Differs));
    if json {
        print::out_value(&json!({ "parity": rows }));
        return status;
    }
    let width = rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0).min(40);
    for row in rows {
        let word = match row.parity {
            Parity::Same => Style::Good.on_stdout("same    "),
            Parity::Replaced => Style::Quiet.on_stdout("replaced"),
            Parity::Differs => Style::Caution.on_stdout("differs "),
        };
        print::out(
            format!("{word}  {:10}  {:width$}  {}", row.part, safe(&row.name), safe(&row.detail)).trim_end(),
        );
    }
    status
}
