//! A range that another program holds: it acts there by visits, and the range lasts until it lets go.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use contract::Container;
use evidence::StopReason;
use sandbox::{Exit, Host, Waiter};

use crate::agent::shell_status;
use crate::switch::KillSwitch;
use crate::{Run, lock, watch};

type Ready = Box<dyn Fn(&Path, &Path) + Send + Sync>;

/// What becomes of the agent's own command in a held range.
#[derive(Clone)]
pub enum OwnCommand {
    NotRun,
    /// The range outlives it.
    Background,
    /// It is this container's, so its end is the end of the range.
    Serves(Container),
}

pub struct Hold {
    pub(crate) command: OwnCommand,
    /// Gets the run's folder and its bundle's, once visits are taken.
    ready: Ready,
    host: Mutex<Weak<Host>>,
    is_released: AtomicBool,
}

impl Hold {
    pub fn new(command: OwnCommand, ready: impl Fn(&Path, &Path) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { command, ready: Box::new(ready), host: Mutex::default(), is_released: false.into() })
    }

    /// An empty line on standard input lets go, and any other stops the run and says why. Its end with
    /// no line means that the holder has died.
    pub(crate) fn listen(self: &Arc<Self>, switch: &KillSwitch) -> io::Result<()> {
        let (hold, switch) = (self.clone(), switch.clone());
        let listen = move || {
            let line = io::stdin().lines().next().and_then(Result::ok);
            match (line, lock(&hold.host).upgrade()) {
                (Some(why), _) if !why.is_empty() => switch.pull(StopReason::Operator, &why),
                (Some(_), Some(host)) => {
                    hold.is_released.store(
                        switch.reason().is_none() && !host.ended_within(Duration::ZERO),
                        Ordering::SeqCst,
                    );
                    host.kill();
                }
                _ => switch.pull(StopReason::Infrastructure, "the program that held the range has gone"),
            }
        };
        crate::spawn("hold", listen).map(drop)
    }

    /// Until the agent's host is dead. The holder's letting go stands for an exit with 0, unless the
    /// command has ended by then.
    pub(crate) fn wait(&self, run: &Run<'_>, host: &Arc<Host>, mut command: Option<Waiter>) -> Exit {
        *lock(&self.host) = Arc::downgrade(host);
        (self.ready)(run.claim.folder(), run.claim.bundle());
        let serving = match &self.command {
            OwnCommand::Serves(container) => command.take().map(|waiter| (&container.name, waiter)),
            _ => None,
        };
        let ends_within = |limit: &Duration| match &serving {
            Some((_, waiter)) => waiter.ends_within(*limit),
            None => host.ended_within(*limit),
        };
        if let Some(limit) = run.limits.stated.time.filter(|limit| !ends_within(limit)) {
            watch::time_is_up(run.switch, limit);
        }
        while run.switch.reason().is_none() && !ends_within(&crate::life::DYING) {}
        let ended = serving.map(|(name, waiter)| (name, waiter.wait()));
        if let Some((name, exit)) = ended.filter(|(_, exit)| *exit != Exit::WithHost) {
            run.switch
                .pull(StopReason::ServiceFailed, &format!("the service `{name}` {}", shell_status(exit)));
            return exit;
        }
        if !self.is_released.load(Ordering::SeqCst) {
            return Exit::WithHost;
        }
        command.map(Waiter::wait).filter(|exit| *exit != Exit::WithHost).unwrap_or(Exit::Status(0))
    }
}
