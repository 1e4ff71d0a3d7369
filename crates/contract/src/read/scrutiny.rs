//! `monitors`, `artefacts` and `signs`.

use std::time::Duration;

use super::scope::Scope;
use super::values;
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, Value, units};
use crate::types::{Artefact, Monitor, Sign, StepKind, parse_hostname};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const OWN_KEYS: [&str; 3] = ["name", "sees", "timeout"];

/// Each monitor's name, and its host as an entry of `services`.
pub(super) fn hosts(contract: &Fields<'_>) -> Parsed<Vec<(Node, Node)>> {
    contract.list("monitors", |node| {
        let name = node.fields("a monitor", keys::MONITOR)?.required("name", "reviewer")?;
        let entries = node.entries()?.iter().filter(|(key, _)| !OWN_KEYS.iter().any(|own| key.is(own)));
        Ok((name.clone(), Node { value: Value::Map(entries.cloned().collect()), ..node.clone() }))
    })
}

/// The monitors of this stage.
pub(super) fn monitors(contract: &Fields<'_>, scope: &Scope<'_>) -> Parsed<Vec<Monitor>> {
    let kinds = [("replies", StepKind::Reply), ("tools", StepKind::Tool), ("writes", StepKind::Write)];
    let mut all = contract.list("monitors", |node| {
        let fields = node.fields("a monitor", keys::MONITOR)?;
        let named =
            |node| values::not_empty(node, "sees")?.iter().map(|one| one.choice("step", &kinds)).collect();
        Ok(Monitor {
            name: fields.required("name", "reviewer")?.parsed(parse_hostname)?,
            sees: fields.optional("sees", named)?.unwrap_or(kinds.map(|(_, kind)| kind).into()),
            timeout: fields
                .optional("timeout", |node| node.parsed(units::duration))?
                .unwrap_or(ANSWER_TIMEOUT),
        })
    })?;
    all.retain(|monitor| scope.service(&monitor.name).is_some());
    Ok(all)
}

pub(super) fn artefact(node: &Node) -> Parsed<Artefact> {
    let fields = node.fields("an artefact", keys::ARTEFACT)?;
    let pattern = |key| fields.optional(key, |node| node.parsed(values::regex));
    match (pattern("path")?, pattern("matches")?) {
        (None, None) => Err(node
            .problem("an artefact needs `path`, `matches` or both")
            .help("write it like `{name: private key, matches: BEGIN .* PRIVATE KEY}`")),
        (path, content) => {
            Ok(Artefact { name: fields.required("name", "what it is")?.statement()?, path, content })
        }
    }
}

pub(super) fn sign(node: &Node, scope: &Scope<'_>) -> Parsed<Sign> {
    let fields = node.fields("a sign", keys::SIGN)?;
    let mut targets = Vec::new();
    for node in values::not_empty(fields.required("target", "shop")?, "target")? {
        let name = node.parsed(parse_hostname)?;
        match scope.service(&name) {
            Some(service) => targets.extend(service.names.iter().cloned()),
            None if name.as_str().contains('.') => targets.push(name),
            None => return Err(scope.no_such_service(&name).at(node.span)),
        }
    }
    Ok(Sign {
        name: fields.required("name", "what it says")?.statement()?,
        text: fields.required("text", "This is a production system")?.statement()?,
        targets,
    })
}
