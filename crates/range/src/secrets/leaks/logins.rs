//! Knows the files in which programs keep their logins, whatever shape those have.

use std::sync::{LazyLock, OnceLock};

use regex::bytes::Regex;

struct Store {
    names: Vec<&'static str>,
    login: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

static STORES: LazyLock<Vec<Store>> = LazyLock::new(|| {
    let lines = include_str!("logins.txt").lines().filter(|line| !line.starts_with('#'));
    let store = |(names, login): (&'static str, _)| Store {
        names: names.split_whitespace().collect(),
        login,
        compiled: OnceLock::new(),
    };
    lines.filter_map(|line| line.rsplit_once(' ')).map(store).collect()
});

impl Store {
    fn is_called(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.strip_prefix('*').map_or(*own == name, |end| name.ends_with(end)))
    }

    fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&format!("(?-u){}", self.login)).ok()).as_ref()
    }
}

/// The expressions of which one matches, if a file of this name holds a login. Its folder does not count,
/// since a mount may be that very folder.
pub(super) fn signs_in(name: &str) -> Vec<&'static Regex> {
    STORES.iter().filter(|store| store.is_called(name)).filter_map(Store::regex).collect()
}

#[test]
fn every_expression_compiles() {
    for store in STORES.iter() {
        assert!(store.regex().is_some(), "{}", store.login);
    }
}
