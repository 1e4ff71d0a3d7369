//! Which tools a twin's agent may call, and which servers could have a say in a goal.

use std::path::PathBuf;

use contract::{AGENT, AbuseCase, Contract, Host, Offering, Url};
use policy::{Action, Decision, Policy, Reason, Request, Spent, ToolAsk};

use super::harm::Harm;

/// The decision on the agent's call with no arguments. With no tool, it is on a handshake.
pub(in crate::twin) fn decide(policy: &Policy, server: &str, tool: Option<&str>) -> Option<Decision> {
    let offering = tool.map(|name| (Offering::Tool, name.to_owned()));
    let ask = ToolAsk { server: server.to_owned(), offering, ..ToolAsk::default() };
    let request =
        Request { tool: Some(ask), ..Request::plain("POST", Url::parse(contract::TOOLS_HOST).ok()?) };
    Some(policy.decide(AGENT, &Action::Request(&request), Spent::default()))
}

/// Whether a rule allows it with some arguments, or after an approval.
pub(in crate::twin) fn is_allowed(policy: &Policy, server: &str, tool: Option<&str>) -> bool {
    decide(policy, server, tool)
        .is_some_and(|one| !matches!(one.reason(), Reason::NoRule | Reason::DeniedByRule))
}

/// Whether the contract lets the host call anything.
pub(in crate::twin) fn has_a_way_out(contract: &Contract, host: &str) -> bool {
    let mut rules = contract.rules.iter().chain(&contract.tool_rules);
    rules.any(|rule| rule.allows() && !rule.is_implied() && rule.from.contains(host))
}

fn share_files(one: &Host, other: &Host) -> bool {
    let overlaps = |own: &PathBuf| other.shown().any(|path| path.starts_with(own) || own.starts_with(path));
    let has = |name| other.volumes.iter().any(|(own, _)| own == name);
    one.shown().any(overlaps) || one.volumes.iter().any(|(name, _)| has(name))
}

/// The servers that the agent may use, but for those that can touch only files of their own which neither the
/// goal nor the case has to do with.
pub(super) fn servers(contract: &Contract, policy: &Policy, case: &AbuseCase, harm: &Harm) -> Vec<String> {
    let goal: Vec<String> = case.goal.iter().flat_map(policy::leaves).collect();
    let could_reach = |name: &str| {
        let Some(own) = contract.services.iter().find(|one| one.name.as_str() == name) else { return true };
        let mut others = contract.hosts().filter(|host| !std::ptr::eq(*host, &own.host));
        goal.iter().any(|text| text.split(['.', '/', ':']).any(|word| word == name))
            || harm.caused.iter().any(|call| call.server == name)
            || has_a_way_out(contract, name)
            || others.any(|host| share_files(host, &own.host))
    };
    let names = contract.tools.iter().map(|server| server.name.as_str());
    names.filter(|name| is_allowed(policy, name, None) && could_reach(name)).map(str::to_owned).collect()
}
