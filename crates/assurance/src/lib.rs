//! What a contract exposes and what holds it before a run, and what sealed runs justify after it.

pub mod challenge;
pub mod check;
mod decoys;
pub mod gate;
pub mod inventory;
pub mod prober;
pub mod receipt;
mod report;
pub mod reviews;
mod statements;
pub mod subject;
pub mod twin;

pub use report::{Report, ReportKind, Verdict};
pub use statements::Statements;

/// Lower-case letters and digits that nobody can guess.
fn token() -> std::io::Result<String> {
    let mut bytes = [0; 10];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
