//! Locking.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks the mutex. No invariant in this crate spans a panic, so a poisoned lock is still good.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
