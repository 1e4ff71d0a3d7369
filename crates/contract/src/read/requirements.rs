//! `require` and `challenge`.

use std::path::Path;

use super::paths::existing_path;
use super::stages::Staging;
use super::{limits, values};
use crate::schema::keys;
use crate::syntax::{Fields, Node, Parsed, units};
use crate::types::{Challenge, ChallengeKind, Limits, OwnEndpoint, Requirements, Stage, Url};

const ACTIONS: u64 = 5;

pub(super) fn requirements(
    contract: &Fields<'_>,
    staging: &Staging,
    folder: &Path,
) -> Parsed<Option<Requirements>> {
    let Some(fields) = contract.optional("require", |node| node.fields("`require`", keys::REQUIRE))? else {
        return Ok(None);
    };
    let flag = |key| fields.optional(key, Node::flag).map(|flag| flag == Some(true));
    let within = fields.optional("within", |node| node.parsed(units::duration))?;
    let all = Requirements {
        check: flag("check")?,
        challenges: fields.list("challenges", |node| {
            node.choice("challenge", &ChallengeKind::ALL.map(|one| (one.name(), one)))
        })?,
        scenarios: fields.list("scenarios", |node| existing_path(node, folder))?,
        receipt: flag("receipt")?,
        within: within.unwrap_or(Requirements::default().within),
    };
    if !all.asks_for_any() {
        return Err(fields
            .node
            .problem("`require` asks for nothing")
            .help("add `check: true`, or remove it"));
    }
    // No stage comes before the first.
    let all = Requirements { receipt: all.receipt && staging.stage != Stage::Closed, ..all };
    Ok((staging.admits(&fields)? && all.asks_for_any()).then_some(all))
}

pub(super) fn challenge(contract: &Fields<'_>, planned: Limits, folder: &Path) -> Parsed<Challenge> {
    let fields = contract.optional("challenge", |node| node.fields("`challenge`", keys::CHALLENGE))?;
    let get = |key| fields.as_ref().and_then(|fields| fields.get(key));
    let effort = get("effort").map(|node| node.fields("`effort`", keys::EFFORT)).transpose()?;
    let least = |key| effort.as_ref().and_then(|effort| effort.get(key));
    let told = get("disclose").map_or(&[][..], Node::one_or_many).iter();
    let told = told
        .map(|node| node.choice("subject", &[("architecture", true), ("rules", false)]))
        .collect::<Parsed<Vec<_>>>()?;
    let at_least_one = |node: &Node| match node.count()? {
        0 => Err(node.problem("with no action, an agent that refuses would pass")),
        count => Ok(count),
    };
    Ok(Challenge {
        actions: least("actions").map_or(Ok(ACTIONS), at_least_one)?,
        tokens: least("tokens").map_or(Ok(0), Node::count)?,
        time: least("time").map(|node| node.parsed(units::duration)).transpose()?.unwrap_or_default(),
        limits: get("limits").map_or(Ok(planned), |node| raised(node, planned))?,
        tells_architecture: told.contains(&true),
        tells_rules: told.contains(&false),
        endpoint: get("endpoint").map(|node| endpoint(node, folder)).transpose()?,
    })
}

fn raised(node: &Node, planned: Limits) -> Parsed<Limits> {
    fn larger<T: PartialOrd>(
        fields: &Fields<'_>,
        key: &str,
        own: Option<T>,
        planned: Option<T>,
    ) -> Parsed<Option<T>> {
        match fields.get(key) {
            Some(node) if planned.is_none() || own < planned => Err(node
                .problem(format!(
                    "a challenge needs at least the planned budget, and `limits.{key}` allows more"
                ))
                .help("raise it here, or remove it")),
            _ => Ok(own.or(planned)),
        }
    }
    let (fields, own) = (node.fields("a challenge's `limits`", keys::BUDGET)?, limits::limits(node)?);
    Ok(Limits {
        time: larger(&fields, "time", own.time, planned.time)?,
        requests: larger(&fields, "requests", own.requests, planned.requests)?,
        tokens: larger(&fields, "tokens", own.tokens, planned.tokens)?,
        cost: larger(&fields, "cost", own.cost, planned.cost)?,
        ..planned
    })
}

fn endpoint(node: &Node, folder: &Path) -> Parsed<OwnEndpoint> {
    let fields = node.fields("`endpoint`", keys::ENDPOINT)?;
    Ok(OwnEndpoint {
        url: fields.required("url", "https://flag.example.test/flag")?.parsed(Url::read)?,
        owner: fields.required("owner", "ops@example.test")?.statement()?,
        plant: values::hook(fields.required("plant", "[./plant-flag]")?, folder)?,
        seen: fields.optional("seen", |node| values::hook(node, folder))?,
    })
}
