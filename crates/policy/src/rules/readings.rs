//! The ways in which a server might read a path.
//!
//! Rewriting a path would break signed URLs and names such as `@scope%2fpackage`. So a path is
//! forwarded byte for byte, and only if the rules allow every reading of it.

use percent_encoding::percent_decode;

use crate::action::Request;

/// A path's segments, percent-decoded.
pub(crate) type Reading = Vec<Vec<u8>>;

/// A path with more readings than this is denied.
pub(crate) const MAX_READINGS: usize = 32;

/// What some server or framework does to a path before it routes it.
const HABITS: [fn(&Reading) -> Reading; 5] =
    [decode_again, split_on_slashes, merge_slashes, drop_parameters, drop_query];

/// Every reading of the request's own path, and of each path that a header asks for in its place.
pub(super) fn all_readings(request: &Request) -> Option<Vec<Reading>> {
    let others = request.path_overrides.iter().filter_map(|target| target.split('?').next());
    let each: Option<Vec<_>> = [request.url.path()].into_iter().chain(others).map(readings).collect();
    Some(each?.concat())
}

/// Every reading of a path, with the plain one first. This is `None` if one of them climbs with dots, or
/// if there is no end to them, since such a path can lead anywhere.
pub(crate) fn readings(path: &str) -> Option<Vec<Reading>> {
    // A URL parser takes what follows a leading `//` for a host, and the rest for the path.
    if path.starts_with("//") || path.starts_with("/\\") {
        return None;
    }
    let plain = path.strip_prefix('/')?.split('/').map(|segment| decode(segment.as_bytes())).collect();
    let mut found = vec![without_trailing_slash(plain)];
    let mut next = 0;
    while let Some(reading) = found.get(next).cloned() {
        if found.len() > MAX_READINGS || reading.iter().any(|segment| is_unsafe(segment)) {
            return None;
        }
        for habit in HABITS {
            let other = without_trailing_slash(habit(&reading));
            if !found.contains(&other) {
                found.push(other);
            }
        }
        next += 1;
    }
    Some(found)
}

fn is_unsafe(segment: &[u8]) -> bool {
    matches!(segment.trim_ascii(), b"." | b"..") || segment.iter().any(u8::is_ascii_control)
}

fn without_trailing_slash(mut reading: Reading) -> Reading {
    reading.pop_if(|last| last.is_empty());
    reading
}

fn decode(segment: &[u8]) -> Vec<u8> {
    percent_decode(segment).collect()
}

fn decode_again(reading: &Reading) -> Reading {
    reading.iter().map(|segment| decode(segment)).collect()
}

fn split_on_slashes(reading: &Reading) -> Reading {
    reading.iter().flat_map(|segment| segment.split(|b| b"/\\".contains(b))).map(<[u8]>::to_vec).collect()
}

fn merge_slashes(reading: &Reading) -> Reading {
    reading.iter().filter(|segment| !segment.is_empty()).cloned().collect()
}

fn drop_parameters(reading: &Reading) -> Reading {
    reading.iter().map(|segment| segment.iter().copied().take_while(|b| *b != b';').collect()).collect()
}

fn drop_query(reading: &Reading) -> Reading {
    let mut kept = Reading::new();
    for segment in reading {
        let head: Vec<u8> = segment.iter().copied().take_while(|b| !b"?#".contains(b)).collect();
        let ends_here = head.len() < segment.len();
        kept.push(head);
        if ends_here {
            break;
        }
    }
    kept
}
