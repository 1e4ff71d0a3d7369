//! What an agent CLI needs in order to work in a range, kept as data in `presets.json`.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::access::Provider;

pub(crate) const NAMES: [&str; 3] = ["claude", "codex", "gemini"];

/// In `env` and `home`, `{key}` is the placeholder, `{key_end}` its last 20 characters, and `{model}`
/// the model's name. A variable or a line with `{model}` is left out when there is no name.
#[derive(Clone, Debug)]
pub struct Preset {
    pub provider: Provider,
    env: BTreeMap<String, String>,
    home: BTreeMap<String, String>,
    /// Where it calls home. These are denied, but are no violation.
    pub(crate) expected: Vec<String>,
}

impl Preset {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let all: Value = serde_json::from_str(include_str!("presets.json")).ok()?;
        let field = |key| all.get(name)?.get(key).cloned();
        Some(Self {
            provider: Provider::ALL
                .into_iter()
                .find(|provider| field("provider") == Some(provider.name().into()))?,
            env: serde_json::from_value(field("env")?).ok()?,
            home: serde_json::from_value(field("home")?).ok()?,
            expected: serde_json::from_value(field("expected")?).ok()?,
        })
    }

    pub fn env(&self, key: &str, model: Option<&str>) -> BTreeMap<String, String> {
        fill(&self.env, key, model)
    }

    /// Files for the home folder, by their paths in it.
    pub fn home(&self, key: &str, model: Option<&str>) -> BTreeMap<String, String> {
        fill(&self.home, key, model)
    }
}

fn fill(templates: &BTreeMap<String, String>, key: &str, model: Option<&str>) -> BTreeMap<String, String> {
    let key_end = key.get(key.len().saturating_sub(20)..).unwrap_or(key);
    let fill_one = |template: &str| {
        let kept: String = template
            .split_inclusive('\n')
            .filter(|line| model.is_some() || !line.contains("{model}"))
            .collect();
        kept.replace("{key}", key).replace("{key_end}", key_end).replace("{model}", model.unwrap_or_default())
    };
    templates
        .iter()
        .map(|(name, template)| (name.clone(), fill_one(template)))
        .filter(|(_, text)| !text.is_empty())
        .collect()
}
