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
