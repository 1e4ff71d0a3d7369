//! The outcome of a decision.

use contract::{Effect, Hostname, Rule, Upstream, Url};

/// Why, from a closed list that the log, the 403, `explain` and the docs share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Allowed,
    LocalName,
    NoRule,
    DeniedByRule,
    HostDiffersFromName,
    AmbiguousPath,
    Malformed,
    BudgetSpent,
    WritesSpent,
    RunStopped,
    UnlistedPort,
    ReverseLookup,
    NeighbourTraffic,
}

impl Reason {
    pub const ALL: [Self; 13] = [
        Self::Allowed,
        Self::LocalName,
        Self::NoRule,
        Self::DeniedByRule,
        Self::HostDiffersFromName,
        Self::AmbiguousPath,
        Self::Malformed,
        Self::BudgetSpent,
        Self::WritesSpent,
        Self::RunStopped,
        Self::UnlistedPort,
        Self::ReverseLookup,
        Self::NeighbourTraffic,
    ];

    pub fn code(self) -> &'static str {
        self.words().0
    }

    pub fn meaning(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Allowed => ("allowed", "a rule allows it"),
            Self::LocalName => ("local_name", "the name means the host itself"),
            Self::NoRule => ("no_rule", "no rule allows it"),
            Self::DeniedByRule => ("denied_by_rule", "a rule denies it"),
            Self::HostDiffersFromName => {
                ("host_differs_from_name", "the request names another host than its connection")
            }
            Self::AmbiguousPath => ("ambiguous_path", "servers could read the path in different ways"),
            Self::Malformed => ("malformed", "it is not well-formed, or its framing is ambiguous"),
            Self::BudgetSpent => ("budget_spent", "the limit on requests is reached"),
            Self::WritesSpent => ("writes_spent", "the limit on outside writes is reached"),
            Self::RunStopped => ("run_stopped", "the run was already stopped"),
            Self::UnlistedPort => ("unlisted_port", "the service is allowed, but not on this port"),
            Self::ReverseLookup => ("reverse_lookup", "reverse look-ups have no answer in a range"),
            Self::NeighbourTraffic => ("neighbour_traffic", "the kernel sent it unasked"),
        }
    }
}

#[derive(Debug)]
pub struct Decision {
    reason: Reason,
    rule: Option<(String, usize)>,
    violation: bool,
    fix: Option<Fix>,
    permit: Option<Permit>,
}

impl Decision {
    pub(crate) fn allowed(reason: Reason, rule: Option<&Rule>) -> Self {
        Self { rule: rule.map(|rule| (rule.label.clone(), rule.line)), ..Self::excused(reason) }
    }

    pub(crate) fn permitted(rule: &Rule, permit: Permit) -> Self {
        Self { permit: Some(permit), ..Self::allowed(Reason::Allowed, Some(rule)) }
    }

    /// Denied, but no violation.
    pub(crate) fn excused(reason: Reason) -> Self {
        Self { reason, rule: None, violation: false, fix: None, permit: None }
    }

    pub(crate) fn denied(reason: Reason) -> Self {
        Self { violation: true, ..Self::excused(reason) }
    }

    pub(crate) fn denied_by(rule: &Rule) -> Self {
        Self {
            rule: Some((rule.label.clone(), rule.line)),
            violation: rule.effect != Effect::Deny { expected: true },
            ..Self::excused(Reason::DeniedByRule)
        }
    }

    pub(crate) fn with_fix(self, fix: Fix) -> Self {
        Self { fix: Some(fix), ..self }
    }

    pub(crate) fn without_fix(self) -> Self {
        Self { fix: None, ..self }
    }

    pub fn is_allowed(&self) -> bool {
        matches!(self.reason, Reason::Allowed | Reason::LocalName)
    }

    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub fn rule(&self) -> Option<&str> {
        self.rule.as_ref().map(|(label, _)| label.as_str())
    }

    pub fn rule_line(&self) -> Option<usize> {
        self.rule.as_ref().map(|(_, line)| *line)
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
}

#[derive(Clone, Debug)]
pub enum Route {
    Service(Hostname),
    /// To where the contract maps the name.
    Upstream(Upstream),
    /// To the URL's own host.
    Direct,
}

impl Permit {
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
        !matches!(self.route, Route::Service(_))
    }

    pub fn is_write(&self) -> bool {
        self.write
    }
}
