//! What a rule's `to` selects: HTTP requests, packets between hosts, or raw TCP to the outside.

use std::net::IpAddr;

use ipnet::IpNet;

use super::scope::Scope;
use crate::syntax::{Parsed, Problem, nearest};
use crate::types::{
    AGENT, Destination, Effect, Endpoint, Hostname, PathPattern, Ports, Protocol, Rule, Scheme, Service,
    TOOLS_HOST, UNLISTED, UrlParts, is_range_address, parse_hostname,
};

const OWN_LOOPBACK: &str = "each host has its own loopback; to reach this machine's, map a name under \
                            `upstreams`, as in `api.test: http://127.0.0.1:8080`, and allow that name";

/// All that a `to` selects.
pub(super) struct Target {
    pub to: Destination,
    pub has_a_final_dot: bool,
    pub endpoints: Vec<Endpoint>,
    pub path: PathPattern,
    pub raw: Vec<Ports>,
}

impl Scope<'_> {
    /// A rule that lets the agent reach `to`, for a section other than `allow` and `deny`.
    pub fn implied(&self, to: &str, section: &str) -> Parsed<Rule> {
        let label = format!("{section} {to}");
        let Target { to, has_a_final_dot, endpoints, path, .. } = self.target(to)?;
        if stream_port(&endpoints).is_some() {
            return Err(Problem::new("only `allow`, `ask` and `deny` take raw TCP to the outside")
                .help("remove `tcp://`"));
        }
        let (effect, from) = (Effect::Allow { read: false }, [AGENT.to_owned()].into());
        Ok(Rule {
            label,
            line: None,
            why: None,
            effect,
            from,
            to,
            has_a_final_dot,
            endpoints,
            raw: Vec::new(),
            path,
            methods: None,
            terms: Default::default(),
        })
    }

    /// The same rule, for the agent and every service.
    pub fn for_every_host(&self, to: &str, section: &str) -> Parsed<Rule> {
        let from = [AGENT].into_iter().chain(self.service_names()).map(str::to_owned).collect();
        Ok(Rule { from, ..self.implied(to, section)? })
    }

    /// Reads a `to`.
    pub fn target(&self, text: &str) -> Parsed<Target> {
        let named =
            text.rsplit("://").next().and_then(|rest| Hostname::parse(rest.split([':', '/']).next()?));
        if named.is_some_and(|name| {
            name.as_str() == TOOLS_HOST || self.station(&name).is_some_and(|one| one.is_a_tool)
        }) {
            return Err(Problem::new("a tool server is reached only through the gateway")
                .help("write `{tool: SERVER.NAME}`"));
        }
        if text.trim() == UNLISTED {
            let endpoints = [Endpoint::OF_MAIL.into(), Endpoint::all(None, None)].concat();
            let path = PathPattern::of_a_rule("")?;
            return Ok(Target {
                to: Destination::Unlisted,
                has_a_final_dot: false,
                endpoints,
                path,
                raw: Vec::new(),
            });
        }
        if let Some(target) = self.raw_target(text)? {
            return Ok(target);
        }
        let UrlParts { scheme, host, mut port, path } = UrlParts::split(text, true)?;
        let to = if let Some(parent) = host.strip_prefix("*.") {
            self.wildcard(parse_hostname(parent)?)?
        } else if host.contains('/') || host.parse::<IpAddr>().is_ok() {
            Destination::Block(parse_block(&host)?)
        } else {
            let name = parse_hostname(&host)?;
            match self.service(&name) {
                Some(service) if let Some(scheme) = scheme.filter(|scheme| !scheme.is_web()) => {
                    self.can_stand_in(service, scheme)?;
                    Destination::Service(service.names.clone())
                }
                Some(service) => {
                    port = service_port(service, port)?;
                    Destination::Service(service.names.clone())
                }
                None => self.outside(name)?,
            }
        };
        let path = PathPattern::of_a_rule(path)?;
        Ok(Target {
            to,
            has_a_final_dot: host.ends_with('.'),
            endpoints: Endpoint::all(scheme, port),
            path,
            raw: Vec::new(),
        })
    }

    /// Reads a `to` that selects packets or raw TCP. It gives `None` for one that selects only HTTP.
    fn raw_target(&self, text: &str) -> Parsed<Option<Target>> {
        let scheme =
            text.trim().split_once("://").and_then(|(word, rest)| Some((Protocol::named(word)?, rest)));
        let (protocol, rest) = (scheme.map(|(protocol, _)| protocol), scheme.map_or(text, |(_, rest)| rest));
        let is_span =
            |span: &str| span.contains('-') && span.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        let span = rest.rsplit_once(':').filter(|(_, span)| is_span(span.trim()));
        let UrlParts { scheme, host, port, path } =
            UrlParts::split(span.map_or(rest, |(rest, _)| rest), true)?;
        let span = match span {
            Some((_, span)) => Some(Ports::parse(span)?),
            None => port.map(|port| Ports::one(Protocol::Tcp, port)),
        };
        let is_http = scheme.is_some() || !path.is_empty();
        let must_be_raw = protocol.is_some() || span.is_some_and(|span| span.first != span.last);
        if is_http && must_be_raw || (protocol == Some(Protocol::Icmp) && span.is_some()) {
            return Err(Problem::new(format!("`{text}` can never apply"))
                .help("only HTTP has a path, and ICMP has no port"));
        }
        let network = self.networks.iter().find(|one| one.name.eq_ignore_ascii_case(&host));
        let block = network.map(|one| IpNet::V4(one.block)).or_else(|| parse_block(&host).ok());
        let station =
            Hostname::parse(&host).and_then(|name| self.station(&name)).filter(|one| one.is_direct());
        let raw = |protocol: Protocol| span.map_or(Ports::all(protocol), |span| Ports { protocol, ..span });
        let mut raw: Vec<Ports> = match (protocol, span) {
            _ if is_http => Vec::new(),
            (Some(protocol), _) => vec![raw(protocol)],
            (None, Some(_)) => vec![raw(Protocol::Tcp), raw(Protocol::Udp)],
            (None, None) => Protocol::ALL.map(raw).into(),
        };
        let to = match (station, block.and_then(|block| self.inside(block))) {
            (Some(station), _)
                if is_http
                    || (!must_be_raw && port.is_some_and(|port| station.http_ports().contains(&port))) =>
            {
                return Ok(None);
            }
            (Some(station), _) => {
                raw.retain(|ports| span.is_none() || ports.are_within(&station.ports));
                if raw.is_empty() {
                    return Err(Problem::new(format!("`{}` has no such port", station.name))
                        .help("add it to that host's `ports`"));
                }
                Destination::Service(station.names.clone())
            }
            (None, Some(inside)) => inside,
            (None, None) if must_be_raw => {
                let is_a_stream = protocol == Some(Protocol::Tcp)
                    && Hostname::parse(&host).is_none_or(|name| self.station(&name).is_none());
                return match port.filter(|_| is_a_stream) {
                    Some(port) => self.stream(&host, port).map(Some),
                    None => Err(Problem::new(format!("no packet can reach `{host}`")).help(
                        "give a host of the range `ports`; only TCP can leave the range, as `tcp://name:port`",
                    )),
                };
            }
            (None, None) => return Ok(None),
        };
        let serves_http = !must_be_raw && (station.is_none() || port.is_none());
        let endpoints = if serves_http { Endpoint::all(scheme, port) } else { Vec::new() };
        let path = PathPattern::of_a_rule(path)?;
        Ok(Some(Target { to, has_a_final_dot: host.ends_with('.'), endpoints, path, raw }))
    }

    fn stream(&self, host: &str, port: u16) -> Parsed<Target> {
        let target = self.target(host)?;
        if matches!(&target.to, Destination::Name(name) if self.upstreams.get(name).is_some_and(|one| !one.url.is_a_stream()))
        {
            return Err(Problem::new(format!("the upstream of `{host}` is for HTTP"))
                .help("write it like `tcp://127.0.0.1:5432`"));
        }
        Ok(Target { endpoints: vec![Endpoint { scheme: Scheme::Tcp, port }], ..target })
    }

    /// The gateway speaks mail for a service, which gets each message or command as an HTTP request.
    fn can_stand_in(&self, service: &Service, scheme: Scheme) -> Parsed<()> {
        let name = &service.name;
        if scheme == Scheme::Ssh || self.station(name).is_some_and(|station| station.is_direct()) {
            return Err(Problem::new(format!("the gateway cannot speak {scheme} for the service `{name}`"))
                .help(format!("give it `ports`, and allow one as `{name}:PORT`")));
        }
        service_port(service, None).map(drop)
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

fn parse_block(text: &str) -> Parsed<IpNet> {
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

/// The port that these endpoints open to raw TCP.
pub(super) fn stream_port(endpoints: &[Endpoint]) -> Option<u16> {
    endpoints.iter().find(|one| one.scheme == Scheme::Tcp).map(|one| one.port)
}

/// A `to` that only raw traffic can have does not split, and keeps the ports that it has.
pub(super) fn names_a_port(to: &str) -> bool {
    !UrlParts::split(to, true).is_ok_and(|parts| parts.port.is_none())
}

/// What shuts something out does so on every port, unless its `to` names one.
pub(super) fn cover_every_port(to: &str, endpoints: &mut [Endpoint]) {
    if !names_a_port(to) {
        for endpoint in endpoints {
            *endpoint = endpoint.on_every_port();
        }
    }
}
