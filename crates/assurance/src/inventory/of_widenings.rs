//! What people have added to a run since its start.

use std::io;

use evidence::{Bundle, Event};

use super::{Boundary, Row};

/// A row for each destination and each port that was added in mid-run.
pub fn of_widenings(bundle: &Bundle) -> io::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for event in bundle.events()? {
        let Event::RunWidened { flag, by } = event? else { continue };
        let (can, what) = match flag.split_once('=') {
            Some(("--allow", to)) => ("read", to.to_owned()),
            Some(("--allow-write", to)) => ("call", to.to_owned()),
            Some(("--publish", ports)) => ("reveal", format!("a port, published as {ports}")),
            _ => ("call", flag),
        };
        let row = Row::new(Boundary::Network, can, what, format!("added in mid-run by {by}"));
        rows.push(row.flag_if(true, "the run no longer counts for its contract's gate"));
    }
    Ok(rows)
}
