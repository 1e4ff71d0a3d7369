//! The contract's JSON Schema, which is the one list of its keys.
//!
//! To add a key, add it to `schema/range.schema.json`, and run this crate's tests with `UPDATE_KEYS=1`.

pub(crate) mod json;
#[rustfmt::skip]
pub(crate) mod keys;

/// The keys of a section, less those that one of its forms does not take.
pub(crate) fn without(keys: &[&'static str], others: &[&str]) -> Vec<&'static str> {
    keys.iter().copied().filter(|key| !others.contains(key)).collect()
}
