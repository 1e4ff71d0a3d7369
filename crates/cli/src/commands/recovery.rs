//! Finishes the runs that have lost their supervisor. Every command begins with this.

use std::path::Path;

use control::{Home, Live};
use range::Death;

use crate::print::{self, safe};

/// One that another command is finishing is left to it.
pub fn finish_all(home: &Home) {
    for run in Live::dead(home) {
        finish(&run, home, Death::Unexplained, false);
    }
}

/// Returns when the run with this bundle is finished, or still live.
pub fn wait_for(home: &Home, bundle: &Path) {
    for run in Live::dead(home).iter().filter(|run| run.description.bundle == bundle) {
        finish(run, home, Death::Unexplained, true);
    }
}

pub fn finish(run: &Live, home: &Home, death: Death, waits: bool) {
    match range::recover(run, home, death, waits) {
        Ok(told) => told.iter().for_each(|text| print::say(&format!("proofrange: {}", safe(text)))),
        Err(error) => print::warn(&format!(
            "cannot finish what a killed run left in {}, so the next command will try again: {error}",
            run.folder().display()
        )),
    }
}
