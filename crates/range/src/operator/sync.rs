//! Carries out `sync`: the user's later edits pass the same search for secrets as the workspace did.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use edits::{Door, Synced, Work};
use evidence::Event;
use sandbox::{Found, Treatment};

use super::CLOSED;
use super::known_secrets::KnownSecrets;
use crate::host::hosts::Hosts;
use crate::mode::Mode;
use crate::run::context::Run;
use crate::threads::lock;
use crate::workspace::make::treatment;
use crate::workspace::secrecy::Secrets;

/// Who asks, whether they insist, and where the answer goes.
type Asking = (String, bool, mpsc::Sender<Result<Synced, String>>);

/// It is open while the agent runs. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Syncs(Arc<Mutex<Option<mpsc::Sender<Asking>>>>);

impl Syncs {
    pub fn ask(&self, by: String, insists: bool) -> Result<Synced, String> {
        let (answer, answered) = mpsc::channel();
        lock(&self.0).as_ref().and_then(|open| open.send((by, insists, answer)).ok()).ok_or(CLOSED)?;
        answered.recv().map_err(|_| CLOSED)?
    }

    /// Serves for as long as `wait` takes. Nothing is written to the workspace once this has returned.
    pub fn serve_during<T>(&self, run: &Run<'_>, hosts: &Hosts, work: &Work, wait: impl FnOnce() -> T) -> T {
        if !matches!(run.spec.mode, Mode::Plain { .. }) {
            return wait();
        }
        let ((open, asked), owner) = (mpsc::channel::<Asking>(), hosts.ids.owner());
        let serve = move || {
            let (mut sender, known) = (None, KnownSecrets::at_the_start(run, work));
            for (by, insists, answer) in asked {
                let door = AtTheDoor { run, secrets: Secrets::of(run), known: &known, by };
                let sent = match sender.get_or_insert_with(|| work.sender(&run.home.applied(), owner)) {
                    Ok(sender) => sender.send(&door, insists).map_err(|error| error.to_string()),
                    Err(error) => Err(error.to_string()),
                };
                _ = answer.send(sent);
            }
        };
        std::thread::scope(|scope| {
            if std::thread::Builder::new().name("sync".to_owned()).spawn_scoped(scope, serve).is_ok() {
                *lock(&self.0) = Some(open);
            }
            let result = wait();
            lock(&self.0).take();
            result
        })
    }
}

struct AtTheDoor<'a> {
    run: &'a Run<'a>,
    secrets: Secrets<'a>,
    known: &'a KnownSecrets,
    by: String,
}

impl Door for AtTheDoor<'_> {
    fn refusal(&self, found: &Found<'_>) -> Option<String> {
        if self.run.switch.reason().is_some() {
            return Some("the run was stopped".to_owned());
        } else if found.is_file() && found.stat.st_nlink > 1 {
            return Some("it is a hard link, whose other names could be secret".to_owned());
        }
        let judge = |found: &Found<'_>| {
            let treatment =
                treatment(self.run, &self.secrets, contract::AGENT, &self.run.contract.agent, found);
            self.known.learn(found, &treatment);
            treatment
        };
        if !found.is_file() && !found.is_folder() {
            // A link gives its name to the file that it leads to.
            _ = sandbox::survey(found.path, |target| (judge(target), false).1);
        }
        match judge(found) {
            Treatment::Copy if self.known.are_in(found) => {
                Some("it holds a secret that was withheld under another name".to_owned())
            }
            Treatment::Copy => None,
            Treatment::Withhold(why) => Some(why.to_owned()),
            Treatment::Replace(..) => {
                Some("it holds a secret, or settings that the range replaces".to_owned())
            }
        }
    }

    fn record(&self, path: &Path, digest: Option<&str>) -> io::Result<()> {
        let (path, sha256) = (path.to_string_lossy().into_owned(), digest.map(str::to_owned));
        let recorded = self.run.log.append(Event::FileSynced { path, sha256, by: self.by.clone() });
        recorded.map(drop).ok_or_else(|| io::Error::other("it cannot be recorded"))
    }
}
