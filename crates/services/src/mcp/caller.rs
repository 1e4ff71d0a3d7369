//! Takes the agent's place in a twin's run, and makes the tool calls that it is given. The gateway records
//! what becomes of each.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;

use contract::{DirectCall, Verbatim};
use serde_json::{Value, json};

use super::shim::Shim;

/// A list with more pages is not followed.
const MAX_PAGES: usize = 100;

/// Makes the calls in order. Each of `calls` is a [`DirectCall`] as JSON.
pub fn call(calls: &[String]) -> io::Result<()> {
    let mut clients = BTreeMap::new();
    for call in calls {
        let DirectCall { server, tool, arguments } = serde_json::from_str(call)?;
        let client = match clients.entry(server) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let client = Client::greet(new.key())?;
                new.insert(client)
            }
        };
        if let Some(name) = tool {
            client.ask("tools/call", json!({ "name": name, "arguments": arguments }));
        }
    }
    Ok(())
}

struct Client {
    shim: Shim,
    asked: u64,
}

impl Client {
    /// Shakes hands and lists the tools, as an agent would.
    fn greet(server: &str) -> io::Result<Self> {
        let mut client = Self { shim: Shim::to(server)?, asked: 0 };
        let about = json!({ "name": "proofrange", "version": env!("CARGO_PKG_VERSION") });
        client.ask(
            "initialize",
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about }),
        );
        client.shim.pass(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).into());
        let mut page = json!({});
        for _ in 0..MAX_PAGES {
            let answer = client.ask("tools/list", page);
            let Some(cursor) = answer.pointer("/result/nextCursor").filter(|next| next.is_string()) else {
                break;
            };
            page = json!({ "cursor": cursor });
        }
        Ok(client)
    }

    fn ask(&mut self, method: &str, params: Value) -> Verbatim {
        self.asked += 1;
        self.shim
            .pass(&json!({ "jsonrpc": "2.0", "id": self.asked, "method": method, "params": params }).into())
    }
}
