//! What the monitors have against an action.

/// It can only narrow what the rules allow.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Objection {
    /// A person is to be asked, for this reason.
    Ask(String),
    /// The run has been stopped.
    Stop,
}
