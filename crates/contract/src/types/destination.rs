//! Where a rule points.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::hostname::Hostname;

/// How a rule under `ask` names [`Destination::Unlisted`].
pub const UNLISTED: &str = "@unlisted";

/// The hosts that a rule's `to` selects.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Destination {
    /// A service, with all its names: a rule that selects one name selects them all.
    Service(Arc<[Hostname]>),
    /// One name outside the range.
    Name(Hostname),
    /// Every name under this one.
    Under(Hostname),
    /// Every name outside the range at which no other rule lets the host do anything.
    Unlisted,
    /// A block of addresses outside the range.
    Block(IpNet),
    /// A block that overlaps a named network, and the hosts that have an address in it.
    Inside { block: ipnet::Ipv4Net, members: Arc<[Hostname]> },
}

impl Destination {
    /// Whether this selects every host that `inner` does.
    pub fn contains(&self, inner: &Self) -> bool {
        match (self, inner) {
            (Self::Under(parent), Self::Service(names)) => names.iter().any(|n| n.is_under(parent.as_str())),
            (Self::Service(names), Self::Name(name)) => names.contains(name),
            (Self::Under(parent), Self::Name(name)) => name.is_under(parent.as_str()),
            (Self::Under(parent), Self::Under(name)) => name == parent || name.is_under(parent.as_str()),
            (Self::Unlisted, Self::Name(_) | Self::Under(_)) => true,
            (Self::Block(outer), Self::Block(inner)) => outer.contains(inner),
            (Self::Inside { block: outer, .. }, Self::Inside { block, .. }) => outer.contains(block),
            (Self::Inside { members, .. }, Self::Service(names)) => {
                members.iter().any(|one| names.contains(one))
            }
            _ => self == inner,
        }
    }

    /// Whether traffic to it may leave the range.
    pub fn is_outside(&self) -> bool {
        match self {
            Self::Service(_) | Self::Inside { .. } => false,
            Self::Under(parent) => !parent.is_in_range_domain(),
            Self::Name(_) | Self::Unlisted | Self::Block(_) => true,
        }
    }
}

/// Whether a range uses the address for its own hosts and names.
pub fn is_range_address(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => matches!(address.octets(), [198, 18 | 19, ..]),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}
