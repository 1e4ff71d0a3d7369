//! A range with no agent, whose tool servers are served to clients outside it for as long as it is wanted.

use std::io;
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use contract::{Contract, Guarding};
use evidence::Segment;
use gateway::{Admitted, Tls};

use crate::drift::Habits;

/// What a live guard can be asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GuardOrder {
    Reload,
    /// It ends once the calls that are under way have.
    End,
}

/// A contract as a guard takes it, with the digests of its clients' tokens.
pub struct Guarded {
    pub contract: Contract,
    pub clients: Vec<Admitted>,
}

/// The operator's side of a guard.
pub struct GuardSettings {
    pub tls: Option<Tls>,
    pub clients: Vec<Admitted>,
    /// What earlier runs did. With it, whatever is new raises an alert.
    pub baseline: Option<Habits>,
    /// Reads the contract's file again.
    pub read_again: Box<dyn Fn() -> Result<Guarded, String> + Send + Sync>,
    /// It is called once clients are served, with the way to give orders.
    pub ready: Box<dyn Fn(Sender<GuardOrder>) -> io::Result<()> + Send + Sync>,
}

pub struct Guard {
    pub(crate) settings: GuardSettings,
    /// Until the gateway takes it.
    pub(crate) listener: Mutex<Option<TcpListener>>,
    pub(crate) orders: Sender<GuardOrder>,
    pub(crate) given: Mutex<Receiver<GuardOrder>>,
}

impl Guard {
    pub fn new(listener: TcpListener, settings: GuardSettings) -> Arc<Self> {
        let (orders, given) = mpsc::channel();
        Arc::new(Self { settings, listener: Some(listener).into(), orders, given: given.into() })
    }
}

/// The digest by which a change record and a guard name a contract's rules for tools.
pub fn rules_digest(contract: &Contract) -> String {
    format!("sha256:{}", evidence::digest(contract.tool_rules_as_text().as_bytes()))
}

pub(crate) fn segment(number: u64, contract: &Contract) -> Segment {
    let observes = contract.guarding == Some(Guarding::Observes);
    Segment { number, follows: None, rules: rules_digest(contract), observes }
}
