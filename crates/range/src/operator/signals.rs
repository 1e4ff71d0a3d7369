//! Signals to the supervisor, which stop the run as `stop` does.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Sender;
use std::sync::{Arc, LazyLock, Once};

use evidence::StopReason;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGXFSZ};
use signal_hook::iterator::Handle;

use crate::mode::guard::GuardOrder;
use crate::switch::KillSwitch;

/// While no run is live, the signals do what they always do.
static IDLE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub(crate) struct Signals(Handle);

impl Signals {
    /// A guard is reloaded by SIGHUP, and ends in good order at the first SIGTERM or SIGINT.
    pub fn catch(switch: &KillSwitch, guard: Option<Sender<GuardOrder>>) -> io::Result<Self> {
        static REGISTERED: Once = Once::new();
        let stops: Vec<i32> = [SIGINT, SIGTERM, SIGQUIT]
            .into_iter()
            .chain((guard.is_some() || !under_nohup()).then_some(SIGHUP))
            .collect();
        IDLE.store(false, Ordering::SeqCst);
        REGISTERED.call_once(|| {
            stops.iter().for_each(|signal| {
                _ = signal_hook::flag::register_conditional_default(*signal, IDLE.clone())
            });
        });
        // Ctrl-Z would suspend the supervisor and leave the agent running unwatched, so it does nothing.
        // A file that grows past `ulimit -f` becomes a failed write.
        let mut signals = signal_hook::iterator::Signals::new(stops.iter().chain(&[SIGTSTP, SIGXFSZ]))?;
        let handle = signals.handle();
        let switch = switch.clone();
        crate::threads::spawn("signals", move || {
            let mut is_ending = false;
            for signal in signals.forever().filter(|signal| stops.contains(signal)) {
                let order = match signal {
                    SIGHUP => Some(GuardOrder::Reload),
                    SIGTERM | SIGINT if !std::mem::replace(&mut is_ending, true) => Some(GuardOrder::End),
                    _ => None,
                };
                if let Some((guard, order)) = guard.as_ref().zip(order) {
                    _ = guard.send(order);
                    continue;
                }
                let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
                switch.pull_by_hand(StopReason::Signal, &format!("the supervisor was sent {name}"));
            }
        })?;
        Ok(Self(handle))
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        IDLE.store(true, Ordering::SeqCst);
        self.0.close();
    }
}

fn under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|ignored| ignored & 1 << (SIGHUP - 1) != 0)
}
