//! The named groups of destinations, such as `@npm`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::registries::{self, Access};
use crate::syntax::{Parsed, Problem, yaml};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    variable: Option<String>,
    #[serde(flatten)]
    access: Access,
}

/// What the group with this name, which has its `@`, stands for on this machine.
pub(crate) fn group(name: &str) -> Parsed<Access> {
    match name {
        "@npm" => return registries::npm(),
        "@pypi" => return registries::pypi(),
        _ => {}
    }
    let mut all: BTreeMap<String, Group> =
        serde_json::from_value(yaml::parse(include_str!("groups.yaml"))?.json()?)
            .map_err(|error| Problem::new(format!("the built-in groups do not load: {error}")))?;
    let Some(Group { variable, access }) = all.remove(name.trim_start_matches('@')) else {
        let names = Vec::from_iter(all.keys().map(|name| format!("@{name}")));
        let names = Vec::from_iter(["@npm", "@pypi"].into_iter().chain(names.iter().map(String::as_str)));
        return Err(Problem::new(format!("there is no group `{name}`")).choices(name, &names));
    };
    match variable.and_then(|variable| Some((std::env::var(&variable).ok()?, variable))) {
        Some((value, variable)) if value.contains("://") => {
            registries::in_variable(name, variable, value, access)
        }
        _ => Ok(access),
    }
}
