//! The keys that are Proofrange's own while an agent has the terminal.

use rustix::stdio::stdin;

/// On a terminal Ctrl-C is the agent's, and this key stops the run.
pub const STOP_KEY: &str = "Ctrl-]";
/// While an approval request is pending, this key shows it, and is not the agent's.
pub const REVIEW_KEY: &str = "Ctrl-\\";

/// Under `attach`, this key leaves the run to go on by itself.
pub const DETACH_KEY: &str = "Ctrl-Q";

/// Whether what was typed has [`DETACH_KEY`] in it.
pub fn has_detach_key(chunk: &[u8]) -> bool {
    Key(b'q').is_in(chunk)
}

/// A character that is typed with Ctrl.
pub(crate) struct Key(u8);

impl Key {
    pub const STOP: Self = Self(b']');
    pub const SUSPEND: Self = Self(b'z');
    pub const REVIEW: Self = Self(b'\\');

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
