//! Remembers the writes that did not succeed, so that a client's retry of one is known for what it is.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use hyper::HeaderMap;
use hyper::header::HeaderValue;
use policy::Retry;

use crate::lock;

/// Servers forget a key after a day or more. No client goes on trying for this long.
const REMEMBERED_FOR: Duration = Duration::from_secs(3600);
const MAX_REMEMBERED: usize = 1 << 16;

/// The header by which a server tells a retry, and its value.
pub(crate) type Key = (String, HeaderValue);

/// What a write has in common with an earlier one that did not succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Likeness {
    /// The `seq` of the earlier one.
    pub of: u64,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Its server honours the key that both carry.
    SameKey,
    /// The earlier one was charged and never sent, so this one takes its place.
    InPlaceOfUnsent,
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
    pub digest: String,
    pub key: Option<Key>,
    pub likeness: Option<Likeness>,
}

struct Earlier {
    seq: u64,
    key: Option<Key>,
    is_unspent: bool,
    ended: Instant,
}

#[derive(Default)]
pub(crate) struct Retries {
    under_way: Mutex<HashMap<u64, Attempt>>,
    /// By digest.
    failed: Mutex<HashMap<String, Earlier>>,
}

impl Likeness {
    pub fn retry(self) -> Retry {
        if self.kind == Kind::Identical { Retry::CountsAgain } else { Retry::CountsOnce }
    }
}

impl Retries {
    /// Only one retry gets the place of a write that was never sent.
    pub fn likeness(&self, digest: &str, headers: &HeaderMap) -> Option<Likeness> {
        let mut failed = lock(&self.failed);
        let earlier = failed.get_mut(digest).filter(|earlier| earlier.ended.elapsed() < REMEMBERED_FOR)?;
        let kind = match &earlier.key {
            Some((name, _)) if key_in(name, headers) == earlier.key => Kind::SameKey,
            _ if std::mem::take(&mut earlier.is_unspent) => Kind::InPlaceOfUnsent,
            _ => Kind::Identical,
        };
        Some(Likeness { of: earlier.seq, kind })
    }

    pub fn begin(&self, seq: u64, attempt: Attempt) {
        lock(&self.under_way).insert(seq, attempt);
    }

    /// The first word on an attempt counts.
    pub fn end(&self, seq: u64, ending: Ending) {
        let Some(Attempt { digest, key, likeness }) = lock(&self.under_way).remove(&seq) else { return };
        let mut failed = lock(&self.failed);
        let is_unspent = ending == Ending::NeverSent;
        if ending == Ending::Succeeded {
            failed.remove(&digest);
        } else if likeness.is_none_or(|likeness| likeness.kind != Kind::SameKey)
            && failed.len() < MAX_REMEMBERED
        {
            // A server knows no key that it never got.
            failed.insert(
                digest,
                Earlier { seq, key: key.filter(|_| !is_unspent), is_unspent, ended: Instant::now() },
            );
        }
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
    use super::*;

    /// Plays one write after another, each with its key and its ending, and gives what each was taken for.
    fn play(honours_keys: bool, writes: &[(&'static str, Ending)]) -> Vec<Option<Kind>> {
        let (retries, mut kinds) = (Retries::default(), Vec::new());
        for ((key, ending), seq) in writes.iter().zip(0..) {
            let headers = HeaderMap::from_iter([("key".parse().unwrap(), HeaderValue::from_static(key))]);
            let likeness = retries.likeness("same", &headers);
            let key = key_in("key", &headers).filter(|_| honours_keys);
            retries.begin(seq, Attempt { digest: "same".to_owned(), key, likeness });
            retries.end(seq, *ending);
            kinds.push(likeness.map(|likeness| likeness.kind));
        }
        kinds
    }

    #[test]
    fn a_retry_counts_once_only_if_the_server_cannot_act_twice() {
        use Ending::*;
        use Kind::*;
        let thrice = [("a", Otherwise), ("a", Otherwise), ("a", Succeeded), ("a", Succeeded)];
        assert_eq!(play(true, &thrice), [None, Some(SameKey), Some(SameKey), None]);
        assert_eq!(play(false, &thrice), [None, Some(Identical), Some(Identical), None]);
        assert_eq!(play(true, &[("a", Otherwise), ("b", Succeeded)]), [None, Some(Identical)]);
        assert_eq!(play(true, &[("", Otherwise), ("", Succeeded)]), [None, Some(Identical)]);
        let unsent_first = [("a", NeverSent), ("b", Otherwise), ("a", Succeeded)];
        assert_eq!(play(true, &unsent_first), [None, Some(InPlaceOfUnsent), Some(Identical)]);
        let unsent_between = [("a", Otherwise), ("a", NeverSent), ("b", Succeeded)];
        assert_eq!(play(true, &unsent_between), [None, Some(SameKey), Some(Identical)]);
    }
}
