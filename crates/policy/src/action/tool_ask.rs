//! A message to a tool server, as the gateway has read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use contract::Offering;

/// What a message asks of a tool server, with what the gateway remembers of that server.
#[derive(Clone, Debug, Default)]
pub struct ToolAsk {
    /// The server's name under `tools`.
    pub server: String,
    /// What it calls or reads. This is `None` for the protocol's own messages, such as a handshake.
    pub offering: Option<(Offering, String)>,
    /// What one of the protocol's own messages names, such as the resources of a subscription.
    pub mentions: Vec<(Offering, String)>,
    /// Each of its values that a trusted result has held, with that result's labels.
    pub trusted: BTreeMap<String, Vec<String>>,
    /// The task of a guard's client, which stands in place of the contract's.
    pub task: Option<Arc<str>>,
    /// The tool's definition has changed since it was first listed.
    pub has_changed: bool,
    /// Its server has not listed the tool in this run.
    pub is_unlisted: bool,
    /// How often this very call has been made before.
    pub repeats: u64,
    /// The gateway asks this itself, so it spends nothing of the run's budget.
    pub is_the_gateways: bool,
}

impl ToolAsk {
    /// The path by which rules select the message, such as `/bank/tools/pay`.
    pub fn path(&self) -> String {
        match &self.offering {
            Some((kind, name)) => kind.path(&self.server, name),
            None => format!("/{}", self.server),
        }
    }

    /// The segments of [`Self::path`].
    pub fn segments(&self) -> Vec<Vec<u8>> {
        self.path().split('/').skip(1).map(Vec::from).collect()
    }
}
