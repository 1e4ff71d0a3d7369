//! An answer in some dialect.

use hyper::StatusCode;
use serde_json::Value;

/// A response's body and its own headers.
pub(crate) struct Spoken {
    pub status: StatusCode,
    pub kind: &'static str,
    pub body: String,
    pub headers: Vec<(&'static str, &'static str)>,
}

impl Spoken {
    pub(super) fn json(status: StatusCode, body: &Value) -> Self {
        Self { status, kind: "application/json", body: format!("{body}\n"), headers: Vec::new() }
    }
}
