//! Loopback ports that stay ours while their server is down.

use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the kernel's ephemeral range, so that no outgoing connection lands on one.
const PORTS: Range<u16> = 12_000..32_000;

/// A TCP port, claimed against other test processes by holding the UDP port of the same number.
#[derive(Debug)]
pub struct Port {
    address: SocketAddr,
    _claim: UdpSocket,
}

impl Port {
    /// Picks a free one at random.
    pub fn claim() -> Self {
        let random = RandomState::new();
        (0..1000)
            .map(|attempt| random.hash_one(attempt) % PORTS.len() as u64)
            .find_map(|offset| Self::try_claim(PORTS.start + offset as u16))
            .expect("a free loopback port")
    }

    fn try_claim(number: u16) -> Option<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, number));
        let claim = UdpSocket::bind(address).ok()?;
        TcpListener::bind(address).ok()?;
        Some(Self {
            address,
            _claim: claim,
        })
    }

    /// On 127.0.0.1.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn number(&self) -> u16 {
        self.address.port()
    }
}
