//! Remembers writes, so that a client's retry of one is known for what it is.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hyper::HeaderMap;
use hyper::header::HeaderValue;
use policy::Retry;

use super::sameness::Digests;
use crate::sync::lock;

/// Servers forget a key after a day or more. No client goes on trying for this long.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);
const MAX_REMEMBERED: usize = 1 << 16;

/// The header by which a server tells a retry, and its value.
pub(crate) type Key = (String, HeaderValue);
/// Tells whether a request's client has stopped waiting for the answer.
pub(crate) type HasLeft = Box<dyn Fn() -> bool + Send + Sync>;

/// What a write has in common with an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Likeness {
    /// The `seq` of the earlier one.
    pub of: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Its server honours the key that both carry, whatever became of the earlier one.
    SameKey,
    /// The earlier one was charged and never sent, so this one takes its place.
    InPlaceOfUnsent,
    /// The earlier one's client did not see it succeed.
    Identical,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Succeeded,
    NeverSent,
    /// It failed, or nobody knows.
    Otherwise,
}

/// A write that is under way.
pub(crate) struct Attempt {
    pub digests: Digests,
    pub key: Option<Key>,
    pub has_left: HasLeft,
}

struct Earlier {
    seq: u64,
    is_unspent: bool,
    at: Instant,
}

#[derive(Default)]
pub(crate) struct Retries(Mutex<State>);

#[derive(Default)]
struct State {
    under_way: HashMap<u64, Attempt>,
    /// Those that their clients did not see succeed, by the digest of what they ask.
    failed: HashMap<String, Earlier>,
    /// The header that holds the key, by the digest of the whole request.
    key_names: HashMap<String, String>,
    /// The first to carry each key, by the digest of the whole request and that key.
    keyed: HashMap<(String, Key), Earlier>,
}

impl Likeness {
    pub fn retry(self) -> Retry {
        if self.kind == Kind::Identical { Retry::CountsAgain } else { Retry::CountsOnce }
    }
}

impl Earlier {
    fn new(seq: u64, is_unspent: bool) -> Self {
        Self { seq, is_unspent, at: Instant::now() }
    }

    fn is_recent(&self) -> bool {
        self.at.elapsed() < REMEMBERED_FOR
    }
}

impl Retries {
    /// Only one retry gets the place of a write that was never sent.
    pub fn likeness(&self, digests: &Digests, headers: &HeaderMap) -> Option<Likeness> {
        let state = &mut *lock(&self.0);
        let key = state.key_names.get(&digests.whole).and_then(|name| key_in(name, headers));
        if let Some(first) = key.and_then(|key| state.keyed.get(&(digests.whole.clone(), key)))
            && first.is_recent()
        {
            return Some(Likeness { of: first.seq, kind: Kind::SameKey });
        }
        if let Some(earlier) = state.failed.get_mut(&digests.asked).filter(|earlier| earlier.is_recent()) {
            let kind =
                if std::mem::take(&mut earlier.is_unspent) { Kind::InPlaceOfUnsent } else { Kind::Identical };
            return Some(Likeness { of: earlier.seq, kind });
        }
        let mut same = state.under_way.iter().filter(|(_, attempt)| attempt.digests.asked == digests.asked);
        same.find(|(_, attempt)| (attempt.has_left)())
            .map(|(seq, _)| Likeness { of: *seq, kind: Kind::Identical })
    }

    pub fn begin(&self, seq: u64, attempt: Attempt) {
        let state = &mut *lock(&self.0);
        if let Some(key) = attempt.key.clone().filter(|_| state.keyed.len() < MAX_REMEMBERED) {
            state.key_names.insert(attempt.digests.whole.clone(), key.0.clone());
            state.keyed.entry((attempt.digests.whole.clone(), key)).or_insert(Earlier::new(seq, false));
        }
        state.under_way.insert(seq, attempt);
    }

    /// The first word on an attempt counts.
    pub fn end(&self, seq: u64, ending: Ending) {
        let state = &mut *lock(&self.0);
        let Some(Attempt { digests, key, has_left }) = state.under_way.remove(&seq) else { return };
        if ending == Ending::Succeeded && !has_left() {
            state.failed.remove(&digests.asked);
        } else if state.failed.len() < MAX_REMEMBERED {
            // What a write with a key has spent stays with that key.
            state
                .failed
                .insert(digests.asked, Earlier::new(seq, ending == Ending::NeverSent && key.is_none()));
        }
    }

    pub fn are_under_way(&self) -> bool {
        !lock(&self.0).under_way.is_empty()
    }
}

/// With the header twice, servers differ on which counts.
pub(crate) fn key_in(name: &str, headers: &HeaderMap) -> Option<Key> {
    match headers.get_all(name).iter().collect::<Vec<_>>().as_slice() {
        [value] if !value.is_empty() => Some((name.to_owned(), (*value).clone())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Ending::*;
    use super::Kind::*;
    use super::*;

    /// Plays one write after another, each with its key and any ending, and gives what each was taken for.
    fn play(clients_leave: bool, writes: &[(&'static str, Option<Ending>)]) -> Vec<Option<Kind>> {
        let (retries, mut kinds) = (Retries::default(), Vec::new());
        for ((key, ending), seq) in writes.iter().zip(0..) {
            let headers = HeaderMap::from_iter([("key".parse().unwrap(), HeaderValue::from_static(key))]);
            let digests = Digests { asked: "asked".to_owned(), whole: "whole".to_owned() };
            kinds.push(retries.likeness(&digests, &headers).map(|likeness| likeness.kind));
            let (key, has_left) = (key_in("key", &headers), Box::new(move || clients_leave));
            retries.begin(seq, Attempt { digests, key, has_left });
            if let Some(ending) = ending {
                retries.end(seq, *ending);
            }
        }
        kinds
    }

    #[test]
    fn a_key_counts_once_whatever_became_of_its_first_use() {
        for first in [None, Some(Succeeded), Some(NeverSent), Some(Otherwise)] {
            assert_eq!(play(false, &[("a", first), ("a", None)]), [None, Some(SameKey)]);
            let other = first.filter(|ending| *ending != Succeeded).map(|_| Identical);
            assert_eq!(play(false, &[("a", first), ("b", None)]), [None, other]);
        }
    }

    #[test]
    fn with_no_key_only_one_retry_of_an_unsent_write_is_free() {
        let unsent = [("", Some(NeverSent)), ("", None), ("", Some(Succeeded)), ("", None)];
        assert_eq!(play(false, &unsent), [None, Some(InPlaceOfUnsent), Some(Identical), None]);
    }

    #[test]
    fn a_write_that_its_client_gave_up_on_can_be_tried_again() {
        for first in [None, Some(Succeeded)] {
            assert_eq!(play(true, &[("", first), ("", None)]), [None, Some(Identical)]);
            assert_eq!(play(false, &[("", first), ("", None)]), [None, None]);
        }
    }
}
