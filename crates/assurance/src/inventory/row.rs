//! One line of an inventory.

use serde::Serialize;

/// The four kinds of boundary, in the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Boundary {
    Host,
    Network,
    Authority,
    Reality,
}

/// One thing that the agent can do, and what holds it.
#[derive(Debug, Serialize)]
pub struct Row {
    pub boundary: Boundary,
    /// `read`, `write`, `call`, `create` or `reveal`.
    pub can: &'static str,
    pub what: String,
    /// What holds it.
    pub control: String,
    /// Why it deserves a second look.
    pub flag: Option<String>,
}

impl Row {
    pub(super) fn new(
        boundary: Boundary,
        can: &'static str,
        what: impl Into<String>,
        control: impl Into<String>,
    ) -> Self {
        Self { boundary, can, what: what.into(), control: control.into(), flag: None }
    }

    /// Flags the row if `holds`. A row that has a flag already keeps it.
    pub(super) fn flag_if(self, holds: bool, why: &str) -> Self {
        Self { flag: self.flag.or(holds.then(|| why.to_owned())), ..self }
    }
}
