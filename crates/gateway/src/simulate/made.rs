//! What services have made in reply to proposals. The real system has never heard of it, so a later
//! read of it goes to the service.

use std::collections::HashMap;
use std::sync::Mutex;

use contract::{Hostname, Url, UrlHost};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::sync::lock;

/// Where APIs put the id of what they have made.
const POINTERS: &[&str] =
    &["/id", "/uuid", "/sid", "/key", "/number", "/name", "/ts", "/data/id", "/result/id"];
/// A shorter id could be any real thing's, so it counts only under the path that made it.
const DISTINCT: usize = 8;
const MAX_REMEMBERED: usize = 1 << 16;

/// The service that made each, by its host and its id. A short id has its path before it.
#[derive(Default)]
pub(crate) struct Made(Mutex<HashMap<(UrlHost, String), Hostname>>);

/// The path's segments, and the query's values.
fn words(url: &Url) -> Vec<String> {
    let segments = url
        .path()
        .split(['/', ':'])
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy().into_owned());
    segments
        .chain(form_urlencoded::parse(url.query().as_bytes()).map(|(_, value)| value.into_owned()))
        .collect()
}

impl Made {
    /// `location` and `reply` are from the service's answer to a proposal for `url`.
    pub fn note(&self, url: &Url, service: &Hostname, location: Option<&str>, reply: &[u8]) {
        let reply: Value = serde_json::from_slice(reply).unwrap_or_default();
        let id = |pointer: &&str| match reply.pointer(pointer)? {
            Value::Number(number) => Some(number.to_string()),
            // `name` is an id only where it is a path, as in Google's APIs.
            Value::String(text) if *pointer != "/name" || text.contains('/') => Some(text.clone()),
            _ => None,
        };
        let ids = POINTERS.iter().filter_map(id).chain(location.map(str::to_owned));
        let ids = ids.filter_map(|id| id.trim_end_matches('/').rsplit('/').next().map(str::to_owned));
        let (named, mut made) = (words(url), lock(&self.0));
        // What the proposal itself named was there before.
        for id in ids.filter(|id| (1..256).contains(&id.len()) && !named.contains(id)) {
            let key =
                if id.len() >= DISTINCT { id } else { format!("{}/{id}", url.path().trim_end_matches('/')) };
            if made.len() < MAX_REMEMBERED {
                made.insert((url.host.clone(), key), service.clone());
            }
        }
    }

    pub fn maker_of(&self, url: &Url) -> Option<Hostname> {
        let (made, path) = (lock(&self.0), url.path());
        let starts = path.match_indices('/').take(64).filter_map(|(at, _)| path.get(..at)).chain([path]);
        let mut keys = starts.map(str::to_owned).chain(words(url));
        keys.find_map(|key| made.get(&(url.host.clone(), key))).cloned()
    }
}
