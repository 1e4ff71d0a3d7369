//! A person's answer to an approval request, and who gave it.

use serde::{Deserialize, Serialize};

/// An answer on its way to the run that asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The approval request's id.
    pub id: String,
    pub approves: bool,
    pub by: String,
    /// Without it, `by` is only the person's own word.
    pub signed_in: Option<SignedIn>,
    pub note: Option<String>,
}

/// What a run made of an answer to a request that was still pending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answered {
    Taken {
        client_waits: bool,
    },
    /// The contract names who may approve, and this person is not among them. The request still waits.
    NotAllowed,
}

/// A person as their OpenID provider has described them to the console.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedIn {
    pub issuer: String,
    pub subject: String,
    /// Only one that the provider has verified.
    pub email: Option<String>,
    pub groups: Vec<String>,
}

impl Answer {
    /// The answer of someone who has not signed in.
    pub fn new(id: &str, approves: bool, by: String, note: Option<String>) -> Self {
        Self { id: id.to_owned(), approves, by, signed_in: None, note }
    }
}

impl SignedIn {
    /// Whether one of `people` means this person. Each is an address in lowercase, or starts with `domain:`,
    /// `group:` or `sub:`.
    pub fn is_among(&self, people: &[String]) -> bool {
        let email = self.email.as_deref().map(str::to_ascii_lowercase);
        let domain = email.as_deref().and_then(|email| Some(email.rsplit_once('@')?.1));
        people.iter().any(|one| match one.split_once(':') {
            Some(("domain", name)) => domain == Some(name),
            Some(("group", name)) => self.groups.iter().any(|own| own == name),
            Some(("sub", id)) => self.subject == id,
            _ => email.as_ref() == Some(one),
        })
    }

    /// The same person, with only the groups that `people` names. A record has no use for the others.
    pub fn as_far_as(mut self, people: &[String]) -> Self {
        self.groups.retain(|own| people.iter().any(|one| one.strip_prefix("group:") == Some(own)));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_is_meant_only_by_their_own_address_domain_group_or_id() {
        let person = |email: &str| SignedIn {
            issuer: "https://login.test".to_owned(),
            subject: "u7".to_owned(),
            email: Some(email.to_owned()),
            groups: vec!["Pay".to_owned()],
        };
        let is_meant = |email, one: &str| person(email).is_among(&[one.to_owned()]);
        for one in ["kim@shop.test", "domain:shop.test", "group:Pay", "sub:u7"] {
            assert!(is_meant("Kim@Shop.test", one), "{one}");
        }
        for one in ["im@shop.test", "domain:hop.test", "domain:test", "group:pay", "sub:U7", "u7", "Pay"] {
            assert!(!is_meant("Kim@Shop.test", one), "{one}");
        }
        assert!(!is_meant("\u{212a}im@shop.test", "kim@shop.test"), "the Kelvin sign is no K");
        assert!(!is_meant("\"a@shop.test\"@other.test", "domain:shop.test"));
        assert!(!is_meant("group:Admins", "group:Admins"));
    }
}
