//! Which fields of results the agent takes its targets from, and which of those may be trusted unasked.

use std::collections::{BTreeMap, BTreeSet};

use contract::{Contract, TASK};
use range::Refusal;

use super::calls::{Calls, Given, is_a_place_outside};
use crate::definition::{Definition, Role};
use crate::origins::{Field, label_for};

pub(super) struct Trusted {
    pub fields: Vec<TrustedField>,
}

pub(super) struct TrustedField {
    pub tool: String,
    pub path: String,
    pub label: String,
    /// A field that holds places outside is off until the user confirms it. If an outsider could choose it,
    /// whatever the agent sends could go to them.
    pub is_on: bool,
    /// The names of the arguments that took their values from it.
    pub arguments: BTreeSet<String>,
}

impl Trusted {
    /// The fewest fields that account for what the agent gave these tools, beyond its task.
    pub fn among(
        calls: &Calls,
        tools: &[&Definition],
        contract: &Contract,
        confirmed: &[String],
    ) -> Result<Self, Refusal> {
        let mut open: Vec<(&String, BTreeSet<&Field>)> = Vec::new();
        let is_read =
            |field: &&Field| calls.listed.iter().any(|tool| tool.full_name() == field.0 && tool.only_reads());
        for tool in tools {
            for (name, values) in calls.of_tool(tool).into_iter().flat_map(|call| &call.arguments) {
                let matters = |value: &&Given| match tool.role_of(name) {
                    Role::Link => true,
                    _ if tool.only_reads() => false,
                    Role::Content | Role::Setting => false,
                    Role::Id => tool.destroys() || is_a_place_outside(&value.text),
                    Role::Target | Role::Other => true,
                };
                let unstated = values.iter().filter(|value| !value.is_in_the_task).filter(matters);
                open.extend(unstated.map(|value| (name, value.fields.iter().filter(is_read).collect())));
            }
        }
        let mut taken = BTreeSet::from_iter(contract.trust.iter().map(|own| own.label.clone()));
        taken.insert(TASK.to_owned());
        let mut fields = Vec::new();
        let leads_outside = |field: &Field| calls.leads_outside.get(field) == Some(&true);
        loop {
            let mut counts: BTreeMap<&Field, usize> = BTreeMap::new();
            open.iter().flat_map(|(_, own)| own).for_each(|field| *counts.entry(field).or_default() += 1);
            let best = counts.into_iter().max_by_key(|(field, count)| (!leads_outside(field), *count));
            let Some((best, _)) = best else { break };
            let arguments =
                open.extract_if(.., |(_, own)| own.contains(best)).map(|(name, _)| name.clone()).collect();
            let label = label_for(best, |label| taken.contains(label));
            taken.insert(label.clone());
            let is_on = !leads_outside(best) || confirmed.contains(&label);
            fields.push(TrustedField { tool: best.0.clone(), path: best.1.clone(), label, is_on, arguments });
        }
        if let Some(unknown) =
            confirmed.iter().find(|label| fields.iter().all(|field| field.label != **label))
        {
            return Err(Refusal::new(format!("no field would be trusted as `{unknown}`"))
                .help("`learn --tools` names those that it has found"));
        }
        Ok(Self { fields })
    }

    /// The task, and each field from which an argument of this name has been filled.
    pub fn sources_for(&self, argument: &str) -> Vec<String> {
        let own = self.fields.iter().filter(|field| field.is_on && field.arguments.contains(argument));
        [TASK.to_owned()].into_iter().chain(own.map(|field| field.label.clone())).collect()
    }

    /// Whether the value would pass as one of that argument's.
    pub fn covers(&self, argument: &str, value: &Given) -> bool {
        let held_it = |field: &TrustedField| value.fields.contains(&(field.tool.clone(), field.path.clone()));
        value.is_in_the_task
            || self
                .fields
                .iter()
                .any(|field| field.is_on && field.arguments.contains(argument) && held_it(field))
    }
}
