//! Shares the work on a tree's files among the machine's cores, while one thread walks it.

use std::io;
use std::num::NonZero;
use std::sync::mpsc::{TrySendError, sync_channel};
use std::sync::{Mutex, OnceLock, PoisonError};

/// A smaller tree starts no thread.
const BATCH: usize = 256;
const MAX_THREADS: usize = 8;

/// Calls `work` on each job that `find` hands over, and gives the results in that order.
pub(super) fn map_in_order<Job: Send, Done: Send>(
    find: impl FnOnce(&mut dyn FnMut(Job) -> io::Result<()>) -> io::Result<()>,
    work: impl Fn(Job) -> io::Result<Done> + Sync,
) -> io::Result<Vec<Done>> {
    let (done, failure) = (Mutex::new(Vec::new()), OnceLock::new());
    let carry_out = |(place, jobs): (usize, Vec<Job>)| {
        let jobs = jobs.into_iter().take_while(|_| failure.get().is_none());
        match jobs.map(&work).collect::<io::Result<Vec<Done>>>() {
            Ok(results) => done.lock().unwrap_or_else(PoisonError::into_inner).push((place, results)),
            Err(error) => _ = failure.set(error),
        }
    };
    let (queue, queued) = sync_channel(MAX_THREADS);
    let queued = Mutex::new(queued);
    let next = || queued.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
    let serve = || std::iter::from_fn(next).for_each(carry_out);
    let found = std::thread::scope(|scope| {
        let (mut batch, mut place) = (Vec::new(), 0);
        let found = find(&mut |job| {
            batch.push(job);
            if batch.len() == BATCH {
                if place == 0 {
                    for _ in 1..std::thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS)
                    {
                        _ = std::thread::Builder::new().spawn_scoped(scope, serve);
                    }
                }
                // The walker does what the others have no room for.
                if let Err(TrySendError::Full(own)) = queue.try_send((place, std::mem::take(&mut batch))) {
                    carry_out(own);
                }
                place += 1;
            }
            failure.get().map_or(Ok(()), |_| Err(io::ErrorKind::Interrupted.into()))
        });
        drop(queue);
        carry_out((place, batch));
        serve();
        found
    });
    failure.into_inner().map_or(found, Err)?;
    let mut done = done.into_inner().unwrap_or_else(PoisonError::into_inner);
    done.sort_unstable_by_key(|(place, _)| *place);
    Ok(done.into_iter().flat_map(|(_, results)| results).collect())
}
