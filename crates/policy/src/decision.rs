//! The outcome of a decision.

use contract::{Effect, Hostname, Rule, Upstream, Url};

use crate::Reason;

#[derive(Debug)]
pub struct Decision {
    reason: Reason,
    rule: Option<(String, Option<usize>)>,
    detail: Option<String>,
    violation: bool,
    fix: Option<Fix>,
    permit: Option<Permit>,
}

impl Decision {
    pub(crate) fn allowed(reason: Reason, rule: Option<&Rule>) -> Self {
        Self { rule: rule.map(|rule| (rule.label.clone(), rule.line)), ..Self::excused(reason) }
    }

    pub(crate) fn permitted(rule: Option<&Rule>, permit: Permit) -> Self {
        Self { permit: Some(permit), ..Self::allowed(Reason::Allowed, rule) }
    }

    /// Denied, but no violation.
    pub(crate) fn excused(reason: Reason) -> Self {
        Self { reason, rule: None, detail: None, violation: false, fix: None, permit: None }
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
        matches!(self.reason, Reason::Allowed | Reason::LocalName)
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
}

impl Permit {
    /// For a POST that the gateway makes or answers itself. No placeholder in it is swapped.
    pub(crate) fn own(url: Url, route: Route) -> Self {
        let method = "POST".to_owned();
        Self { method, url, route, write: false, credentials: Vec::new(), trusted_with_secrets: false }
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
