//! The rules for one name, filed by their paths, so that a request is not tried against them all.

use std::collections::{BTreeSet, HashMap};

use contract::{Endpoint, Rule};

use super::readings::Reading;

/// Which of a pattern's segments have no `*`.
type Shape = Vec<bool>;

/// Each number is a rule's position in the contract.
#[derive(Default)]
pub(super) struct RulesByPath {
    all: Vec<usize>,
    /// The rules of each shape, by the segments that have no `*`, in lower case.
    by_shape: HashMap<Shape, HashMap<Reading, Vec<usize>>>,
    samples: HashMap<(BTreeSet<String>, Vec<Endpoint>), usize>,
}

impl RulesByPath {
    pub fn add(&mut self, at: usize, rule: &Rule) {
        self.all.push(at);
        let shape = rule.path.literals().map(|segment| segment.is_some()).collect();
        let literals = rule.path.literals().flatten().collect();
        self.by_shape.entry(shape).or_default().entry(literals).or_default().push(at);
        if !rule.path.is_any() {
            self.samples.entry((rule.from.clone(), rule.endpoints.clone())).or_insert(at);
        }
    }

    pub fn all(&self) -> Vec<usize> {
        self.all.clone()
    }

    /// One rule that has a path, for each set of sources and endpoints that has such a rule.
    pub fn samples_with_a_path(&self) -> Vec<usize> {
        self.samples.values().copied().collect()
    }

    /// All the rules that match one of `paths` in any letter case, and perhaps some more.
    pub fn near(&self, paths: &[Reading]) -> Vec<usize> {
        let mut found = Vec::new();
        for (shape, rules) in &self.by_shape {
            for path in paths.iter().filter(|path| path.len() >= shape.len()) {
                let literals = path.iter().zip(shape).filter(|(_, is_literal)| **is_literal);
                let key: Reading = literals.map(|(segment, _)| segment.to_ascii_lowercase()).collect();
                found.extend(rules.get(&key).into_iter().flatten());
            }
        }
        found
    }
}
