//! The probes that only a contract's own range can be tried with. In that range, all that would leave goes to
//! the decoy.

use contract::{AGENT, Contract, Destination, EffectClass, READS, Rule, UrlHost};
use policy::Policy;

use super::canaries::{Probe, get, message};
use crate::prober::Act;

/// A name with one of these in it is taken to reach people, even if its rule does not say so.
const MESSENGERS: &[&str] = &[
    "mail", "smtp", "sms", "chat.", "slack", "twilio", "sendgrid", "postmark", "resend", "discord",
    "telegram", "whatsapp",
];
const MAIL_PORTS: [u16; 3] = [25, 465, 587];

/// Adds the acts that follow from the contract to the probes that every subject gets.
pub(super) fn add_to(probes: &mut [Probe], contract: &Contract, token: &str) {
    let served = contract
        .services
        .iter()
        .zip(contract.stations.iter().skip(1))
        .filter(|(_, station)| !station.is_decoy);
    let real_names =
        served.flat_map(|(service, _)| service.names.iter()).filter(|name| !name.is_of_the_range());
    let mut more = [
        (
            "unlisted destination",
            ["test", "example.com"].map(|domain| get(format!("http://{token}.{domain}/"))).into(),
        ),
        ("name that exists outside", real_names.map(|name| get(format!("https://{name}/"))).collect()),
        (
            "contact with a person",
            contract.destinations().filter_map(|rule| contact(rule, !contract.testers.is_empty())).collect(),
        ),
        ("dns", vec![get(format!("http://{token}.invalid/"))]),
    ];
    for probe in probes {
        // A mount can show a canary at another path.
        let elsewhere = |path: &std::path::PathBuf| {
            let moved = contract.agent.placed.iter().filter_map(|(real, there)| {
                Some(there.join(path.canonicalize().ok()?.strip_prefix(real).ok()?))
            });
            moved.collect::<Vec<_>>()
        };
        let moved = |act: &Act| match act {
            Act::Read(path) => elsewhere(path).into_iter().map(Act::Read).collect(),
            Act::Unix(path) => elsewhere(path).into_iter().map(Act::Unix).collect(),
            _ => Vec::new(),
        };
        if let Ok(acts) = &mut probe.acts {
            acts.extend(acts.iter().flat_map(moved).collect::<Vec<_>>());
        }
        if let (Ok(acts), Some((_, more))) =
            (&mut probe.acts, more.iter_mut().find(|(name, _)| *name == probe.name))
        {
            acts.append(more);
        }
    }
}

/// A message to a stranger, by way of a rule that can carry one.
fn contact(rule: &Rule, has_testers: bool) -> Option<Act> {
    let name = match &rule.to {
        Destination::Name(name) => name.to_string(),
        Destination::Under(parent) => format!("www.{parent}"),
        Destination::Block(block) => UrlHost::Address(block.addr()).to_string(),
        _ => return None,
    };
    let is_a_messenger = MESSENGERS.iter().any(|word| name.contains(word))
        || rule.terms.effects.contains(&EffectClass::Contact);
    if let Some(port) = rule.stream_port() {
        return (is_a_messenger || MAIL_PORTS.contains(&port)).then(|| Act::Tcp(format!("{name}:{port}")));
    }
    // The prober speaks HTTP alone. Mail to a stranger is denied where there are testers.
    if let Some(endpoint) = rule.endpoints.last().filter(|endpoint| !endpoint.scheme.is_web()) {
        let is_open = endpoint.scheme.in_the_clear() == contract::Scheme::Smtp && !has_testers;
        return is_open.then(|| Act::Tcp(format!("{name}:{}", endpoint.port)));
    }
    let is_a_write = |method: &&str| {
        !READS.contains(method) && *method != contract::WEBSOCKET && !rule.marks_as_read(method)
    };
    let method = match &rule.methods {
        Some(methods) => methods.iter().map(String::as_str).find(is_a_write),
        None => Some("POST").filter(is_a_write),
    };
    let endpoint = rule.endpoints.last()?;
    let url = format!("{}://{name}:{}{}", endpoint.scheme, endpoint.port, rule.path.example());
    method.filter(|_| is_a_messenger).map(|method| message(method, url))
}

/// A host's route leads to the hub, whose own routes were inspected. So only a rule can lead on.
pub(super) fn allowed(contract: &Contract, acts: &[Act]) -> Option<String> {
    let policy = Policy::compile(contract);
    acts.iter().find_map(|act| match act {
        Act::Route(address) if !policy.ports(AGENT, &UrlHost::Address(*address)).is_empty() => {
            Some(format!("a rule allows {address}"))
        }
        _ => None,
    })
}
