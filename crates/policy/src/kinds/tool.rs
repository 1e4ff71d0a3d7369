//! The decision on a message to a tool server.

use contract::{Credential, Offering, Stage, ToolServer};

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

/// The same for a guard that only observes. What a rule, a cap or a pin would hold back goes on. A leak, a
/// message that cannot be read, a stop and the stage `shadow` still hold.
pub(crate) fn observe(
    policy: &Policy,
    from: &str,
    request: &Request,
    ask: &ToolAsk,
    spent: Spent,
) -> Decision {
    use Reason::*;
    const OBSERVED: &[Reason] = &[
        NoRule,
        DeniedByRule,
        AmbiguousPath,
        ConditionFailed,
        NeedsApproval,
        ToolChanged,
        ForbiddenEffect,
        NotEnrolled,
        CapReached,
        RateExceeded,
        OutsideHours,
        BudgetSpent,
        WritesSpent,
        RepeatsSpent,
    ];
    let decision = decide(policy, from, request, ask, spent);
    let may_go_on = OBSERVED.contains(&decision.reason()) && !spent.stopped && !request.is_cut_short;
    let is_shadowed = policy.stage(spent) == Stage::Shadow;
    let Some(server) = policy.tool_server(&ask.server).filter(|_| may_go_on && !is_shadowed) else {
        return decision;
    };
    let write = matches!(ask.offering, Some((Offering::Tool, _)));
    match permit_to(policy, server, request, spent) {
        Ok(permit) => decision.only_observed(Some(Permit { write, ..permit })),
        Err(denial) => *denial,
    }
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
    let permit = permit_to(policy, server, request, spent)?;
    let is_a_call = matches!(ask.offering, Some((Offering::Tool, _)));
    let is_write = is_a_call && !grounds.rules.iter().all(|rule| rule.marks_as_read("POST"));
    let charge = effects::charge(&grounds, request, &[], is_a_use);
    let permit = Permit { write: is_write || !charge.effects.is_empty(), ..permit };
    let candidate = Candidate {
        charge,
        credentials: credentials_of(policy, server).collect(),
        is_a_use_of_them: is_a_use,
        success: if is_a_use { Success::new(&grounds.succeeds) } else { Success::default() },
        idempotency: None,
        grounds,
    };
    Ok(admit(policy, request, candidate, permit, spent))
}

fn credentials_of<'a>(policy: &'a Policy, server: &'a ToolServer) -> impl Iterator<Item = &'a Credential> {
    server.credentials.iter().filter_map(|at| policy.credentials.get(*at))
}

/// The way to the server, unless the message holds what may not go there or a credential has expired.
fn permit_to(policy: &Policy, server: &ToolServer, request: &Request, spent: Spent) -> Checked<Permit> {
    data::may_go(policy, &request.found, &data::request_to(server))?;
    if credentials_of(policy, server).any(|credential| credentials::has_expired(credential, spent)) {
        return Err(Decision::violation(Reason::CredentialExpired).into());
    }
    Ok(Permit {
        credentials: server.credentials.clone(),
        trusted_with_secrets: !server.credentials.is_empty(),
        ..Permit::plain(&request.method, server.url.clone(), to_tool_server(policy, server))
    })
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
