//! A receipt as text.

use report::text::escaped_json;
use serde_json::Value;

use super::yaml;
use crate::failure::Failure;

/// Writes a receipt's document as JSON or as YAML.
pub fn to_text(document: &Value, as_json: bool) -> Result<String, Failure> {
    match as_json {
        true => Ok(escaped_json(&format!("{document:#}\n"))),
        false => yaml::to_text(document).map_err(|error| Failure::new(format!("cannot write YAML: {error}"))),
    }
}

/// Reads what [`to_text`] wrote, and says whether it was JSON. `None` if the text is no receipt.
pub fn from_text(text: &str) -> Option<(Value, bool)> {
    let text = text.trim_start_matches('\u{feff}');
    let as_json = serde_json::from_str::<Value>(text).ok().map(|read| (read, true));
    let read = as_json.or_else(|| Some((serde_saphyr::from_str(text).ok()?, false)));
    read.filter(|(read, _)| read.get("receipt").is_some())
}
