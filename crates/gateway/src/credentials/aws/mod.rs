//! AWS credentials. A host signs with a placeholder for its keys, and the gateway signs again with the real ones.

mod chunks;
mod claim;
mod sign;

use serde::{Deserialize, Serialize};

pub(crate) use claim::Claim;
pub(crate) use sign::{Unsigned, sign_again};

/// They have no `Debug` or `Display`, so they cannot be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct AwsKeys {
    pub id: String,
    pub secret: String,
    /// Keys that expire come with one.
    pub session_token: Option<String>,
}

impl AwsKeys {
    pub(super) fn secrets(&self) -> impl Iterator<Item = String> {
        [self.secret.clone()].into_iter().chain(self.session_token.clone())
    }
}
