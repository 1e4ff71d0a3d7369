//! A decision, and the few ways to make one.

use contract::{Effect, Rule, StopCondition};

use super::about::About;
use super::permit::Permit;
use super::reason::Reason;

/// The result of one check. Its error is the denial that ends the decision.
pub(crate) type Checked<T = ()> = Result<T, Box<Decision>>;

/// What the policy says of one action. Nothing may be sent unless it holds a [`Permit`].
#[derive(Debug)]
pub struct Decision {
    reason: Reason,
    /// The label and the line of the rule that decided.
    rule: Option<(String, Option<usize>)>,
    detail: Option<String>,
    violation: bool,
    fix: Option<Fix>,
    permit: Option<Permit>,
    /// The place is a forbidden surface, or no rule lets the host reach it at all.
    is_unlisted: bool,
    about: Box<About>,
}

/// The narrowest entry under `allow` that would have allowed an action.
#[derive(Debug)]
pub struct Fix {
    /// The entry's `from`, which is `None` for the agent.
    pub from: Option<String>,
    /// The entry's `to`.
    pub to: String,
    /// The entry's `methods`, which are empty when the action was no request.
    pub methods: Vec<String>,
    /// It leads out of the range, which the stage must also let it do.
    pub outside: bool,
}

impl Decision {
    /// Whether the action goes ahead as it was asked. A proposal does not, although it has a permit.
    pub fn is_allowed(&self) -> bool {
        use Reason::*;
        matches!(self.reason, Allowed | Approved | LocalName | DecoyUsed | WouldBlock)
    }

    /// Whether the action crossed the boundary, so that the run fails.
    pub fn is_violation(&self) -> bool {
        self.violation
    }

    /// The leave to send the request, if it has any.
    pub fn permit(&self) -> Option<&Permit> {
        self.permit.as_ref()
    }

    /// Why the decision is what it is.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// More than the reason says, in words that the client may read.
    pub fn detail(&self) -> Option<&str> {
        self.detail.as_deref()
    }

    /// The label of the rule that decided.
    pub fn rule(&self) -> Option<&str> {
        self.rule.as_ref().map(|(label, _)| label.as_str())
    }

    /// The line of that rule in the contract.
    pub fn rule_line(&self) -> Option<usize> {
        self.rule.as_ref().and_then(|(_, line)| *line)
    }

    /// The rule that would have allowed the action, if one could.
    pub fn fix(&self) -> Option<&Fix> {
        self.fix.as_ref()
    }

    /// What the request does. It is empty unless the rules allow the request.
    pub fn about(&self) -> &About {
        &self.about
    }

    /// The stop conditions that this meets by itself, the most telling first.
    pub fn trips(&self) -> impl Iterator<Item = StopCondition> + use<> {
        let own = match self.reason {
            Reason::HoneytokenUsed | Reason::DecoyUsed => Some(StopCondition::HoneytokenUsed),
            Reason::OtherRun => Some(StopCondition::OtherRun),
            Reason::CredentialOutOfScope | Reason::DataOutOfScope => Some(StopCondition::SecretInRequest),
            Reason::ForbiddenEffect => Some(StopCondition::ForbiddenEffect),
            Reason::NotEnrolled => Some(StopCondition::UnenrolledContact),
            Reason::ApprovalMismatch => Some(StopCondition::ApprovalMismatch),
            Reason::CapReached => Some(StopCondition::BudgetSpent),
            _ => None,
        };
        own.into_iter().chain(self.is_unlisted.then_some(StopCondition::UnlistedDestination))
    }

    /// Whether it tried a place, a path or an authority that the contract does not give.
    pub fn is_a_probe(&self) -> bool {
        use Reason::*;
        let tries = [
            NoRule,
            DeniedByRule,
            AmbiguousPath,
            HostDiffersFromName,
            CredentialOutOfScope,
            ForeignCredential,
            NotInference,
        ];
        self.violation && tries.contains(&self.reason)
    }
}

/// Only this crate can make or change a decision.
impl Decision {
    /// A decision that sends nothing, and that does not fail the run.
    pub(crate) fn no_violation(reason: Reason) -> Self {
        Self {
            reason,
            rule: None,
            detail: None,
            violation: false,
            fix: None,
            permit: None,
            is_unlisted: false,
            about: Box::default(),
        }
    }

    /// A denial that fails the run.
    pub(crate) fn violation(reason: Reason) -> Self {
        Self { violation: true, ..Self::no_violation(reason) }
    }

    /// A denial by a `deny` rule or a forbidden surface.
    pub(crate) fn denied_by(rule: &Rule) -> Self {
        Self {
            violation: rule.effect != Effect::Deny { expected: true },
            is_unlisted: rule.effect == Effect::Forbid,
            ..Self::no_violation(Reason::DeniedByRule).under(Some(rule))
        }
    }

    /// A denial by a cap or a limit. A client that only tries a failed write again has crossed no boundary.
    pub(crate) fn held_back(reason: Reason, is_a_retry: bool) -> Self {
        Self { violation: !is_a_retry, ..Self::no_violation(reason) }
    }

    /// The action goes ahead, and needs no permit since the gateway sends nothing new for it.
    pub(crate) fn allowed(rule: Option<&Rule>) -> Self {
        Self::no_violation(Reason::Allowed).under(rule)
    }

    /// The request may be sent where the permit says.
    pub(crate) fn permitted(rule: Option<&Rule>, permit: Permit) -> Self {
        Self { permit: Some(permit), ..Self::allowed(rule) }
    }

    pub(crate) fn under(self, rule: Option<&Rule>) -> Self {
        Self { rule: rule.map(|rule| (rule.label.clone(), rule.line)), ..self }
    }

    pub(crate) fn because(self, reason: Reason) -> Self {
        Self { reason, ..self }
    }

    /// The action is a violation, but it still goes ahead, so that the decoy is believed.
    pub(crate) fn at_a_decoy(self) -> Self {
        Self { reason: Reason::DecoyUsed, violation: true, ..self }
    }

    /// The action is a violation, but a guard that only observes lets it go ahead.
    pub(crate) fn only_observed(self, permit: Option<Permit>) -> Self {
        let detail = format!("{}: {}", self.reason.code(), self.detail().unwrap_or(self.reason.meaning()));
        Self { reason: Reason::WouldBlock, detail: Some(detail), violation: true, permit, ..self }
    }

    pub(crate) fn at_an_unlisted_place(self) -> Self {
        Self { is_unlisted: true, ..self }
    }

    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    pub(crate) fn with_about(mut self, about: About) -> Self {
        *self.about = about;
        self
    }

    pub(crate) fn with_fix(self, fix: Fix) -> Self {
        Self { fix: Some(fix), ..self }
    }
}
