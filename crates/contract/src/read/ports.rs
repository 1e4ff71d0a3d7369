//! `agent.publish` and `agent.host_ports`: the ports that the agent shares with this machine's loopback.

use super::scope::Scope;
use crate::syntax::{Node, Parsed};
use crate::types::{
    AGENT, Contract, Destination, Effect, HostPort, Isolation, Published, Rule, Stage, Upstream, Url,
    UrlHost, parse_hostname, parse_port,
};

pub(super) fn published(agent: &Node) -> Parsed<Vec<Published>> {
    let mut all: Vec<Published> = Vec::new();
    for node in agent.items("publish") {
        let port = node.parsed(Published::read)?;
        match all.iter().find(|other| other.outer == port.outer) {
            Some(other) if *other == port => {}
            Some(_) => return Err(node.problem(format!("port {} is published twice", port.outer))),
            None => all.push(port),
        }
    }
    Ok(all)
}

/// Each is a rule for raw TCP to a name of its own, with an upstream on this machine.
pub(super) fn add_host_ports(contract: &mut Contract, agent: &Node, scope: &Scope<'_>) -> Parsed<()> {
    for node in agent.items("host_ports") {
        let port = node.parsed(parse_port)?;
        if contract.stage == Stage::Closed {
            return Err(node
                .problem("this machine is outside the range, and the stage is `closed`")
                .help("run the server as a service, or set `stage: gated` or `stage: bounded`"));
        } else if contract.agent.isolation != Isolation::Namespaces {
            return Err(node
                .problem("`host_ports` works only with `isolation: namespaces`")
                .help("give the server a name under `upstreams`, and allow `tcp://NAME:PORT`"));
        } else if contract.published.iter().any(|own| own.inner == port || own.outer == port) {
            return Err(node.problem(format!("port {port} is published too, so it would lead in a circle")));
        } else if contract.host_ports.iter().any(|own| own.port == port) {
            continue;
        }
        let name = parse_hostname(&format!("port-{port}.this-machine.internal"))?;
        let target = scope.target(&format!("tcp://{name}:{port}"))?;
        contract.rules.push(Rule {
            label: format!("host_ports localhost:{port}"),
            line: Some(node.span.line),
            why: Some("it is a server on this machine".to_owned()),
            effect: Effect::Allow { read: false },
            from: [AGENT.to_owned()].into(),
            to: Destination::Name(name.clone()),
            has_a_final_dot: false,
            endpoints: target.endpoints,
            raw: target.raw,
            path: target.path,
            methods: None,
            terms: Default::default(),
        });
        let url = Url::stream(UrlHost::Name(parse_hostname("localhost")?), port);
        contract.upstreams.insert(name.clone(), Upstream { url, ca: None });
        contract.host_ports.push(HostPort { port, name });
    }
    Ok(())
}
