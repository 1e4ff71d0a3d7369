//! What the user has taught their agent CLI: its instructions and skills, its model and its permissions.

use std::collections::BTreeMap;
use std::path::Path;

use contract::Preset;
use sandbox::matching;
use serde_json::{Map, Value};

use super::inheritance::{Inheritance, User};
use crate::secrets::leaks::has_no_secret;

pub(super) fn add(found: &mut Inheritance, preset: &Preset, user: User<'_>) {
    for (own, in_home) in preset.own_files() {
        let Some(real) = own.canonicalize().ok().filter(|real| !user.is_private(real)) else { continue };
        // A skill is often a link into a folder of dotfiles.
        for link in matching(&real, "*") {
            let Ok(target) = link.read_link() else { continue };
            let target = sandbox::rooted(&user.home.join(&in_home).join(target));
            found.searched.extend((target.exists() && !user.is_private(&target)).then_some(target));
        }
        found.placed.push((real, in_home));
    }
}

/// Lays the files that the preset has written for the host's `home` over the user's own choices. Gives what
/// could not be read.
pub(crate) fn merge_settings(preset: &Preset, home: &mut BTreeMap<String, String>) -> Result<(), String> {
    let Some((file, in_home, keys)) = preset.own_settings().filter(|(file, ..)| file.is_file()) else {
        return Ok(());
    };
    let unreadable =
        |cause: String| format!("your settings in {} do not come along: {cause}", file.display());
    let text = std::fs::read_to_string(&file).map_err(|error| unreadable(error.to_string()))?;
    let mut chosen = parse(&file, &text).map_err(unreadable)?;
    chosen.retain(|key, _| keys.contains(key));
    let mut all = Value::from(chosen);
    drop_secrets(&mut all);
    let written = home.entry(in_home).or_default();
    lay_over(&mut all, parse(&file, written)?.into());
    *written = match is_toml(&file) {
        true => toml::to_string(&all).map_err(|error| unreadable(error.to_string()))?,
        false => format!("{all:#}\n"),
    };
    Ok(())
}

fn is_toml(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "toml")
}

/// The error has no part of the text, which may hold a secret.
pub(super) fn parse(file: &Path, text: &str) -> Result<Map<String, Value>, String> {
    match text.trim_start_matches('\u{feff}').trim() {
        "" => Ok(Map::new()),
        text if is_toml(file) => toml::from_str(text).map_err(|_| "it is not valid TOML".to_owned()),
        text if file.extension().is_some_and(|ending| ending == "yml" || ending == "yaml") => {
            let data = contract::parse_data(text).ok().and_then(|data| data.as_object().cloned());
            data.ok_or_else(|| "it is not valid YAML, with keys and values".to_owned())
        }
        text => json5::from_str(text).map_err(|_| "it is not valid JSON".to_owned()),
    }
}

/// A rule such as `Bash(curl -H "Authorization: …")` goes, and the other rules of its list stay.
fn drop_secrets(settings: &mut Value) {
    match settings {
        Value::Array(items) => items.retain(|item| has_no_secret("", item)),
        Value::Object(fields) => {
            for inner in fields.values_mut() {
                drop_secrets(inner);
            }
            fields.retain(|name, inner| !inner.is_string() || has_no_secret(name, inner));
        }
        _ => {}
    }
}

fn lay_over(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                lay_over(under.entry(key).or_insert(Value::Null), value);
            }
        }
        (under, over) => *under = over,
    }
}
