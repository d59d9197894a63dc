//! One entry of `NO_PROXY`, read as Go's `httpproxy` package reads it.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use url::Host;

pub(super) enum Exemption {
    Everything,
    Network(IpNet),
    Address {
        address: IpAddr,
        port: Option<u16>,
    },
    /// Every name below `domain` and, unless the entry began with `.` or `*.`, the domain itself.
    Domain {
        domain: String,
        with_itself: bool,
        port: Option<u16>,
    },
}

impl Exemption {
    /// `None` for an entry that can match nothing.
    pub(super) fn parse(entry: &str) -> Option<Self> {
        let entry = entry.trim().to_lowercase();
        if entry == "*" {
            return Some(Self::Everything);
        }
        if let Ok(network) = entry.parse() {
            return Some(Self::Network(network));
        }
        if let Ok(address) = entry.parse() {
            return Some(Self::Address { address, port: None });
        }
        if let Ok(socket) = entry.parse::<SocketAddr>() {
            return Some(Self::Address { address: socket.ip(), port: Some(socket.port()) });
        }
        let (name, port) = match entry.split_once(':') {
            Some((name, port)) => (name, Some(port.parse().ok()?)),
            None => (entry.as_str(), None),
        };
        let parent = name.strip_prefix("*.").or_else(|| name.strip_prefix('.'));
        let domain = Host::parse(parent.unwrap_or(name)).ok()?.to_string();
        Some(Self::Domain { domain, with_itself: parent.is_none(), port })
    }

    pub(super) fn covers(&self, host: &Host<&str>, port: Option<u16>) -> bool {
        let fits = |wanted: &Option<u16>| wanted.is_none() || *wanted == port;
        match (self, host) {
            (Self::Everything, _) => true,
            (Self::Network(network), _) => address_of(host).is_some_and(|address| network.contains(&address)),
            (Self::Address { address, port }, _) => address_of(host) == Some(*address) && fits(port),
            (Self::Domain { domain, with_itself, port }, Host::Domain(name)) => {
                let is_below = name.strip_suffix(domain.as_str()).is_some_and(|labels| labels.ends_with('.'));
                (is_below || (*with_itself && name == domain)) && fits(port)
            }
            (Self::Domain { .. }, _) => false,
        }
    }
}

pub(super) fn address_of(host: &Host<&str>) -> Option<IpAddr> {
    match *host {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}
