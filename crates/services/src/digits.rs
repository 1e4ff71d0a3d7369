//! Keeps every digit of a record's numbers. One that 64 bits would change is held as a marked text.

use contract::Verbatim;
use serde::de::DeserializeOwned;
use serde_json::Value;

const MARK: &str = "\0#";
/// The start of such a text, as JSON writes it.
const WRITTEN: &str = "\"\\u0000#";

pub(crate) fn read<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    match Verbatim::read(json) {
        Some(read) => serde_json::from_value(read.with_numbers_as(|digits| format!("{MARK}{digits}").into())),
        None => serde_json::from_slice(json),
    }
}

/// Makes numbers of the marked texts in `json` again.
pub(crate) fn written(json: &str) -> String {
    let mut pieces = json.split(WRITTEN);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |all, piece| match piece.split_once('"') {
        Some((digits, rest)) if !all.ends_with('\\') && digits.parse::<serde_json::Number>().is_ok() => {
            all + digits + rest
        }
        _ => all + WRITTEN + piece,
    })
}

/// A value as it would be written in a URL.
pub(crate) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.trim_start_matches(MARK).to_owned())
}
