//! Finishes the runs that have lost their supervisor. Every command begins with this.

use std::path::Path;

use control::{Home, Live};
use range::Death;

use crate::print::{self, safe};

/// Finishes every dead run, but for those that another command is finishing already.
pub fn finish_all(home: &Home) {
    for run in Live::dead(home) {
        finish(&run, home, Death::Unexplained, false);
    }
}

/// Returns when the run with this bundle is either finished or still live.
pub fn wait_for(home: &Home, bundle: &Path) {
    for run in Live::dead(home).iter().filter(|run| run.description.bundle == bundle) {
        finish(run, home, Death::Unexplained, true);
    }
}

/// Cleans up after one dead run and seals it. With `waits`, it waits for another command that is doing so.
pub fn finish(run: &Live, home: &Home, death: Death, waits: bool) {
    tracing::debug!(run = %run.description.run_id, "finishing a run that has lost its supervisor");
    match range::recover(run, home, death, waits) {
        Ok(messages) => {
            for text in messages {
                print::say(&format!("proofrange: {}", safe(&text)));
            }
        }
        Err(error) => print::warn(&format!(
            "cannot finish what a killed run left in {}, so the next command will try again: {error}",
            run.folder().display()
        )),
    }
}
