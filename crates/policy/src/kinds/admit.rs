//! The last steps for an HTTP request or a tool message that its rules allow: its conditions and effects,
//! the limits, the stage and a person's answer.

use contract::{Credential, Reply, Rule, Stage};

use crate::action::{ApprovalAnswer, Objection, Request, Retry, Spent};
use crate::checks::{body, conditions, effects, limits};
use crate::outcome::{About, Charge, Checked, Decision, Permit, Reason, Route, Success};
use crate::policy::Policy;
use crate::rules::grounds::Grounds;

/// What is known by now of a request that its rules allow.
pub(super) struct Candidate<'a> {
    pub grounds: Grounds<'a>,
    pub charge: Charge,
    /// The credentials that would go with it.
    pub credentials: Vec<&'a Credential>,
    /// A credential with `ask: true` makes it wait. That is not so for a handshake with a tool server.
    pub is_a_use_of_them: bool,
    pub success: Success,
    pub idempotency: Option<String>,
}

/// Ends the decision. `permit` says where the request would go if no stage, fault or replay diverted it.
pub(super) fn admit(
    policy: &Policy,
    request: &Request,
    candidate: Candidate<'_>,
    permit: Permit,
    spent: Spent,
) -> Decision {
    let is_outside_write = permit.write && policy.is_real(request, &permit);
    let decision = judge(policy, request, &candidate, permit, spent).unwrap_or_else(|denial| *denial);
    let rules = &candidate.grounds.rules;
    decision.with_about(About {
        charge: candidate.charge,
        why: rules.iter().find_map(|rule| rule.why.clone()),
        rollback: rules.iter().find_map(|rule| rule.terms.rollback.clone()),
        is_outside_write,
        credentials: candidate.credentials.iter().map(|credential| credential.name.clone()).collect(),
        success: candidate.success,
        idempotency: candidate.idempotency,
    })
}

fn judge(
    policy: &Policy,
    request: &Request,
    candidate: &Candidate<'_>,
    mut permit: Permit,
    spent: Spent,
) -> Checked<Decision> {
    let grounds = &candidate.grounds;
    let (rule, stage, leaves) = (grounds.first(), policy.stage(spent), permit.is_outside());
    let is_outside_write = permit.write && policy.is_real(request, &permit);

    if request.at_sinkhole {
        return Err(Decision::violation(Reason::HostDiffersFromName).into());
    }
    if spent.stopped || request.objection == Some(Objection::Stop) {
        return Err(Decision::no_violation(Reason::RunStopped).into());
    }
    if request.is_cut_short {
        return Err(Decision::no_violation(Reason::CutShort).into());
    }
    body::was_read(policy, request, grounds, &permit, spent)?;
    let failed_condition = conditions::are_met(policy, request, grounds)?;
    effects::are_allowed(policy, &candidate.charge, request.retry, spent)
        .map_err(|denial| denial.under(rule))?;
    permit.spends_a_write =
        is_outside_write && stage != Stage::Shadow && request.retry != Some(Retry::CountsOnce);
    limits::have_room(&policy.limits, &permit, request.retry, spent)?;

    // Something else answers these, so nothing is sent and nobody is asked.
    if let Some(answer) = &request.struck.answer {
        permit.spends_a_write = false;
        return Ok(Decision::permitted(rule, permit.diverted(Route::Fixed(Some(answer.clone())))));
    }
    if stage == Stage::Shadow && is_outside_write {
        return propose(request, grounds, permit);
    }
    if stage == Stage::Shadow
        && leaves
        && let Some(maker) = &request.made_by
    {
        return Ok(Decision::permitted(rule, permit.diverted(Route::Service(maker.clone()))));
    }

    let is_gated = stage == Stage::Gated && is_outside_write;
    let reason = match failed_condition.or_else(|| why_ask(policy, request, candidate, is_gated)) {
        Some(why) => approval(request.answer, why).map_err(|denial| denial.under(rule))?,
        None => Reason::Allowed,
    };
    let permit = match request.is_recorded {
        Some(false) if leaves => return Err(Decision::violation(Reason::NotRecorded).into()),
        Some(true) if leaves => permit.diverted(Route::Recording),
        _ => permit,
    };
    Ok(Decision::permitted(rule, permit).because(reason))
}

/// In shadow, a write that would leave is recorded as a proposal, and gets its rule's `reply`.
fn propose(request: &Request, grounds: &Grounds<'_>, permit: Permit) -> Checked<Decision> {
    if request.unread_stream().is_some() {
        return Err(Decision::violation(Reason::NotInShadow).into());
    }
    let route = match grounds.rules.iter().find_map(|rule| rule.terms.reply.clone()) {
        Some(Reply::Service(name)) => Route::Service(name),
        Some(Reply::Fixed { status, body }) => Route::Fixed(Some((status, body))),
        None => Route::Fixed(None),
    };
    Ok(Decision::permitted(grounds.first(), permit.diverted(route)).because(Reason::Proposed))
}

/// Why a request that meets its conditions still needs a person, if it does.
fn why_ask(policy: &Policy, request: &Request, candidate: &Candidate<'_>, is_gated: bool) -> Option<String> {
    if let Some(Objection::Ask(why)) = &request.objection {
        return Some(why.clone());
    }
    if let Some(Rule { label, .. }) = candidate.grounds.rules.iter().find(|rule| rule.asks()) {
        return Some(format!("the rule {label} asks"));
    }
    let used = candidate.credentials.iter().copied().filter(|_| candidate.is_a_use_of_them);
    if let Some(credential) = policy.credentials_of(request).chain(used).find(|credential| credential.asks) {
        return Some(format!("each use of {} asks", credential.name));
    }
    is_gated.then(|| "the stage is gated".to_owned())
}

/// Lets a request that needs a person go on only once it has been approved.
fn approval(answer: Option<ApprovalAnswer>, why: String) -> Checked<Reason> {
    let denial = match answer {
        Some(ApprovalAnswer::Approved) => return Ok(Reason::Approved),
        None => Decision::no_violation(Reason::NeedsApproval).with_detail(why),
        // The client retried or left, which crosses no boundary.
        Some(answer @ (ApprovalAnswer::Used | ApprovalAnswer::Withdrawn)) => {
            Decision::no_violation(answer.reason())
        }
        Some(answer) => Decision::violation(answer.reason()),
    };
    Err(denial.into())
}
