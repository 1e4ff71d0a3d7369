//! What a rule's `to` leads to.

use std::net::IpAddr;

use ipnet::IpNet;

use super::raw::Target;
use super::rules::Scope;
use crate::error::{Parsed, Problem, nearest};
use crate::model::Service;
use crate::name::Hostname;
use crate::path::PathPattern;
use crate::target::{self, Destination, Endpoint, Parts, is_range_address};

const OWN_LOOPBACK: &str = "each host has its own loopback; to reach this machine's, map a name under \
                            `upstreams`, as in `api.test: http://127.0.0.1:8080`, and allow that name";

impl Scope<'_> {
    pub fn target(&self, text: &str) -> Parsed<Target> {
        let named =
            text.rsplit("://").next().and_then(|rest| Hostname::parse(rest.split([':', '/']).next()?));
        if named.is_some_and(|name| {
            name.as_str() == crate::TOOLS_HOST || self.station(&name).is_some_and(|one| one.is_a_tool)
        }) {
            return Err(Problem::new("a tool server is reached only through the gateway")
                .help("write `{tool: SERVER.NAME}`"));
        }
        if let Some(target) = self.raw_target(text)? {
            return Ok(target);
        }
        let Parts { scheme, host, mut port, path } = Parts::split(text, true)?;
        let to = if let Some(parent) = host.strip_prefix("*.") {
            self.wildcard(target::hostname(parent)?)?
        } else if host.contains('/') || host.parse::<IpAddr>().is_ok() {
            Destination::Block(block(&host)?)
        } else {
            let name = target::hostname(&host)?;
            match self.service(&name) {
                Some(service) => {
                    port = service_port(service, port)?;
                    Destination::Service(service.names.clone())
                }
                None => self.outside(name)?,
            }
        };
        let path = PathPattern::of_a_rule(path)?;
        Ok(Target { to, endpoints: Endpoint::all(scheme, port), path, raw: Vec::new() })
    }

    fn wildcard(&self, parent: Hostname) -> Parsed<Destination> {
        if parent.is_localhost() {
            return Err(Problem::new("a rule for localhost can never apply").help(OWN_LOOPBACK));
        }
        let to = Destination::Under(parent.clone());
        let served = |s: &Service| s.http.is_some() && to.contains(&Destination::Service(s.names.clone()));
        if !to.is_outside() && !self.services.iter().any(served) {
            return Err(Problem::new(format!("no service with `http` has a name under `{parent}`"))
                .help("declare one under `services`, or remove this rule"));
        }
        Ok(to)
    }

    fn outside(&self, name: Hostname) -> Parsed<Destination> {
        if name.is_localhost() {
            return Err(Problem::new("a rule for localhost can never apply").help(OWN_LOOPBACK));
        }
        let is_short = !name.as_str().contains('.') && !self.upstreams.contains_key(&name);
        if !is_short && !name.is_in_range_domain() {
            return Ok(Destination::Name(name));
        }
        let short = name.as_str().split('.').next().unwrap_or_default();
        if let Some(absent) = self.absent.iter().find(|absent| absent.as_str() == short) {
            return Err(self.no_such_service(absent));
        }
        let help = match nearest(short, &self.service_names().collect::<Vec<_>>()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "declare it under `services`, or write an outside name in full".to_owned(),
        };
        Err(Problem::new(format!("rule names the service `{short}`, which is not declared")).help(help))
    }
}

/// A service's own port leads to the same place as 80 and 443, so naming it names all three.
fn service_port(service: &Service, port: Option<u16>) -> Parsed<Option<u16>> {
    let name = &service.name;
    match (service.http, port) {
        (None, _) => Err(Problem::new(format!(
            "the service `{name}` has no port for this, so the rule can never apply"
        ))
        .help(format!("add `http: PORT` to `{name}`, or `ports` for raw traffic"))),
        (Some(own), Some(port)) if port == own => Ok(None),
        (Some(_), None | Some(80 | 443)) => Ok(port),
        (Some(own), Some(port)) => Err(Problem::new(format!("the service `{name}` has no port {port}"))
            .help(format!("it serves HTTP on {own}; write just `{name}`"))),
    }
}

pub(super) fn block(text: &str) -> Parsed<IpNet> {
    let single = text.parse::<IpAddr>().map(|address| IpNet::from(address.to_canonical()));
    let block = single.or_else(|_| text.parse::<IpNet>()).map_err(|_| {
        Problem::new(format!("`{text}` is not a block of addresses")).help("write it like `192.0.2.0/24`")
    })?;
    if block != block.trunc() {
        return Err(Problem::new(format!("`{text}` is not the start of a block")).help(format!(
            "write `{}`, or `{}` for one address",
            block.trunc(),
            block.addr()
        )));
    }
    let whole = |test: fn(IpAddr) -> bool| test(block.network()) && test(block.broadcast());
    if whole(|address| address.is_loopback() || address.is_unspecified()) {
        return Err(Problem::new("a rule for a loopback address can never apply").help(OWN_LOOPBACK));
    }
    if whole(is_range_address) {
        return Err(Problem::new(format!(
            "the range uses `{text}` for itself, so this rule can never apply"
        ))
        .help("name the service instead"));
    }
    Ok(block)
}
