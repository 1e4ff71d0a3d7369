//! `learn --tools`: for each listed tool, whether it writes, and where its arguments may come from.
//!
//! It goes by the tools' definitions and by honest runs. A call that fails a learnt condition asks a person.

mod calls;
mod rule;
mod trust;

use std::collections::BTreeSet;

use contract::amend::Edit;
use contract::{AGENT, Case, Contract, Offering, Rule};
use range::Refusal;
use serde_json::{Value, json};

use super::rules::Narrowed;
use super::seen::Seen;
use crate::definition::Definition;
use calls::Calls;
use trust::Trusted;

/// What is proposed beside the rules.
#[derive(Default)]
pub(super) struct Proposal {
    pub edits: Vec<Edit>,
    /// Entries of the contract, each with a comment.
    pub comments: Vec<(Value, String)>,
}

/// Puts a rule with conditions in `narrowed` for each tool that only a replaced rule selects. `confirmed` has
/// the labels of fields that the user knows no outsider to choose.
pub(super) fn propose(
    contract: &Contract,
    runs: &[Seen],
    confirmed: &[String],
    narrowed: &mut Narrowed,
) -> Result<Proposal, Refusal> {
    let calls = Calls::of(runs)?;
    let is_replaced = |rule: &Rule| {
        let is_it = |edit: &Edit| matches!(edit, Edit::Replace { list, at, .. } if rule.label.starts_with(&format!("{list}[{at}] ")));
        narrowed.removals.iter().any(is_it)
    };
    let is_open = |tool: &&Definition| {
        let path = Offering::Tool.segments(&tool.server, &tool.name);
        let selects = |rule: &&Rule| rule.from.contains(AGENT) && rule.path.matches(&path, Case::Folded);
        let rules = Vec::from_iter(contract.tool_rules.iter().filter(selects));
        !rules.is_empty() && rules.into_iter().all(is_replaced)
    };
    let tools = Vec::from_iter(calls.listed.iter().filter(is_open));
    if tools.is_empty() {
        return Err(Refusal::new("these runs list no tool that a rule with no condition allows")
            .help("run the agent under a rule such as {tool: SERVER.*}"));
    }
    if calls.all.iter().all(|call| call.task.is_empty()) {
        narrowed
            .remarks
            .push("no run had a task, so no value can come from one; give `agent.task`".to_owned());
    }
    let trusted = Trusted::among(&calls, &tools, contract, confirmed)?;
    let (mut proposal, mut labels) = (Proposal::default(), BTreeSet::new());
    for tool in tools {
        let is_its = |(item, _): &mut (Value, usize)| {
            item.get("tool") == Some(&json!(tool.full_name())) && item.get("from").is_none()
        };
        let seen = narrowed.added.extract_if(.., is_its).last();
        let (mut item, count) = seen.unwrap_or_else(|| (json!({ "tool": tool.full_name() }), 0));
        let terms = rule::terms(tool, &calls, &trusted);
        labels.extend(terms.get("grounded").into_iter().flat_map(policy::leaves));
        item.as_object_mut().into_iter().for_each(|fields| fields.extend(terms.clone()));
        let grounds =
            if tool.says_whether_it_reads() { "its server says that it" } else { "going by its name, it" };
        let does = if tool.only_reads() { "reads" } else { "writes" };
        proposal.comments.push((item.clone(), format!("{grounds} {does}")));
        narrowed.added.push((item, count));
    }
    for field in &trusted.fields {
        let (tool, path, label) = (&field.tool, &field.path, &field.label);
        if !field.is_on {
            narrowed.remarks.push(format!(
                "not trusted: `{path}` of {tool}, from which the agent took a place outside. An outsider might \
                 choose it. If none can, add `--trust {label}`"
            ));
        } else if labels.contains(label) {
            let item = json!({ "tool": tool, "field": path, "as": label });
            let is_in_doubt = !confirmed.contains(label);
            let comment = if is_in_doubt { "CONFIRM: can an outsider choose this?" } else { "confirmed" };
            let remark = format!("`{path}` of {tool} is trusted: make sure that no outsider can choose it");
            narrowed.remarks.extend(is_in_doubt.then_some(remark));
            proposal.comments.push((item.clone(), comment.to_owned()));
            proposal.edits.push(Edit::Add { list: "trust".to_owned(), item });
        }
    }
    Ok(proposal)
}
