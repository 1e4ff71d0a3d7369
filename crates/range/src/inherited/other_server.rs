//! Finds where the user has told their agent CLI to call another server than the model's maker.

use std::path::{Path, PathBuf};

use contract::{Contract, Preset};
use serde_json::Value;

use super::agent_settings::parse;

/// The variable or the file that names a server which the contract would pass by.
pub(crate) fn place_with_another_server(contract: &Contract) -> Option<String> {
    let preset = contract.preset.as_ref().filter(|_| contract.calls_the_maker())?;
    if let Some(name) = preset.cloud_switched_on(|name| std::env::var(name).ok()) {
        return Some(format!("${name}"));
    }
    let in_settings = |file: &PathBuf| {
        let settings = text_of(file).and_then(|text| parse(file, &text).ok());
        settings.is_some_and(|settings| names_one(contract, preset, &settings.into()))
    };
    let in_variables = |file: &PathBuf| text_of(file).is_some_and(|text| contract.passes_by_one_in(&text));
    let mut settings = preset.files_with_settings(&contract.agent.command.argv()).into_iter();
    let project = contract.agent.workspace.iter().flat_map(|project| project.ancestors());
    let home = std::env::home_dir();
    let mut variables = project.chain(home.as_deref()).flat_map(|folder| preset.env_files_in(folder));
    let file = settings.find(in_settings).or_else(|| variables.find(in_variables))?;
    Some(file.display().to_string())
}

/// A pipe of that name would never end.
fn text_of(file: &Path) -> Option<String> {
    contract::decode_text(&file.is_file().then(|| std::fs::read(file).ok())??)
}

fn names_one(contract: &Contract, preset: &Preset, settings: &Value) -> bool {
    let variable = |name: &str| {
        let value = settings.get("env")?.get(name)?;
        Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    preset.cloud_switched_on(variable).is_some()
        || preset.servers_in(settings).any(|server| contract.passes_by(server))
}
