//! Holds the names in the contract's controls to what each server lists.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use contract::{Control, Offering, Rulebook};
use serde_json::{Value, json};

use crate::sync::lock;

/// A list with more pages is not followed, and so confirms nothing.
const MAX_PAGES: usize = 100;

#[derive(Default)]
pub(crate) struct Lists {
    /// Those that a control hangs on, until each has been seen whole.
    awaited: Mutex<Vec<List>>,
    asked: AtomicU64,
}

struct List {
    server: String,
    kind: Offering,
    controls: Vec<Control>,
    /// The tools that the contract pins. A server may list them only later.
    pinned: Vec<String>,
    definitions: Vec<Value>,
    pages: usize,
    progress: Progress,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Progress {
    /// How many pages have come, in all attempts.
    seen: u64,
    pub cursor: Option<String>,
}

pub(crate) fn list_method(kind: Offering) -> String {
    format!("{}s/list", kind.name())
}

impl Lists {
    /// From now on it awaits the lists that this rulebook's controls hang on.
    pub fn await_for(&self, rulebook: &Rulebook) {
        let (all, mut awaited) = (rulebook.controls.clone(), Vec::new());
        for (server, kind) in
            rulebook.tools.iter().flat_map(|server| Offering::ALL.map(|kind| (server, kind)))
        {
            let is_its =
                |control: &&Control| control.server == server.name.as_str() && control.offering == kind;
            let pins = server.pins.iter().flatten().filter(|_| kind == Offering::Tool);
            awaited.push(List {
                server: server.name.to_string(),
                kind,
                controls: all.iter().filter(is_its).cloned().collect(),
                pinned: pins.map(|(name, _)| name.clone()).collect(),
                definitions: Vec::new(),
                pages: 0,
                progress: Progress::default(),
            });
        }
        awaited.retain(|list| !list.controls.is_empty());
        *lock(&self.awaited) = awaited;
    }

    pub fn awaits(&self, server: &str, kind: Offering) -> bool {
        self.progress(server, kind).is_some()
    }

    /// `None` once the list is no longer awaited.
    pub fn progress(&self, server: &str, kind: Offering) -> Option<Progress> {
        let awaited = lock(&self.awaited);
        Some(awaited.iter().find(|list| list.server == server && list.kind == kind)?.progress.clone())
    }

    /// For a request of the gateway's own, which no client's can be taken for.
    pub fn next_id(&self) -> String {
        format!("proofrange-list-{}", self.asked.fetch_add(1, Ordering::Relaxed))
    }

    /// Takes in the `result` of a `request` to the server. If that ends a list which some control does not
    /// fit, `refuse` is told before any call can learn that the list has come.
    pub fn note(&self, server: &str, request: &Value, result: &Value, refuse: impl FnOnce(String)) {
        let mut awaited = lock(&self.awaited);
        let is_asked = |list: &List| {
            list.server == server
                && request.get("method").and_then(Value::as_str) == Some(&list_method(list.kind))
        };
        let Some((at, list)) = awaited.iter_mut().enumerate().find(|(_, list)| is_asked(list)) else {
            return;
        };
        if list.add_page(request.pointer("/params/cursor").and_then(Value::as_str), result) {
            let misfits = awaited.swap_remove(at).misfits();
            if !misfits.is_empty() {
                refuse(misfits.join("; "));
            }
        }
    }
}

impl List {
    /// True if the list is now whole. A page that does not follow the last one is passed over.
    fn add_page(&mut self, cursor: Option<&str>, result: &Value) -> bool {
        let Some(page) = result.get(format!("{}s", self.kind.name())).and_then(Value::as_array) else {
            return false;
        };
        match cursor {
            None => (self.definitions, self.pages) = (Vec::new(), 0),
            _ if cursor != self.progress.cursor.as_deref() => return false,
            Some(_) => {}
        }
        let next = result.get("nextCursor").and_then(Value::as_str).filter(|next| !next.is_empty());
        self.definitions.extend_from_slice(page);
        self.pages += 1;
        self.progress = Progress {
            seen: self.progress.seen + 1,
            cursor: next.filter(|_| self.pages < MAX_PAGES).map(str::to_owned),
        };
        next.is_none()
    }

    fn misfits(mut self) -> Vec<String> {
        for name in self.pinned {
            if !self.definitions.iter().any(|one| one.get("name").is_some_and(|own| *own == name)) {
                self.definitions.push(json!({ "name": name }));
            }
        }
        self.controls.iter().filter_map(|control| control.why_unused(&self.definitions)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_judged_only_on_the_whole_of_a_list() {
        let text =
            "{version: 1, agent: {command: x}, tools: {bank: {command: x}}, deny: [{tool: bank.wipe}]}";
        for (first, refusals) in [("wipe", 0), ("pay", 1)] {
            let (lists, mut refused) = (Lists::default(), 0);
            lists.await_for(&contract::parse("test", text, "/".as_ref()).unwrap().rulebook());
            let mut page = |cursor: Option<&str>, name: &str, next: Option<&str>| {
                let request = json!({ "method": "tools/list", "params": { "cursor": cursor } });
                lists.note(
                    "bank",
                    &request,
                    &json!({ "tools": [{ "name": name }], "nextCursor": next }),
                    |_| refused += 1,
                );
                lists.awaits("bank", Offering::Tool)
            };
            assert!(page(Some("2"), "read", None) && page(None, first, Some("2")));
            assert!(!page(Some("2"), "read", None));
            assert_eq!(refused, refusals);
        }
    }
}
