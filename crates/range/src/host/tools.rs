//! Puts each stdio tool server behind its bridge, and points the agent at the gateway.

use std::path::Path;

use contract::{Command, Contract};
use sandbox::Treatment;
use serde_json::{Value, json};

use crate::command::OWN_BINARY;
use crate::host::plan::Plan;
use crate::refusal::Refusal;
use crate::secrets::leaks::has_no_secret;

/// Where an agent's project lists its servers.
const SETTINGS: [&str; 4] = [".mcp.json", ".cursor/mcp.json", ".gemini/settings.json", ".codex/config.toml"];
/// What a server's entry says of the agent's own use of it.
const CHOICES: [&str; 8] = [
    "includeTools",
    "excludeTools",
    "enabled_tools",
    "disabled_tools",
    "trust",
    "default_tools_approval_mode",
    "enabled",
    "disabled",
];

pub(crate) fn equip(agent: &mut Plan, services: &mut [Plan], contract: &Contract) -> Result<(), Refusal> {
    if contract.tools.is_empty() {
        return Ok(());
    }
    agent.spec.view.mount_at(Path::new(OWN_BINARY), std::env::current_exe()?);
    if contract.agent.image.is_some() {
        sandbox::show_own_binary(&mut agent.spec.view)?;
    }
    if let Some(preset) = &contract.preset {
        preset.add_tools(&mut agent.spec.home, &contract.tools);
    }
    if let Some(scene) = contract.twin_run.as_ref().filter(|scene| !scene.calls.is_empty()) {
        let mut words = sandbox::show_own_binary(&mut agent.spec.view)?;
        words.extend(["internal", "call"].map(str::to_owned));
        words.extend(scene.calls.iter().map(|call| json!(call).to_string()));
        agent.command = Command::Words(words);
    }
    for plan in services.iter_mut().filter(|plan| {
        contract.tools.iter().any(|tool| tool.is_stdio && tool.name.as_str() == plan.spec.name)
    }) {
        let bridge = ["internal", "bridge", "--"].map(str::to_owned).into();
        plan.command = Command::Words(
            [sandbox::show_own_binary(&mut plan.spec.view)?, bridge, plan.command.argv()].concat(),
        );
    }
    Ok(())
}

pub(crate) const REWRITTEN: &str = "the range gets a copy that leads to the contract's `tools`";

/// In a run with no contract, `tools` has the user's own servers.
pub(crate) fn are_the_users_own(contract: &Contract) -> bool {
    contract.file.is_none() && contract.agent.inherits.settings
}

/// Beside the user's own servers, the agent starts its project's by itself.
pub(crate) fn replaces_the_projects_servers(contract: &Contract) -> bool {
    !contract.tools.is_empty() && !are_the_users_own(contract)
}

/// A host's copy of the agent's settings names the shim for each server that the contract has, and so loses their secrets.
pub(crate) fn settings_copy(contract: &Contract, path: &Path) -> Option<Treatment> {
    let name =
        SETTINGS.iter().find(|name| replaces_the_projects_servers(contract) && path.ends_with(name))?;
    contract.hosts().filter_map(|host| host.workspace.as_ref()).find(|top| top.join(name) == path)?;
    let (text, is_toml) = (std::fs::read_to_string(path).ok()?, path.ends_with("config.toml"));
    let text = text.trim_start_matches('\u{feff}');
    let mut settings: Value =
        if is_toml { toml::from_str(text).ok()? } else { json5::from_str(text).ok()? };
    let key = if is_toml { "mcp_servers" } else { "mcpServers" };
    let servers = settings.get_mut(key)?.as_object_mut()?;
    // An image may lack the libraries that this binary needs.
    let shim = match contract.agent.image {
        Some(_) => sandbox::show_own_binary(&mut sandbox::View::system()).ok()?,
        None => vec![OWN_BINARY.to_owned()],
    };
    let (program, words) = shim.split_first()?;
    servers.retain(|name, entry| {
        let name = contract::server_name(name);
        let mut own =
            json!({ "command": program, "args": ([words, &["mcp".to_owned(), name.clone()]].concat()) });
        // Codex lays this over the preset's entry, and takes no mixture of the two kinds.
        if is_toml {
            own = json!({ "url": format!("http://{}/{name}", contract::TOOLS_HOST) });
        }
        let choices =
            entry.as_object().into_iter().flatten().filter(|(key, _)| CHOICES.contains(&key.as_str()));
        own.as_object_mut()
            .into_iter()
            .for_each(|own| own.extend(choices.clone().map(|(key, value)| (key.clone(), value.clone()))));
        *entry = own;
        contract.tools.iter().any(|tool| tool.name.as_str() == name)
    });
    settings.as_object_mut()?.retain(|own, value| own == key || has_no_secret(own, value));
    let copy = if is_toml { toml::to_string(&settings).ok()? } else { format!("{settings:#}\n") };
    Some(Treatment::Replace(copy.into_bytes(), REWRITTEN.to_owned()))
}
