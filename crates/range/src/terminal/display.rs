//! The state of the operator's terminal while the agent has one of its own.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};

use rustix::stdio::stdin;
use rustix::termios::{
    LocalModes, OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};
use signal_hook::iterator::{Handle, Signals};

use super::sink::write_all;
use crate::notice::Screen;
use crate::threads::lock;

/// What a full-screen program would have undone, had it not been killed: the other screen, margins,
/// colours, the hidden cursor, and reports of mouse, focus, paste and keys. Then it clears what is below.
pub const TIDY_SCREEN: &str = "\x1b7\x1b[r\x1b8\x1b[?1049l\x1b[0m\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4m\r\n\x1b[J";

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
    pub fn attach(&self, master: File) -> io::Result<RawMode> {
        let mut resizes = Signals::new([signal_hook::consts::SIGWINCH])?;
        let attached =
            RawMode { display: self.clone(), before: tcgetattr(stdin())?, resizes: resizes.handle() };
        *lock(&self.0) = Some(master);
        let display = self.clone();
        crate::threads::spawn("resize", move || {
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
pub(crate) struct RawMode {
    display: Display,
    before: Termios,
    resizes: Handle,
}

impl Drop for RawMode {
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
