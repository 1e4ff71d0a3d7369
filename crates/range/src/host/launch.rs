//! Builds a planned host, and starts commands in it.

use std::io::ErrorKind;
use std::sync::Arc;

use evidence::{Event, Log};
use sandbox::{Exit, Host, Hub, Process, Spawn, UnreadyHost};

use super::plan::Plan;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::switch::Fate;

/// A host that is ready for commands.
pub(crate) struct BuiltHost {
    pub plan: Plan,
    pub host: Arc<Host>,
}

pub(crate) fn start(run: &Run<'_>, hub: &Hub, plan: Plan, fate: Fate) -> Result<BuiltHost, Refusal> {
    once_ready(run, hub.start(&plan.spec)?, plan, fate)
}

/// Waits until the host has built itself, and puts it under the kill switch.
pub(crate) fn once_ready(
    run: &Run<'_>,
    host: UnreadyHost,
    plan: Plan,
    fate: Fate,
) -> Result<BuiltHost, Refusal> {
    let host = Arc::new(host.ready()?);
    run.switch.connect_host(&host, fate);
    Ok(BuiltHost { plan, host })
}

/// Records a host's command, then starts it.
pub(crate) fn launch(run: &Run<'_>, built: &BuiltHost, spawn: &Spawn) -> Result<Process, Refusal> {
    let spec = &built.plan.spec;
    let start = Event::ProcessStart {
        host: spec.name.clone(),
        command: spawn.argv.clone(),
        user: spec.user_name().to_owned(),
    };
    run.log.append(start).ok_or_else(|| Refusal::new(run.log.failure().unwrap_or_default()))?;
    // A run in which nothing starts leaves no bundle, so it must not become `last`.
    let started = built.host.spawn(spawn).inspect(|_| {
        run.has_launched.store(true, std::sync::atomic::Ordering::SeqCst);
        if run.spec.mode.can_be_last() {
            _ = run.home.note_last(&run.spec.id);
        }
    });
    started.map_err(|error| {
        let refusal = Refusal::new(format!("`{}` {error}", spec.name));
        let is_a_line = spawn.argv.first().is_some_and(|program| program.contains(' '));
        match error.kind() {
            ErrorKind::NotFound if is_a_line => refusal.help("give the program and each argument as a word of its own, or use `sh -c`"),
            ErrorKind::NotFound => refusal.help(
                "a host has the system's folders, its workspace, its `mounts` and its command's own installation. \
                 Check the name, and a script's first line",
            ),
            ErrorKind::PermissionDenied => refusal.help("is the file executable? `chmod +x` makes it so"),
            _ => refusal,
        }
    })
}

pub(crate) fn shell_status(exit: Exit) -> evidence::Exit {
    let by_signal = |signal: i32| evidence::Exit { status: 128 + signal as u8, signal: Some(signal) };
    match exit {
        Exit::Status(status) => evidence::Exit { status, signal: None },
        Exit::Signal(signal) => by_signal(signal),
        Exit::WithHost => by_signal(signal_hook::consts::SIGKILL),
    }
}

pub(crate) fn record_exit(log: &Log, host: &str, exit: Exit) -> evidence::Exit {
    let exit = shell_status(exit);
    log.append(Event::ProcessExit { host: host.to_owned(), exit });
    exit
}
