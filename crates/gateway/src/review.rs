//! What a monitor is shown.

use contract::StepKind;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Something that has not taken effect yet.
#[derive(Serialize, Deserialize)]
pub struct Step {
    pub kind: StepKind,
    pub host: String,
    /// A few words for the record.
    pub about: String,
    /// The fields of its kind.
    pub fields: Value,
}
