//! Narrows each credential to the hosts that it was used at.

use std::collections::BTreeSet;

use contract::amend::{Edit, has_a_variable};
use serde_json::{Value, json};

use super::seen::Seen;

/// Only an entry whose `for` has nothing but whole hosts and wildcards is narrowed, and never the model's.
pub(super) fn edits(contract: &contract::Contract, sections: &Value, runs: &[Seen]) -> Vec<Edit> {
    let narrowed = |credential: &contract::Credential| {
        let mut written = sections.get("credentials")?.get(&credential.name)?.clone();
        let acts =
            runs.iter().flat_map(|run| &run.acts).filter(|act| act.credentials.contains(&credential.name));
        let hosts = BTreeSet::from_iter(acts.map(|act| act.url.host.to_string()));
        let old = policy::leaves(written.get("for")?);
        let is_plain = old.iter().all(|to| !to.contains([':', '/'])) && !has_a_variable(&written);
        let is_narrower = !hosts.is_empty() && hosts != BTreeSet::from_iter(old);
        let is_needed_whole = credential.is_the_models || credential.read_only.is_some();
        written.as_object_mut()?.insert("for".to_owned(), json!(hosts));
        let edit = Edit::Set { section: "credentials", key: credential.name.clone(), value: written };
        (is_plain && is_narrower && !is_needed_whole).then_some(edit)
    };
    contract.credentials.iter().filter_map(narrowed).collect()
}
