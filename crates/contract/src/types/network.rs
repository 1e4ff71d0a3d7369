//! Addresses and raw ports.

use std::fmt;
use std::net::Ipv4Addr;
use std::sync::Arc;

use ipnet::Ipv4Net;

use super::endpoint::parse_port;
use super::hostname::Hostname;
use super::mirror::Mirror;
use crate::syntax::{Parsed, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Protocol {
    Tcp,
    Udp,
    /// An echo request, whose port counts as 0.
    Icmp,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Tcp, Self::Udp, Self::Icmp];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
            Self::Icmp => "icmp",
        }
    }

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|protocol| protocol.name().eq_ignore_ascii_case(word))
    }
}

/// From `first` to `last`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ports {
    pub protocol: Protocol,
    pub first: u16,
    pub last: u16,
}

impl Ports {
    pub fn all(protocol: Protocol) -> Self {
        let is_echo = protocol == Protocol::Icmp;
        Self { protocol, first: u16::from(!is_echo), last: if is_echo { 0 } else { u16::MAX } }
    }

    pub fn one(protocol: Protocol, port: u16) -> Self {
        Self { protocol, first: port, last: port }
    }

    /// `5432`, `53/udp` or `8000-8100`.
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

#[derive(Clone, Debug)]
pub struct Network {
    pub name: String,
    pub block: Ipv4Net,
}

/// A host, as the others see it.
#[derive(Clone, Debug)]
pub struct Station {
    pub name: Hostname,
    pub names: Arc<[Hostname]>,
    pub http: Option<u16>,
    pub ports: Vec<Ports>,
    /// Every host can reach it, and none may.
    pub is_decoy: bool,
    /// Only the gateway reaches it.
    pub is_a_tool: bool,
    pub mirror: Option<Arc<Mirror>>,
    /// Never empty. One that is on no named network has a whole prefix.
    pub addresses: Vec<Ipv4Net>,
}

impl Station {
    /// Whether its names lead to its own address, where packets can reach it.
    pub fn is_direct(&self) -> bool {
        !self.ports.is_empty() || self.addresses.iter().any(|address| address.prefix_len() < 32)
    }

    pub fn address(&self) -> Ipv4Addr {
        self.addresses.first().map_or(Ipv4Addr::LOCALHOST, Ipv4Net::addr)
    }

    /// The TCP ports that the gateway serves for it, and that no packet passes.
    pub fn doors(&self) -> Vec<u16> {
        self.http.into_iter().flat_map(|own| [80, 443, own]).collect()
    }
}
