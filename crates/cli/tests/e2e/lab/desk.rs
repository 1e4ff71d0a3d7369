//! The person who answers for approvals.

use serde_json::Value;

use super::{Lab, until};

impl Lab {
    pub fn approvals(&self) -> Vec<Value> {
        self.proofrange(&["approvals", "--json"]).exits(0).json().as_array().unwrap().clone()
    }

    /// Waits for the oldest approval request, and until it is as `wanted`.
    #[track_caller]
    pub fn approval_when(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut found = None;
        until("an approval request is pending", || {
            found = self.approvals().into_iter().next().filter(&wanted);
            found.is_some()
        });
        found.unwrap()
    }

    #[track_caller]
    pub fn approval(&self) -> Value {
        self.approval_when(|_| true)
    }

    /// `verb` is `approve` or `reject`.
    #[track_caller]
    pub fn answer(&self, verb: &str, approval: &Value) {
        self.proofrange(&[verb, approval["id"].as_str().unwrap(), "--as", "dana"]).exits(0);
    }

    #[track_caller]
    pub fn receipt(&self, runs: &[&str]) -> Value {
        self.proofrange(&[&["receipt", "--json"], runs].concat()).json()
    }
}
