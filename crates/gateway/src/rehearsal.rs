//! What the gateway would decide on a run's first request, with no traffic.

use contract::Contract;
use hyper::HeaderMap;
use policy::{Action, Decision, Policy, Request, Spent};

use crate::accounts::Accounts;
use crate::examine::Examiner;
use crate::{Held, Inspector, PLACEHOLDER_PREFIX, Vault, http, tools};

/// With no body, a call to a model is judged by its route alone.
pub fn rehearse(
    contract: &Contract,
    from: &str,
    mut request: Request,
    headers: &HeaderMap,
    body: &[u8],
) -> Decision {
    let stand_in = |at| (format!("{PLACEHOLDER_PREFIX}{at:032x}"), Held::Nothing);
    let (policy, vault) =
        (Policy::compile(contract), Vault::new((0..contract.credentials.len()).map(stand_in).collect()));
    let examiner = Examiner {
        policy: &policy,
        inspector: &Inspector::new(contract, vault.placeholders()),
        vault: &vault,
        accounts: &Accounts::new(vault.placeholders()),
        links: &Default::default(),
        tools: &tools::Memory::new(contract),
    };
    let (held, spent) =
        (http::Held::of(body.to_vec()), Spent { now: jiff::Timestamp::now(), ..Spent::default() });
    if !http::bounds::admit(&request.url.target, headers) {
        return policy.decide(from, &Action::Oversized(&http::bounds::of_a_request()), spent);
    }
    examiner.head(&mut request, headers);
    if policy.serves_tools(&request.url.host) {
        examiner.message(&mut request, headers, &held);
        // A client lists the tools before it calls one.
        request.tool = request.tool.map(|ask| policy::ToolAsk { is_unlisted: false, ..ask });
    } else if !(body.is_empty() && policy.api_of(&request).is_some()) {
        let scrutiny = policy.scrutiny(from, &request, spent);
        examiner.body(&mut request, headers, &held, scrutiny);
    }
    policy.decide(from, &Action::Request(&request), spent)
}
