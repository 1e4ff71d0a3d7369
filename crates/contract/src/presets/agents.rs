//! The agent CLIs that have a preset.

use std::collections::BTreeMap;

use crate::syntax::{Parsed, Problem};
use crate::types::Preset;

/// Each is also the name of the CLI's program.
pub(crate) const NAMES: [&str; 3] = ["claude", "codex", "gemini"];

/// The preset with one of the [`NAMES`].
pub(crate) fn preset(name: &str) -> Parsed<Preset> {
    let mut all: BTreeMap<String, Preset> = serde_json::from_str(include_str!("agents.json"))
        .map_err(|error| Problem::new(format!("the built-in presets do not load: {error}")))?;
    all.remove(name).ok_or_else(|| Problem::new(format!("there is no preset `{name}`")))
}
