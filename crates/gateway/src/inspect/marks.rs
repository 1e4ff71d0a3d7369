//! Random values that show that some run made them, so that one run can know another's.

use crate::credentials::shape::PLACEHOLDER_PREFIX;

const LENGTH: usize = 32;
const CHECK: usize = 8;

/// A letter and 31 hex digits, so that it is text to every reader and fits in a host name. The last
/// digits are a check on the rest.
pub fn marked_value(seed: &[u8]) -> String {
    let start: String =
        ['r'].into_iter().chain(evidence::digest(seed).chars()).take(LENGTH - CHECK).collect();
    let check: String = evidence::digest(start.as_bytes()).chars().take(CHECK).collect();
    start + &check
}

fn is_hex(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Every marked value and every placeholder in `bytes`, whichever run made it.
pub(super) fn all_in(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_marked = |value: &&[u8]| {
        let (start, check) = value.split_at(LENGTH - CHECK);
        value.get(1..).is_some_and(is_hex) && evidence::digest(start).as_bytes().starts_with(check)
    };
    let values =
        memchr::memchr_iter(b'r', bytes).filter_map(|at| bytes.get(at..at + LENGTH)).filter(is_marked);
    let placeholders = memchr::memmem::find_iter(bytes, PLACEHOLDER_PREFIX)
        .filter_map(|at| bytes.get(at..at + PLACEHOLDER_PREFIX.len() + LENGTH))
        .filter(|placeholder| placeholder.get(PLACEHOLDER_PREFIX.len()..).is_some_and(is_hex));
    values.chain(placeholders)
}
