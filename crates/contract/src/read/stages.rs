//! `stages`, by which one file serves all four.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::values;
use crate::syntax::{Fields, Parsed};
use crate::types::Stage;

/// The stage that is being read.
pub(super) struct Staging {
    pub stage: Stage,
    /// Every stage that some entry has named.
    pub named: RefCell<BTreeSet<Stage>>,
}

impl Staging {
    /// Whether this entry is part of the stage that is being read.
    pub fn admits(&self, entry: &Fields<'_>) -> Parsed<bool> {
        let Some(node) = entry.get("stages") else { return Ok(true) };
        let stages: Vec<Stage> =
            values::not_empty(node, "stages")?.iter().map(Stage::read).collect::<Parsed<_>>()?;
        self.named.borrow_mut().extend(&stages);
        Ok(stages.contains(&self.stage))
    }
}
