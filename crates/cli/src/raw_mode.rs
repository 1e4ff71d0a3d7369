//! The user's terminal, while another program has its keys.

use std::io;

use rustix::stdio::stdin;
use rustix::termios::{OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcsetattr};

/// Keeps the terminal in raw mode. It holds the modes from before, and puts them back when it is dropped.
pub struct RawMode(Termios);

impl RawMode {
    pub fn begin() -> io::Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        Ok(tcsetattr(stdin(), OptionalActions::Now, &raw).map(|()| Self(before))?)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        _ = tcsetattr(stdin(), OptionalActions::Now, &self.0);
        _ = tcflush(stdin(), QueueSelector::IFlush);
    }
}
