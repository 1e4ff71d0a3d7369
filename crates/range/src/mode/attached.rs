//! A range that another program holds: it runs commands there, and the range lasts until it lets go.

use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use contract::Container;
use evidence::StopReason;
use sandbox::Host;

use crate::switch::KillSwitch;
use crate::threads::lock;

type Ready = Box<dyn Fn(&Path, &Path) + Send + Sync>;

/// What becomes of the agent's own command in a held range.
#[derive(Clone)]
pub enum OwnCommand {
    NotRun,
    /// The range outlives it.
    Background,
    /// It is this container's, so its end is the end of the range.
    Serves(Box<Container>),
}

/// The tie between a range and the program that holds it.
pub struct Attached {
    pub(crate) command: OwnCommand,
    /// Gets the run's folder and its bundle's, once commands are taken.
    ready: Ready,
    host: Mutex<Weak<Host>>,
    is_released: AtomicBool,
}

impl Attached {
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
        crate::threads::spawn("hold", listen).map(drop)
    }

    /// Tells the holder that the range takes commands.
    pub(crate) fn begin(&self, host: &Arc<Host>, live_folder: &Path, bundle: &Path) {
        *lock(&self.host) = Arc::downgrade(host);
        (self.ready)(live_folder, bundle);
    }

    /// Whether the holder let go of a range that was still well.
    pub(crate) fn is_released(&self) -> bool {
        self.is_released.load(Ordering::SeqCst)
    }
}
