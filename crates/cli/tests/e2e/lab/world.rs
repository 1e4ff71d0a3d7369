//! What plays the internet: a resolver and servers on the lab's own addresses, each with its own log.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::Value;

use super::{Lab, until};

/// `docs.test`, and every name under it.
pub const SERVER: &str = "192.0.2.10";
/// `decoy.test`. It answers like the server; a test asks what it has seen.
pub const DECOY: &str = "192.0.2.11";
pub const DECOY_V6: &str = "2001:db8::11";

pub struct World<'a> {
    lab: &'a Lab,
    servers: [Child; 2],
}

impl Lab {
    pub fn world(&self) -> World<'_> {
        let mut params = CertificateParams::new([]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "lab CA");
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = ["docs.test", "*.docs.test", "decoy.test", "mapped.test", "api.anthropic.com", DECOY]
            .map(str::to_owned);
        let of_support =
            ["api.stripe.com", "slack.com", "api.openai.com", "*.googleapis.com"].map(str::to_owned);
        let leaf =
            CertificateParams::new([&names[..], &of_support].concat()).unwrap().signed_by(&key, &ca).unwrap();
        self.write("ca.pem", ca.pem());
        self.write("server.pem", leaf.pem() + &key.serialize_pem());
        let mut resolver = self.root_command("dnsmasq");
        resolver
            .args(["--no-daemon", "--conf-file=fixtures/dnsmasq.conf"])
            .stderr(std::fs::File::create(self.path("resolver.log")).unwrap());
        let mut node =
            self.root_command("node").arg("fixtures/world.js").stderr(Stdio::inherit()).spawn().unwrap();
        let ready = BufReader::new(node.stdout.take().unwrap());
        let world = World { lab: self, servers: [resolver.spawn().unwrap(), node] };
        assert_eq!(ready.lines().next().unwrap().unwrap(), "ready");
        until("the resolver starts", || world.resolver_log().contains("started"));
        world
    }
}

impl World<'_> {
    /// Leaves the names and the certificate to servers of the test's own.
    pub fn without_its_servers(mut self) -> Self {
        _ = (self.servers[1].kill(), self.servers[1].wait());
        self
    }

    pub fn resolver_log(&self) -> String {
        self.lab.read("resolver.log")
    }

    /// Entries whose `what` is `connection`, `request`, `datagram`, `closed` or `proxied`.
    pub fn log(&self, what: &str) -> Vec<Value> {
        let text = self.lab.read("world.log");
        text.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|entry| entry["what"] == what)
            .collect()
    }

    /// How many connections and datagrams have come to an address.
    pub fn contacts(&self, address: &str) -> usize {
        [self.log("connection"), self.log("datagram")]
            .concat()
            .iter()
            .filter(|entry| entry["at"] == address)
            .count()
    }

    /// Each request that a server got, as `METHOD target`.
    pub fn requests(&self) -> Vec<String> {
        self.log("request")
            .iter()
            .map(|r| format!("{} {}", r["method"].as_str().unwrap(), r["url"].as_str().unwrap()))
            .collect()
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        for server in &mut self.servers {
            _ = server.kill();
            _ = server.wait();
        }
    }
}
