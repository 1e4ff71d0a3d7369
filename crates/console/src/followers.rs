//! Keeps up with the events of each live run.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use control::{Follower, Live};
use evidence::Bundle;

/// Each live run's account is worked out once, however often the page asks.
#[derive(Default)]
pub(crate) struct Followers(Mutex<HashMap<String, Arc<Mutex<Follower>>>>);

impl Followers {
    pub fn keep_only(&self, live: &[Live]) {
        lock(&self.0).retain(|id, _| live.iter().any(|run| run.description.run_id == *id));
    }

    /// Each run has a lock of its own, so that a long log holds up no other.
    pub fn ask<T>(
        &self,
        run: &str,
        bundle: &Bundle,
        ask: impl FnOnce(&mut Follower) -> T,
    ) -> Result<T, String> {
        let new = Follower::of(bundle).map_err(|error| error.to_string())?;
        let follower = lock(&self.0).entry(run.to_owned()).or_insert(Arc::new(new.into())).clone();
        Ok(ask(&mut lock(&follower)))
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
