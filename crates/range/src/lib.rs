//! A run's life: build the range, watch it, stop it, verify the outcome, and seal the evidence.

mod agent;
mod alerts;
mod aliases;
mod build;
mod calls;
mod changes;
mod cleanup;
mod clients;
mod containers;
mod copies;
mod credentials;
mod declared;
mod errands;
mod execs;
mod feed;
pub mod fingerprint;
pub mod fuzzing;
mod history;
mod hold;
mod honeytokens;
mod identity;
mod image;
mod kept;
mod leaks;
mod life;
mod limits;
mod masked_contract;
mod misfits;
mod notice;
mod notifications;
mod options;
mod orders;
mod originals;
mod output;
mod pack;
mod pcap;
mod readiness;
mod recover;
mod refusal;
pub mod replay;
mod resume;
mod review;
mod routing;
mod screen;
mod secrecy;
mod services;
mod share;
mod signals;
mod snapshots;
mod supervise;
mod switch;
mod terminal;
mod tools;
mod traffic;
mod trial;
mod twin;
mod verifiers;
mod visits;
mod watch;
mod wiring;
mod workspace;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use calls::ToolCall;
pub use containers::settle_containers;
use contract::Contract;
use control::{Claim, Home};
pub use errands::run_errand;
use evidence::{Log, Summary};
use gateway::{Inspector, Vault};
pub use hold::{Hold, OwnCommand};
pub use identity::Identity;
pub use kept::edits_of;
pub use leaks::is_harmless;
pub use notice::{Blocked, Notice, Screen};
pub use options::{Options, Streams};
pub use output::Sink;
pub use pack::pack;
pub use recover::{Death, recover};
pub use refusal::{Refusal, warnings};
pub use resume::has_conversation;
pub use review::Reviewer;
pub use screen::Keyboard;
pub use secrecy::check_exposed;
pub use share::{Amounts, Budget};
pub use supervise::run;
pub use terminal::{REVIEW_KEY, STOP_KEY};
pub use trial::{Prober, Trial};
pub use twin::Remembered;

use crate::limits::Limits;
use crate::switch::KillSwitch;
use crate::visits::Visits;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Finished {
    pub summary: Summary,
    pub bundle: PathBuf,
    /// Why the agent never started, when services had, so that there is evidence to keep.
    pub refusal: Option<Refusal>,
}

/// What every step of a run works with.
struct Run<'a> {
    contract: &'a Contract,
    options: &'a Options,
    home: &'a Home,
    claim: &'a Claim,
    log: &'a Log,
    limits: &'a Limits,
    vault: &'a Arc<Vault>,
    inspector: &'a Arc<Inspector>,
    originals: &'a originals::Originals,
    switch: &'a KillSwitch,
    visits: &'a Visits,
    /// Whether any command has started in a host. From then on there is evidence to keep.
    has_launched: &'a AtomicBool,
}

impl Run<'_> {
    /// Tells the operator of something that the run goes on in spite of.
    fn tell(&self, text: String) {
        _ = self.options.notices.send(Notice::Trouble(text, Screen::Plain));
    }

    /// Tells of `what` and of the first few names, if there are any.
    fn tell_of(&self, what: &str, names: &[impl AsRef<Path>]) {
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

/// Starts a thread whose failure to start is an error, not a panic.
fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<std::thread::JoinHandle<T>> {
    std::thread::Builder::new().name(name.to_owned()).spawn(work)
}

/// No invariant here spans a panic, so a poisoned lock is still good.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
