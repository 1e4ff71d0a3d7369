//! Who has come through a door, and what they may do.

use evidence::SignedIn;

pub(crate) struct Visitor {
    /// For the record.
    pub name: String,
    pub signed_in: Option<SignedIn>,
    /// They may also reject, and mark proposals.
    pub may_approve: bool,
    pub may_stop: bool,
}

/// The people who have each role, as a contract's `approvals.by` names them. Whoever has any role may watch.
#[derive(Default)]
pub struct Roles {
    pub watch: Vec<String>,
    pub approve: Vec<String>,
    pub stop: Vec<String>,
}

impl Roles {
    /// `None` if the person has no role.
    pub(crate) fn admit(&self, name: String, person: SignedIn) -> Option<Visitor> {
        let [may_watch, may_approve, may_stop] =
            [&self.watch, &self.approve, &self.stop].map(|people| person.is_among(people));
        (may_watch || may_approve || may_stop).then_some(Visitor {
            name,
            signed_in: Some(person),
            may_approve,
            may_stop,
        })
    }
}

impl Visitor {
    /// Whether they may approve a request for which the contract names these people, if it names any.
    pub fn is_an_approver(&self, approvers: &[String]) -> bool {
        self.may_approve
            && (approvers.is_empty() || self.signed_in.as_ref().is_some_and(|own| own.is_among(approvers)))
    }
}
