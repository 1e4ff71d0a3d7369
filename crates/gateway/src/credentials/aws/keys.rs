//! The real keys.

use serde::{Deserialize, Serialize};

/// They have no `Debug` or `Display`, so they cannot be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct AwsKeys {
    pub id: String,
    pub secret: String,
    /// Keys that expire come with one.
    pub session_token: Option<String>,
}

impl AwsKeys {
    pub(crate) fn secrets(&self) -> impl Iterator<Item = String> {
        [self.secret.clone()].into_iter().chain(self.session_token.clone())
    }
}
