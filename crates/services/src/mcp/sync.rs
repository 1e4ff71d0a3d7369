//! Locking.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks even after another thread has panicked, so that one bad message does not end every session.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
