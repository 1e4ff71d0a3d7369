//! The operator's keyboard and screen. The agent gets a terminal of its own, never the operator's.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use contract::Check;
use evidence::StopReason;
use rustix::stdio::stdin;
use rustix::termios::{
    LocalModes, OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};
use signal_hook::iterator::{Handle, Signals};

use crate::notice::Screen;
use crate::output::write_all;
use crate::review::Reviewer;
use crate::switch::KillSwitch;
use crate::{Run, Streams, lock};

/// On a terminal Ctrl-C is the agent's, and this key stops the run.
pub const STOP_KEY: &str = "Ctrl-]";
/// While an approval request is pending, this key shows it, and is not the agent's.
pub const REVIEW_KEY: &str = "Ctrl-\\";

/// A character that is typed with Ctrl.
pub(crate) struct Key(u8);

impl Key {
    pub const STOP: Self = Self(b']');
    const REVIEW: Self = Self(b'\\');

    /// An agent can ask the terminal to send such a key as one of two escape sequences.
    pub fn is_in(&self, chunk: &[u8]) -> bool {
        let text = String::from_utf8_lossy(chunk);
        let (kitty, xterm) = (format!("\x1b[{};5", self.0), format!("\x1b[27;5;{}~", self.0));
        chunk.contains(&(self.0 & 0x1f))
            || [format!("{kitty}u"), format!("{kitty}:1u"), xterm].iter().any(|form| text.contains(form))
    }
}

/// `None` at the end of the input.
pub(crate) fn read_keys(buffer: &mut [u8]) -> Option<&[u8]> {
    sandbox::readable_within(stdin(), None).then_some(())?;
    let length = rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut *buffer)).ok()?;
    buffer.get(..length).filter(|chunk| !chunk.is_empty())
}

/// What a full-screen program would have undone, had it not been killed: the other screen, margins,
/// colours, the hidden cursor, and reports of mouse, focus, paste and keys. Then it clears what is below.
const TIDY_SCREEN: &str = "\x1b7\x1b[r\x1b8\x1b[?1049l\x1b[0m\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4m\r\n\x1b[J";

/// Reading a terminal from the background would suspend the supervisor.
fn may_read_stdin() -> bool {
    rustix::termios::tcgetpgrp(stdin()).map_or(true, |group| group == rustix::process::getpgrp())
}

/// The terminal to give the agent, if the operator sits at one. A terminal would mix errors and typing
/// into the answer, so an agent whose answer is verified gets pipes.
pub(crate) fn wanted(run: &Run<'_>) -> Option<sandbox::Terminal> {
    let must_answer = run.contract.verifiers.iter().any(|verifier| matches!(verifier.check, Check::Answer));
    let is_ours_to_give =
        run.options.streams == Streams::All && !must_answer && io::stdout().is_terminal() && may_read_stdin();
    let size = tcgetwinsize(stdin()).ok().filter(|_| is_ours_to_give)?;
    Some(sandbox::Terminal {
        rows: size.ws_row,
        columns: size.ws_col,
        takes_stderr: io::stderr().is_terminal(),
    })
}

/// Copies our standard input to the agent's. With `switch`, our own keys are taken out and obeyed.
pub(crate) fn feed(input: File, switch: Option<KillSwitch>, reviewer: Option<Reviewer>) -> io::Result<()> {
    if !may_read_stdin() {
        return Ok(());
    }
    // The writer is apart from the reader, so that an agent that reads nothing cannot block the stop key.
    // Piped input waits for the agent; typed input is dropped once thousands of keys are waiting.
    let (queue, queued) = std::sync::mpsc::sync_channel::<Vec<u8>>(if switch.is_some() { 4096 } else { 1 });
    let master = switch.as_ref().map(|_| input.try_clone()).transpose()?;
    crate::spawn("input", move || queued.iter().try_for_each(|chunk| write_all(input.as_fd(), &chunk)))?;
    crate::spawn("keyboard", move || {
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
                    master.iter().for_each(ask_to_redraw);
                }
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

/// Knows whether the agent has a terminal now, and what it does with it.
#[derive(Clone, Default)]
pub(crate) struct Display(Arc<Mutex<Option<File>>>);

impl Display {
    /// A program that draws its own screen turns line editing off.
    pub fn screen(&self) -> Screen {
        match lock(&self.0).as_ref().map(tcgetattr) {
            None => Screen::Plain,
            Some(Ok(modes)) if !modes.local_modes.contains(LocalModes::ICANON) => Screen::Taken,
            Some(_) => Screen::Raw,
        }
    }

    /// Puts the operator's terminal in raw mode, and keeps the size of `master` equal to its own.
    pub fn attach(&self, master: File) -> io::Result<Attached> {
        let mut resizes = Signals::new([signal_hook::consts::SIGWINCH])?;
        let attached =
            Attached { display: self.clone(), before: tcgetattr(stdin())?, resizes: resizes.handle() };
        *lock(&self.0) = Some(master);
        let display = self.clone();
        crate::spawn("resize", move || {
            for _ in resizes.forever() {
                if let (Some(master), Ok(size)) = (&*lock(&display.0), tcgetwinsize(stdin())) {
                    _ = tcsetwinsize(master, size);
                }
            }
        })?;
        let mut raw = attached.before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(attached)
    }
}

/// Dropping it gives the operator's terminal back as it was.
pub(crate) struct Attached {
    display: Display,
    before: Termios,
    resizes: Handle,
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.resizes.close();
        if self.display.screen() == Screen::Taken {
            _ = write_all(rustix::stdio::stdout(), TIDY_SCREEN.as_bytes());
        }
        *lock(&self.display.0) = None;
        _ = tcsetattr(stdin(), OptionalActions::Now, &self.before);
        // A terminal answers some escape sequences with input, which the operator's shell would read.
        _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
    }
}
