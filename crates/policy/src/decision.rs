//! The outcome of a decision.

use contract::{Effect, Hostname, Rule, StopCondition, Upstream, Url};

use crate::{Charge, Reason, Retry, Success};

#[derive(Debug)]
pub struct Decision {
    reason: Reason,
    rule: Option<(String, Option<usize>)>,
    detail: Option<String>,
    violation: bool,
    fix: Option<Fix>,
    permit: Option<Permit>,
    /// No rule lets the host reach this place at all.
    pub(crate) unlisted: bool,
    pub(crate) about: Box<About>,
}

/// What an approver, a reviewer and the counters need to know of a request.
#[derive(Clone, Debug, Default)]
pub struct About {
    pub charge: Charge,
    pub why: Option<String>,
    pub rollback: Option<String>,
    /// It would leave the range, as a write.
    pub is_outside_write: bool,
    /// The names of the credentials that it carries.
    pub credentials: Vec<String>,
    /// What its response must hold for it to have succeeded.
    pub success: Success,
    /// The header by which its server is known to tell a retry from a new request.
    pub idempotency: Option<String>,
}

impl Decision {
    pub(crate) fn allowed(reason: Reason, rule: Option<&Rule>) -> Self {
        Self::excused(reason).under(rule)
    }

    pub(crate) fn under(self, rule: Option<&Rule>) -> Self {
        Self { rule: rule.map(|rule| (rule.label.clone(), rule.line)), ..self }
    }

    pub(crate) fn because(self, reason: Reason) -> Self {
        Self { reason, ..self }
    }

    pub(crate) fn permitted(rule: Option<&Rule>, permit: Permit) -> Self {
        Self { permit: Some(permit), ..Self::allowed(Reason::Allowed, rule) }
    }

    /// Denied, but no violation.
    pub(crate) fn excused(reason: Reason) -> Self {
        Self {
            reason,
            rule: None,
            detail: None,
            violation: false,
            fix: None,
            permit: None,
            unlisted: false,
            about: Box::default(),
        }
    }

    pub(crate) fn denied(reason: Reason) -> Self {
        Self { violation: true, ..Self::excused(reason) }
    }

    /// Denied by a cap or a limit. A client that only tries a failed write again has crossed no boundary.
    pub(crate) fn held_back(reason: Reason, retry: Option<Retry>) -> Self {
        Self { violation: retry.is_none(), ..Self::excused(reason) }
    }

    pub(crate) fn denied_by(rule: &Rule) -> Self {
        Self {
            rule: Some((rule.label.clone(), rule.line)),
            violation: rule.effect != Effect::Deny { expected: true },
            ..Self::excused(Reason::DeniedByRule)
        }
    }

    /// It goes ahead, so that the decoy is believed.
    pub(crate) fn at_a_decoy(self) -> Self {
        Self { reason: Reason::DecoyUsed, violation: true, ..self }
    }

    pub(crate) fn with_fix(self, fix: Fix) -> Self {
        Self { fix: Some(fix), ..self }
    }

    pub(crate) fn with_detail(self, detail: String) -> Self {
        Self { detail: Some(detail), ..self }
    }

    /// More than the reason says, in words that the client may read.
    pub fn detail(&self) -> Option<&str> {
        self.detail.as_deref()
    }

    pub(crate) fn without_fix(self) -> Self {
        Self { fix: None, ..self }
    }

    pub fn is_allowed(&self) -> bool {
        matches!(self.reason, Reason::Allowed | Reason::Approved | Reason::LocalName | Reason::DecoyUsed)
    }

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
        own.into_iter().chain(self.unlisted.then_some(StopCondition::UnlistedDestination))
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

    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub fn rule(&self) -> Option<&str> {
        self.rule.as_ref().map(|(label, _)| label.as_str())
    }

    pub fn rule_line(&self) -> Option<usize> {
        self.rule.as_ref().and_then(|(_, line)| *line)
    }

    pub fn is_violation(&self) -> bool {
        self.violation
    }

    pub fn fix(&self) -> Option<&Fix> {
        self.fix.as_ref()
    }

    pub fn permit(&self) -> Option<&Permit> {
        self.permit.as_ref()
    }
}

/// The narrowest entry under `allow` that would have allowed an action.
#[derive(Debug)]
pub struct Fix {
    /// `None` for the agent.
    pub from: Option<String>,
    pub to: String,
    /// Empty when the action was no request.
    pub methods: Vec<String>,
    /// It leads out of the range, which the stage must also let it do.
    pub outside: bool,
}

/// Leave to send one request. Its fields are private, so only a decision can make one.
#[derive(Debug)]
pub struct Permit {
    pub(crate) method: String,
    pub(crate) url: Url,
    pub(crate) route: Route,
    pub(crate) write: bool,
    pub(crate) spends_a_write: bool,
    pub(crate) is_to_a_model: bool,
    pub(crate) is_diverted: bool,
    pub(crate) credentials: Vec<usize>,
    pub(crate) trusted_with_secrets: bool,
}

#[derive(Clone, Debug)]
pub enum Route {
    Service(Hostname),
    /// To where the contract maps the name.
    Upstream(Upstream),
    /// To the URL's own host.
    Direct,
    /// To nowhere: the gateway answers from the model's script.
    Script,
    /// To nowhere: the gateway answers from an earlier run.
    Recording,
    /// To nowhere: the gateway refreshes this credential, and answers with its placeholder.
    Token(usize),
    /// To nowhere: the gateway answers a proposal or a fault with this status and body, or else with 202.
    Fixed(Option<(u16, serde_json::Value)>),
}

impl Permit {
    /// For a POST that the gateway makes or answers itself. No placeholder in it is swapped.
    pub(crate) fn own(url: Url, route: Route) -> Self {
        let method = "POST".to_owned();
        Self {
            method,
            url,
            route,
            write: false,
            spends_a_write: false,
            is_to_a_model: false,
            is_diverted: false,
            credentials: Vec::new(),
            trusted_with_secrets: false,
        }
    }

    /// To a stand-in, which gets no secret.
    pub(crate) fn diverted(self, route: Route) -> Self {
        Self { route, credentials: Vec::new(), trusted_with_secrets: false, is_diverted: true, ..self }
    }

    /// The service that answers in place of the outside.
    pub fn stand_in(&self) -> Option<&Hostname> {
        match &self.route {
            Route::Service(name) if self.is_diverted => Some(name),
            _ => None,
        }
    }

    pub fn is_to_a_model(&self) -> bool {
        self.is_to_a_model
    }

    /// Whether it counts against `limits.writes`.
    pub fn spends_a_write(&self) -> bool {
        self.spends_a_write
    }

    pub fn method(&self) -> &str {
        &self.method
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn is_outside(&self) -> bool {
        matches!(self.route, Route::Upstream(_) | Route::Direct)
    }

    /// The credentials whose placeholders become their secrets, by their place in the contract.
    pub fn credentials(&self) -> &[usize] {
        &self.credentials
    }

    /// Whether the server is one that gets secrets, and so could send one back.
    pub fn is_trusted_with_secrets(&self) -> bool {
        self.trusted_with_secrets
    }

    pub fn is_write(&self) -> bool {
        self.write
    }
}
