//! What the operator is told while a run goes on.

use evidence::{Ruling, Waiting};

pub enum Notice {
    /// With `terminal`, the agent is about to get the keyboard.
    Started {
        id: String,
        terminal: bool,
    },
    /// Or, by its ruling, proposed.
    Blocked(Blocked, Screen),
    Waits(Box<Waiting>, Screen),
    Alert(String, Screen),
    /// Something did not work, and the run goes on.
    Trouble(String, Screen),
    /// No more blocked or failed actions will be told of. The bundle has them all.
    TooMany(Screen),
    /// A file that a host does not get as it is.
    Withheld(sandbox::Left),
    /// The same for a variable, whose name stands in the path's place.
    WithheldVariable(sandbox::Left),
    Verifying {
        name: String,
    },
    /// A step has begun that can take long on a large project, or with `None` it has ended.
    Busy(Option<&'static str>),
    /// Nothing follows.
    End,
}

pub struct Blocked {
    pub host: String,
    pub action: String,
    pub ruling: Ruling,
}

/// The state of the operator's terminal when a notice was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Screen {
    Plain,
    /// In raw mode, where a line must end with a carriage return too.
    Raw,
    /// The agent draws on it, and a line would spoil that.
    Taken,
}
