//! Passes the operator's typing on to the agent.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use evidence::StopReason;
use rustix::stdio::stdin;
use rustix::termios::{tcgetwinsize, tcsetwinsize};

use super::keys::{Key, STOP_KEY, read_keys};
use super::review::Reviewer;
use super::sink::write_all;
use crate::switch::KillSwitch;

/// Reading a terminal from the background would suspend the supervisor.
pub(crate) fn may_read_stdin() -> bool {
    rustix::termios::tcgetpgrp(stdin()).map_or(true, |group| group == rustix::process::getpgrp())
}

/// Copies our standard input to the agent's. With `switch`, our own keys are taken out and obeyed.
///
/// An agent CLI answers Ctrl-Z by waiting for a shell to wake it, and it has none. So with `is_a_cli` that key is off.
pub(crate) fn feed(
    input: File,
    switch: Option<KillSwitch>,
    reviewer: Option<Reviewer>,
    is_a_cli: bool,
) -> io::Result<()> {
    if !may_read_stdin() {
        return Ok(());
    }
    // The writer is apart from the reader, so that an agent that reads nothing cannot block the stop key.
    // Piped input waits for the agent; typed input is dropped once thousands of keys are waiting.
    let (queue, queued) = std::sync::mpsc::sync_channel::<Vec<u8>>(if switch.is_some() { 4096 } else { 1 });
    let master = switch.as_ref().map(|_| input.try_clone()).transpose()?;
    crate::threads::spawn("input", move || {
        queued.iter().try_for_each(|chunk| write_all(input.as_fd(), &chunk))
    })?;
    crate::threads::spawn("keyboard", move || {
        let mut buffer = vec![0; 64 << 10];
        let stop = |switch: &KillSwitch| {
            _ = switch.pull_by_hand(StopReason::Operator, &format!("{STOP_KEY} was pressed"))
        };
        while let Some(chunk) = read_keys(&mut buffer) {
            match &switch {
                Some(switch) if Key::STOP.is_in(chunk) => stop(switch),
                Some(switch)
                    if Key::REVIEW.is_in(chunk)
                        && let Some(gateway) = switch
                            .gateway()
                            .filter(|gateway| gateway.pending().is_some_and(|all| !all.is_empty()))
                        && let Some(reviewer) = &reviewer =>
                {
                    if !reviewer.review(&gateway) {
                        stop(switch);
                    }
                    if let Some(master) = &master {
                        ask_to_redraw(master);
                    }
                }
                Some(_) if is_a_cli && Key::SUSPEND.is_in(chunk) => {}
                Some(_) => _ = queue.try_send(chunk.to_vec()),
                None if queue.send(chunk.to_vec()).is_err() => break,
                None => {}
            }
        }
    })?;
    Ok(())
}

/// A full-screen program draws all again when its size changes.
fn ask_to_redraw(master: &File) {
    if let Ok(size) = tcgetwinsize(master) {
        _ = tcsetwinsize(master, rustix::termios::Winsize { ws_col: size.ws_col.saturating_sub(1), ..size });
        std::thread::sleep(std::time::Duration::from_millis(50));
        _ = tcsetwinsize(master, size);
    }
}
