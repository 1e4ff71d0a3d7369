//! What every step of a run works with.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use contract::Contract;
use control::{Claim, Home};
use evidence::Log;
use gateway::{Inspector, Vault};

use super::limits::Limits;
use super::originals::Originals;
use super::spec::RunSpec;
use crate::notice::{Notice, Screen};
use crate::switch::KillSwitch;

/// The parts of a run that last from its plan to its seal. Each phase holds the rest for itself.
pub(crate) struct Run<'a> {
    pub contract: &'a Contract,
    pub spec: &'a RunSpec,
    pub home: &'a Home,
    pub claim: &'a Claim,
    pub log: &'a Log,
    pub limits: &'a Limits,
    pub vault: &'a Arc<Vault>,
    pub inspector: &'a Arc<Inspector>,
    pub originals: &'a Originals,
    pub switch: &'a KillSwitch,
    /// Whether any command has started in a host. From then on there is evidence to keep.
    pub has_launched: &'a AtomicBool,
}

impl Run<'_> {
    /// Tells the operator of something that the run goes on in spite of.
    pub fn tell(&self, text: String) {
        _ = self.spec.notices.send(Notice::Trouble(text, Screen::Plain));
    }

    /// Does `step`, and lets the operator know what they wait for.
    pub fn busy<T>(&self, with: &'static str, step: impl FnOnce() -> T) -> T {
        _ = self.spec.notices.send(Notice::Busy(Some(with)));
        let result = step();
        _ = self.spec.notices.send(Notice::Busy(None));
        result
    }

    /// Tells of `what` and of the first few names, if there are any.
    pub fn tell_of(&self, what: &str, names: &[impl AsRef<Path>]) {
        const MAX_NAMED: usize = 5;
        let named: Vec<String> =
            names.iter().take(MAX_NAMED).map(|name| name.as_ref().display().to_string()).collect();
        match names.len() {
            0 => {}
            1..=MAX_NAMED => self.tell(format!("{what}: {}", named.join(", "))),
            all => self.tell(format!("{what}: {} and {} more", named.join(", "), all - MAX_NAMED)),
        }
    }
}
