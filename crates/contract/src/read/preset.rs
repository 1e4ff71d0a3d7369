//! `agent.preset`: a built-in one's name, or a file.

use std::path::Path;

use super::paths::in_file;
use crate::presets::agents;
use crate::syntax::{Node, Parsed, yaml};
use crate::types::Preset;

/// With no `node`, the preset is that of `program`, if there is one.
pub(super) fn preset(node: Option<&Node>, program: Option<&str>, folder: &Path) -> Parsed<Option<Preset>> {
    let text = match node {
        Some(node) if node.text()?.contains(['.', '/']) => return Ok(Some(in_file(node, folder, read)?.1)),
        Some(node) => {
            let built_in = agents::ALL.into_iter().map(|(name, text)| (name, Some(text)));
            node.choice("preset", &Vec::from_iter(built_in.chain([("none", None)])))?
        }
        None => {
            let is_it = |name: &str| program.is_some_and(|program| Path::new(program).ends_with(name));
            agents::ALL.into_iter().find(|(name, _)| is_it(name)).map(|(_, text)| text)
        }
    };
    text.map(|text| read(&yaml::parse(text)?)).transpose()
}

fn read(root: &Node) -> Parsed<Preset> {
    let preset: Preset =
        serde_json::from_value(root.json()?).map_err(|error| root.problem(error.to_string()))?;
    let stray = preset
        .paths_in_home()
        .find(|path| !path.components().all(|part| matches!(part, std::path::Component::Normal(_))));
    match stray.map(|path| format!("`{}` is not a plain path within the home folder", path.display())) {
        Some(problem) => Err(root.problem(problem)),
        None => Ok(preset),
    }
}
