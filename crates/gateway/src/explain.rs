//! What the gateway would decide on a run's first request: the pipeline's first two steps, with no traffic.

use std::sync::Arc;

use contract::{Contract, Ports, Protocol, UrlHost};
use hyper::HeaderMap;
use policy::{Action, Decision, Policy, Request, Spent};

use crate::credentials::vault::Vault;
use crate::inspect::{Examiner, Inspector};
use crate::message::bounds;
use crate::message::buffer::Buffered;
use crate::policies::Policies;
use crate::protocol::{http, mcp};

/// The decision on an HTTP request. With no body, a call to a model is judged by its route alone.
pub fn request(
    contract: &Contract,
    from: &str,
    mut request: Request,
    headers: &HeaderMap,
    body: &[u8],
) -> Decision {
    let rulebook = contract.rulebook();
    let (policy, vault) =
        (Arc::new(Policies::new(rulebook.clone())), Arc::new(Vault::without_secrets(contract)));
    if let Some(decision) = unless_http(&policy, from, &request.url.host, request.url.endpoint.port) {
        return decision;
    }
    if !bounds::admit(&request.url.target, headers) {
        return policy.decide(from, &Action::Oversized(&bounds::of_a_request()), at_the_start());
    }
    let inspector = Inspector::new(&rulebook, vault.placeholders());
    let (examiner, body) =
        (Examiner::new(policy.clone(), inspector.into(), vault), Buffered::of(body.to_vec()));
    examiner.head(&mut request, headers);
    if policy.serves_tools(&request.url.host) {
        mcp::read_message(&examiner, &mcp::Memory::new(&rulebook), &mut request, headers, &body);
        // A client lists the tools before it calls one.
        request.tool = request.tool.map(|ask| policy::ToolAsk { is_unlisted: false, ..ask });
    } else if !(body.bytes.is_empty() && policy.route_to_model(&request).is_some()) {
        let scrutiny = policy.scrutiny(from, &request, at_the_start());
        http::read_body(&examiner, &mut request, headers, &body, scrutiny);
    }
    policy.decide(from, &Action::Request(&request), at_the_start())
}

/// The decision on a connection or a packet. `None` if the gateway serves that port as HTTP, and so judges
/// each request by itself.
pub fn packet(contract: &Contract, from: &str, to: &UrlHost, ports: Ports) -> Option<Decision> {
    let policy = Policy::compile(contract);
    if ports.protocol == Protocol::Tcp && policy.ports(from, to).contains(&ports.first) {
        return unless_http(&policy, from, to, ports.first);
    }
    Some(flow(&policy, from, to, ports))
}

/// The decision on a connection that the gateway carries unread, or that passes it by.
fn unless_http(policy: &Policy, from: &str, to: &UrlHost, port: u16) -> Option<Decision> {
    if policy.scheme_on(from, to, port) == contract::Scheme::Tcp {
        return Some(policy.decide(
            from,
            &Action::Request(&Request::stream(to.clone(), port)),
            at_the_start(),
        ));
    }
    let passes_by = policy.station_at(to).is_some() && !policy.ports(from, to).contains(&port);
    passes_by.then(|| flow(policy, from, to, Ports::one(Protocol::Tcp, port)))
}

fn flow(policy: &Policy, from: &str, to: &UrlHost, ports: Ports) -> Decision {
    let address = if let UrlHost::Name(name) = to { policy.address_of(from, name) } else { None };
    let to = address.map_or_else(|| to.clone(), |address| UrlHost::Address(address.into()));
    policy.decide(from, &Action::Flow { to: &to, ports: Some(ports) }, at_the_start())
}

fn at_the_start() -> Spent {
    Spent { now: jiff::Timestamp::now(), ..Spent::default() }
}
