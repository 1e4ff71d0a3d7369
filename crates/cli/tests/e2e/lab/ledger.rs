//! Servers that keep their own account of what they were sent, and of what they did.

use serde_json::{Value, json};

use super::{Lab, Server, until};

pub struct Ledger<'a> {
    lab: &'a Lab,
    _server: Server,
}

impl Lab {
    pub fn ledger(&self) -> Ledger<'_> {
        let mut node = self.root_command("node");
        node.arg("fixtures/ledger.js");
        let server = Server::start(node);
        until("the ledger's servers listen", || self.path("ledger.ready").exists());
        Ledger { lab: self, _server: server }
    }
}

impl Ledger<'_> {
    /// A contract's `upstreams`. Nothing listens for `closed.test`.
    pub fn upstreams() -> Value {
        let api = "http://127.0.0.1:8090";
        json!({ "api.test": api, "api.stripe.com": api, "closed.test": "http://127.0.0.1:9", "mail.test": "tcp://127.0.0.1:2525" })
    }

    pub fn entries(&self) -> Vec<Value> {
        self.lab.read("ledger.log").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// How many requests have had an effect.
    pub fn effects(&self) -> usize {
        self.entries().iter().filter(|entry| entry["acted"] == true).count()
    }
}
