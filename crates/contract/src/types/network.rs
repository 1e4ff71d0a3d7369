//! Addresses and raw ports.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::Arc;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::endpoint::parse_port;
use super::hostname::Hostname;
use super::mirror::Mirror;
use crate::syntax::{Parsed, Problem};

/// What can pass between hosts beside HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Protocol {
    /// TCP.
    Tcp,
    /// UDP.
    Udp,
    /// An echo request, whose port counts as 0.
    Icmp,
}

impl Protocol {
    /// Every protocol.
    pub const ALL: [Self; 3] = [Self::Tcp, Self::Udp, Self::Icmp];

    /// The contract's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
            Self::Icmp => "icmp",
        }
    }

    /// The protocol that has this word, in any letter case.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|protocol| protocol.name().eq_ignore_ascii_case(word))
    }
}

/// A span of ports of one protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports {
    /// Their protocol.
    pub protocol: Protocol,
    /// The lowest port.
    pub first: u16,
    /// The highest port, which is included.
    pub last: u16,
}

impl Ports {
    /// Every port of the protocol.
    pub fn all(protocol: Protocol) -> Self {
        let is_echo = protocol == Protocol::Icmp;
        Self { protocol, first: u16::from(!is_echo), last: if is_echo { 0 } else { u16::MAX } }
    }

    /// A single port.
    pub fn one(protocol: Protocol, port: u16) -> Self {
        Self { protocol, first: port, last: port }
    }

    /// Parses `5432`, `53/udp` or `8000-8100`.
    pub(crate) fn parse(text: &str) -> Parsed<Self> {
        let (span, word) = text.trim().split_once('/').unwrap_or((text.trim(), "tcp"));
        let protocol = Protocol::named(word).filter(|protocol| *protocol != Protocol::Icmp);
        let protocol = protocol.ok_or_else(|| {
            Problem::new(format!("unknown protocol `{word}`")).help("write `5432`, `53/udp` or `8000-8100`")
        })?;
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        match (parse_port(first)?, parse_port(last)?) {
            (first, last) if first <= last => Ok(Self { protocol, first, last }),
            _ => Err(Problem::new(format!("`{span}` runs backwards")).help("put the lower port first")),
        }
    }

    /// Whether one of the spans in `outer` holds all of these ports.
    pub fn are_within(self, outer: &[Self]) -> bool {
        outer
            .iter()
            .any(|one| one.protocol == self.protocol && one.first <= self.first && self.last <= one.last)
    }
}

impl fmt::Display for Ports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.first == self.last {
            true => write!(f, "{}/{}", self.first, self.protocol.name()),
            false => write!(f, "{}-{}/{}", self.first, self.last, self.protocol.name()),
        }
    }
}

/// One entry of `networks`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    /// Its name, in lower case.
    pub name: String,
    /// Its addresses.
    pub block: Ipv4Net,
}

/// A host as the others see it: its names, its addresses and its ports.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Station {
    /// Its own name.
    pub name: Hostname,
    /// Every name that it answers to.
    pub names: Arc<[Hostname]>,
    /// The port that it serves plain HTTP on.
    pub http: Option<u16>,
    /// The ports that it declares for raw traffic.
    pub ports: Vec<Ports>,
    /// It is a decoy, so every host can reach it, and doing so is a violation.
    pub is_decoy: bool,
    /// It is there only in some stages, and in the others its names are real.
    pub stands_in: bool,
    /// It is a tool server, which only the gateway reaches.
    pub is_a_tool: bool,
    /// What it holds, if it is a mirror.
    pub mirror: Option<Arc<Mirror>>,
    /// Its addresses, of which there is at least one. On no named network it has one, as a `/32`.
    pub addresses: Vec<Ipv4Net>,
}

impl Station {
    /// Whether its names lead to its own address, where packets can reach it.
    pub fn is_direct(&self) -> bool {
        !self.ports.is_empty() || self.addresses.iter().any(|address| address.prefix_len() < 32)
    }

    /// Its first address.
    pub fn address(&self) -> Ipv4Addr {
        self.addresses.first().map_or(Ipv4Addr::LOCALHOST, Ipv4Net::addr)
    }

    /// The TCP ports that the gateway serves for it, and that no packet passes.
    pub fn http_ports(&self) -> Vec<u16> {
        self.http.into_iter().flat_map(|own| [80, 443, own]).collect()
    }
}
