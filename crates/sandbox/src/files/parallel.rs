//! Shares the work on a tree among the machine's cores.

use std::io;
use std::num::NonZero;
use std::sync::{Mutex, OnceLock, PoisonError};

const MAX_THREADS: usize = 8;

/// Calls `work` on each job, and gives the results in no fixed order. A thread takes `at_once` jobs at a time, so
/// for no more than that, none is started. The first error ends the work.
pub(super) fn map<Job: Send, Done: Send>(
    jobs: Vec<Job>,
    at_once: usize,
    work: impl Fn(Job) -> io::Result<Done> + Sync,
) -> io::Result<Vec<Done>> {
    if jobs.len() <= at_once {
        return jobs.into_iter().map(work).collect();
    }
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let (done, failure) = (Mutex::new(Vec::with_capacity(jobs.len())), OnceLock::new());
    let jobs = Mutex::new(jobs.into_iter());
    let next = || {
        let batch =
            Vec::from_iter(jobs.lock().unwrap_or_else(PoisonError::into_inner).by_ref().take(at_once));
        (!batch.is_empty() && failure.get().is_none()).then_some(batch)
    };
    let serve = || {
        while let Some(batch) = next() {
            match batch.into_iter().map(&work).collect::<io::Result<Vec<Done>>>() {
                Ok(results) => done.lock().unwrap_or_else(PoisonError::into_inner).extend(results),
                Err(error) => _ = failure.set(error),
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            _ = std::thread::Builder::new().spawn_scoped(scope, serve);
        }
        serve();
    });
    failure.into_inner().map_or_else(|| Ok(done.into_inner().unwrap_or_else(PoisonError::into_inner)), Err)
}
