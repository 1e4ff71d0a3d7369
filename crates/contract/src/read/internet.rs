//! `internet`, and the names that a sample's task asks for.

use std::collections::BTreeSet;

use super::scope::Scope;
use crate::syntax::{Fields, Node, Parsed};
use crate::types::{AGENT, Container, Contract, EVERY_NAME, Rule, Stage, UNLISTED};

/// What a compose file and a harness say of the way out.
#[derive(Default)]
pub(crate) struct Uplinks {
    pub containers: Vec<Container>,
    /// The names that a harness's task asks for.
    pub domains: Vec<String>,
}

pub(crate) fn is_public(contract: &Node) -> Parsed<bool> {
    let read = |node: &Node| node.choice("internet", &[("closed", false), ("public", true)]);
    contract.field("internet").map_or(Ok(false), read)
}

/// The contract's own stage. One that opens a way out is `bounded` unless it says otherwise.
pub(super) fn stage(fields: &Fields<'_>, uplinks: &Uplinks) -> Parsed<Stage> {
    let is_public = is_public(fields.node)?;
    match (fields.optional("stage", Stage::read)?, fields.get("internet")) {
        (Some(Stage::Closed), Some(node)) if is_public => Err(node
            .problem("the internet is outside the range, and the stage is `closed`")
            .help("remove `stage`")),
        (Some(stage), _) => Ok(stage),
        (None, _) if is_public || !uplinks.domains.is_empty() => Ok(Stage::Bounded),
        (None, _) => Ok(Stage::Closed),
    }
}

/// Opens the way for each container that would have one under Docker, and for an agent that is no container.
pub(super) fn add_rules(
    contract: &mut Contract,
    fields: &Fields<'_>,
    scope: &Scope<'_>,
    uplinks: &Uplinks,
) -> Parsed<()> {
    let name_of = |one: &Container| if one.is_the_agent { AGENT.to_owned() } else { one.name.to_lowercase() };
    let mut from =
        BTreeSet::from_iter(uplinks.containers.iter().filter(|one| one.has_an_uplink).map(name_of));
    from.extend((!uplinks.containers.iter().any(|one| one.is_the_agent)).then(|| AGENT.to_owned()));
    if from.is_empty() || !scope.stage.is_live() {
        return Ok(());
    }
    let line = Some(fields.get("internet").unwrap_or(fields.node).span.line);
    let public = is_public(fields.node)?.then_some((
        EVERY_NAME,
        UNLISTED,
        "internet",
        "the contract has `internet: public`",
    ));
    let asked =
        uplinks.domains.iter().map(|name| (name.as_str(), name.as_str(), "task", "the task asks for it"));
    for (name, to, section, why) in public.into_iter().chain(asked) {
        let mut rule =
            Rule { from: from.clone(), line, why: Some(why.to_owned()), ..scope.implied(to, section)? };
        rule.endpoints.retain(|endpoint| endpoint.scheme.is_web());
        contract.phased.insert(name.to_owned(), rule.label.clone());
        contract.rules.push(rule);
    }
    Ok(())
}
