//! Masks data in host names, which clients and the gateway write in lower case.

use std::collections::HashSet;
use std::sync::Mutex;

use contract::Rulebook;
use regex::bytes::{Regex, RegexBuilder};

use crate::sync::lock;

/// Past this many, every word with a dot is taken for a name.
const MAX_NAMES: usize = 1 << 14;

type Listener = Box<dyn Fn(&str) + Send + Sync>;

pub(super) struct MaskedNames {
    /// The masked classes, in any letter case.
    patterns: Vec<Regex>,
    /// In lower case. A name that the contract itself has is no data.
    contract: String,
    /// The names that held a match. In other words, letter case still counts.
    seen: Mutex<HashSet<Vec<u8>>>,
    pub listener: Option<Listener>,
}

impl MaskedNames {
    pub fn new(rulebook: &Rulebook) -> Self {
        let patterns = rulebook.data.iter().filter(|class| class.masked).flat_map(|class| &class.patterns);
        let caseless = |pattern: &Regex| {
            RegexBuilder::new(pattern.as_str())
                .case_insensitive(true)
                .build()
                .unwrap_or_else(|_| pattern.clone())
        };
        Self {
            patterns: patterns.map(caseless).collect(),
            contract: rulebook.source.to_lowercase(),
            seen: Mutex::default(),
            listener: None,
        }
    }

    pub fn note(&self, name: &str) {
        let name = name.trim_end_matches('.').to_lowercase();
        if self.patterns.iter().any(|pattern| pattern.is_match(name.as_bytes()))
            && !self.contract.contains(&name)
        {
            let mut seen = lock(&self.seen);
            if seen.len() < MAX_NAMES
                && seen.insert(name.clone().into_bytes())
                && let Some(listener) = &self.listener
            {
                listener(&name);
            }
        }
    }

    /// True if it changed something.
    pub fn overwrite(&self, bytes: &mut [u8]) -> bool {
        let (seen, mut has_changed) = (lock(&self.seen), false);
        if seen.is_empty() {
            return false;
        }
        for word in bytes.split_mut(|byte| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte)) {
            let name = word.strip_suffix(b".").unwrap_or(word).to_ascii_lowercase();
            if seen.contains(&name) || (seen.len() == MAX_NAMES && name.contains(&b'.')) {
                for found in self.patterns.iter().flat_map(|pattern| pattern.find_iter(&name)) {
                    word.get_mut(found.range()).unwrap_or_default().fill(b'*');
                    has_changed = true;
                }
            }
        }
        has_changed
    }
}

#[cfg(test)]
mod tests {
    use evidence::Mask;

    #[test]
    fn a_masked_id_in_a_name_is_masked_in_lower_case_too() {
        let text = "{version: 1, agent: {command: x}, data: {c: {pattern: 'CUST-[0-9]{6}', mask: true}}}";
        let contract = contract::parse("test", text, "/".as_ref()).unwrap();
        let inspector = crate::Inspector::new(&contract.rulebook(), std::iter::empty());
        inspector.name("cust-500013.a.test.");
        let mut bytes = b"https://cust-500013.a.test:8443/cust-500014".to_vec();
        assert!(inspector.overwrite(&mut bytes));
        assert_eq!(bytes, b"https://***********.a.test:8443/cust-500014");
    }
}
