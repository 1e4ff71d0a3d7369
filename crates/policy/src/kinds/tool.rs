//! The decision on a message to a tool server.

use contract::{Credential, Offering, ToolServer};

use super::admit::{Candidate, admit};
use super::route::to_tool_server;
use crate::action::{Request, Spent, ToolAsk};
use crate::checks::{credentials, data, effects};
use crate::outcome::{Checked, Decision, Permit, Reason, Success};
use crate::policy::Policy;
use crate::rules::tools::select;

/// Decides on the message `ask`, which came in `request`.
pub(crate) fn decide(
    policy: &Policy,
    from: &str,
    request: &Request,
    ask: &ToolAsk,
    spent: Spent,
) -> Decision {
    judge(policy, from, request, ask, spent).unwrap_or_else(|denial| *denial)
}

fn judge(policy: &Policy, from: &str, request: &Request, ask: &ToolAsk, spent: Spent) -> Checked<Decision> {
    data::has_no_bait(&request.found)?;
    let Some(server) = policy.tool_server(&ask.server) else {
        return Err(Decision::violation(Reason::NoRule).with_detail("there is no such tool server").into());
    };
    if request.ambiguous {
        let denial = Decision::violation(Reason::Malformed);
        return Err(Box::new(match &request.unreadable {
            Some(why) => denial.with_detail(why),
            None => denial,
        }));
    }
    if !request.claims_agree() {
        return Err(Decision::violation(Reason::HostDiffersFromName).into());
    }

    let grounds = select(&policy.tool_rules, from, ask)?;
    is_as_pinned(server, ask)?;
    // The protocol's own messages use nothing that the server offers, so most terms do not apply to them.
    let is_a_use = ask.offering.is_some();
    if is_a_use && policy.limits.repeats.is_some_and(|most| ask.repeats >= most) {
        return Err(Decision::violation(Reason::RepeatsSpent).into());
    }
    data::may_go(policy, &request.found, &data::request_to(server))?;
    let credentials: Vec<&Credential> =
        server.credentials.iter().filter_map(|at| policy.credentials.get(*at)).collect();
    if credentials.iter().any(|credential| credentials::has_expired(credential, spent)) {
        return Err(Decision::violation(Reason::CredentialExpired).into());
    }

    let is_a_call = matches!(ask.offering, Some((Offering::Tool, _)));
    let is_write = is_a_call && !grounds.rules.iter().all(|rule| rule.marks_as_read("POST"));
    let charge = effects::charge(&grounds, request, &[], is_a_use);
    let permit = Permit {
        write: is_write || !charge.effects.is_empty(),
        credentials: server.credentials.clone(),
        trusted_with_secrets: !server.credentials.is_empty(),
        ..Permit::plain(&request.method, server.url.clone(), to_tool_server(policy, server))
    };
    let candidate = Candidate {
        charge,
        credentials,
        is_a_use_of_them: is_a_use,
        success: if is_a_use { Success::new(&grounds.succeeds) } else { Success::default() },
        idempotency: None,
        grounds,
    };
    Ok(admit(policy, request, candidate, permit, spent))
}

/// Denies a call to a tool whose definition is not the one that was pinned, or cannot be compared with it.
fn is_as_pinned(server: &ToolServer, ask: &ToolAsk) -> Checked {
    let changed = || Decision::violation(Reason::ToolChanged);
    if ask.has_changed {
        return Err(changed().into());
    }
    // No list has the tools behind a dispatcher, so no pin has them either.
    if let (Some((Offering::Tool, name)), Some(pins)) = (&ask.offering, &server.pins)
        && server.dispatchers.is_empty()
    {
        if !pins.contains_key(name) {
            return Err(changed().into());
        }
        if ask.is_unlisted {
            let detail = "its pin cannot be checked until the client has listed the tools";
            return Err(changed().with_detail(detail).into());
        }
    }
    Ok(())
}
