//! Writes a host's output to the operator.

use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Mutex;

use rustix::event::{PollFd, PollFlags};
use terminal::{Filter, Keyboard};

use crate::threads::lock;

/// Whoever holds it may write to the operator's screen.
pub(crate) static SCREEN: Mutex<()> = Mutex::new(());

/// Where a host's output goes. If that is a terminal, it gets only what draws.
pub struct Sink {
    fd: OwnedFd,
    filter: Option<Filter>,
}

impl Sink {
    pub fn new(fd: OwnedFd, keyboard: Keyboard) -> Self {
        Self { filter: fd.is_terminal().then(|| Filter::new(keyboard)), fd }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.filter {
            None => write_all(self.fd.as_fd(), bytes)?,
            Some(filter) => {
                // It waits while the operator reads an approval request there, or the other stream writes.
                let _screen = lock(&SCREEN);
                write_all(self.fd.as_fd(), filter.pass(bytes).as_bytes())?
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if let Some(filter) = &self.filter {
            _ = write_all(self.fd.as_fd(), filter.ending().as_bytes());
        }
    }
}

/// Another program may have left a shared descriptor non-blocking.
pub(crate) fn write_all(sink: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::retry_on_intr(|| rustix::io::write(sink, bytes)) {
            Err(rustix::io::Errno::AGAIN) => {
                _ = rustix::event::poll(&mut [PollFd::new(&sink, PollFlags::OUT)], None)
            }
            written => bytes = bytes.get(written?..).unwrap_or_default(),
        }
    }
    Ok(())
}
