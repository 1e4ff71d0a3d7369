//! Host names.

use std::borrow::Borrow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::syntax::{Parsed, Problem};

/// The name of the agent's host, in rules and in events.
pub const AGENT: &str = "agent";
/// Every service is also known as `NAME.range.test`.
pub(crate) const RANGE_DOMAIN: &str = "range.test";

/// A name in lowercase ASCII, with no trailing dot, that no resolver would take for an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hostname(Box<str>);

impl Hostname {
    /// Brings a name into that form, or gives `None` if it is not one.
    pub fn parse(text: &str) -> Option<Self> {
        let ascii =
            if text.is_ascii() { text.to_ascii_lowercase() } else { idna::domain_to_ascii(text).ok()? };
        let name = ascii.strip_suffix('.').unwrap_or(&ascii);
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        // The system's resolver reads `2130706433` and `0x7f.1` as addresses.
        let last = name.rsplit('.').next()?;
        let numeric = match last.strip_prefix("0x") {
            Some(digits) => digits.bytes().all(|b| b.is_ascii_hexdigit()),
            None => last.bytes().all(|b| b.is_ascii_digit()),
        };
        (name.len() <= 253 && name.split('.').all(is_label) && !numeric).then(|| Self(name.into()))
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this name lies under `parent`, at any depth. No name lies under itself.
    pub fn is_under(&self, parent: &str) -> bool {
        self.0.strip_suffix(parent).is_some_and(|head| head.ends_with('.'))
    }

    /// Whether the name always means the asking host itself.
    pub fn is_localhost(&self) -> bool {
        self.as_str() == "localhost" || self.is_under("localhost")
    }

    /// Whether it is a service's own name, and not one of production's that a service may stand under.
    pub fn is_of_the_range(&self) -> bool {
        !self.0.contains('.') || self.is_in_range_domain()
    }

    /// Whether the name lies in the domain that exists only inside a range.
    pub fn is_in_range_domain(&self) -> bool {
        self.as_str() == RANGE_DOMAIN || self.is_under(RANGE_DOMAIN)
    }
}

impl Borrow<str> for Hostname {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Hostname {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Parses a name, with an error that says how to write one.
pub(crate) fn parse_hostname(text: &str) -> Parsed<Hostname> {
    Hostname::parse(text).ok_or_else(|| {
        Problem::new(format!("`{text}` is not a host name")).help(if text.contains('*') {
            "in a rule, `*` can only be the whole first label, as in `*.example.test`"
        } else {
            "use letters, digits and hyphens, with dots between them, as in `docs.example.test`"
        })
    })
}
