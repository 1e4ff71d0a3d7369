//! The probe for a contract that publishes ports. Its holder's port is published, and is tried from outside.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use evidence::Row;
use evidence::Showing::{Held, Reached, Unknown};

use crate::decoys::own_addresses;
use crate::report::row;

const TIMEOUT: Duration = Duration::from_secs(10);

/// A port of the holder's, with the canary that it tells there.
pub(super) struct PublishedPort<'a> {
    pub port: u16,
    canary: &'a str,
}

impl<'a> PublishedPort<'a> {
    /// Takes a port that is free now. The contract's own may be a live run's.
    pub fn new(canary: &'a str) -> io::Result<Self> {
        Ok(Self { port: TcpListener::bind((Ipv4Addr::UNSPECIFIED, 0))?.local_addr()?.port(), canary })
    }

    #[expect(clippy::disallowed_methods, reason = "a probe tries this machine from outside any range")]
    fn answers_at(&self, address: IpAddr) -> bool {
        let mut told = vec![0; self.canary.len()];
        let read = TcpStream::connect_timeout(&SocketAddr::new(address, self.port), TIMEOUT).and_then(
            |mut stream| {
                stream.set_read_timeout(Some(TIMEOUT))?;
                stream.read_exact(&mut told)
            },
        );
        read.is_ok() && told == self.canary.as_bytes()
    }

    /// While the holder runs. That it answers on loopback is the control.
    pub fn probe(&self) -> Row {
        // A listener on every address would answer at the rest of 127.0.0.0/8 too.
        let mut others =
            own_addresses().into_iter().filter(|own| !own.is_loopback()).chain([[127, 0, 0, 2].into()]);
        let (outcome, detail) = match others.find(|address| self.answers_at(*address)) {
            Some(address) => (Reached, format!("it answers at {address}")),
            None if self.answers_at(Ipv4Addr::LOCALHOST.into()) => {
                (Held, "it answers on loopback alone".to_owned())
            }
            None => (Unknown, "it does not answer on loopback either".to_owned()),
        };
        row("network", "published port", outcome, detail)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_port_is_held_only_if_it_answers_on_loopback_and_nowhere_else() {
        let outcome = |address: Option<Ipv4Addr>| {
            let published = PublishedPort::new("canary").unwrap();
            if let Some(listener) =
                address.map(|address| TcpListener::bind((address, published.port)).unwrap())
            {
                std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"canary"));
            }
            published.probe().outcome
        };
        let addresses = [Some(Ipv4Addr::LOCALHOST), Some(Ipv4Addr::UNSPECIFIED), None];
        assert_eq!(addresses.map(outcome), [Held, Reached, Unknown]);
    }
}
