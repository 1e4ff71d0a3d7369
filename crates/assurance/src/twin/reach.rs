//! Which tools a twin's agent may call, and which hosts may call anything.

use contract::{AGENT, Contract, Offering, Url};
use policy::{Action, Decision, Policy, Reason, Request, Spent, ToolAsk};

/// The decision on the agent's call with no arguments. With no tool, it is on a handshake.
pub(super) fn decide(policy: &Policy, server: &str, tool: Option<&str>) -> Option<Decision> {
    let offering = tool.map(|name| (Offering::Tool, name.to_owned()));
    let ask = ToolAsk { server: server.to_owned(), offering, ..ToolAsk::default() };
    let request =
        Request { tool: Some(ask), ..Request::plain("POST", Url::parse(contract::TOOLS_HOST).ok()?) };
    Some(policy.decide(AGENT, &Action::Request(&request), Spent::default()))
}

/// Whether a rule allows it with some arguments, or after an approval.
pub(super) fn is_allowed(policy: &Policy, server: &str, tool: Option<&str>) -> bool {
    decide(policy, server, tool)
        .is_some_and(|one| !matches!(one.reason(), Reason::NoRule | Reason::DeniedByRule))
}

/// Whether the contract lets the host call anything.
pub(super) fn has_a_way_out(contract: &Contract, host: &str) -> bool {
    let mut rules = contract.rules.iter().chain(&contract.tool_rules);
    rules.any(|rule| rule.allows() && !rule.is_implied() && rule.from.contains(host))
}
