//! What a command's exit status says. It is the same for every command.

/// An exit status, by the table in `docs/commands.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Yes = 0,
    No = 1,
    Unknown = 123,
    Stopped = 124,
    Error = 125,
    /// The status that a shell gives a command which SIGPIPE has ended.
    ReaderLeft = 141,
}

impl Status {
    /// Every status, in the order of the codes.
    pub const ALL: [Self; 6] =
        [Self::Yes, Self::No, Self::Unknown, Self::Stopped, Self::Error, Self::ReaderLeft];

    /// The status of a command that has found out whether something holds.
    pub fn of(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }

    /// The number that the process exits with.
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// What the status says, as the help gives it.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Yes => "it is done, and what it checks holds",
            Self::No => "it is done, and the answer is no",
            Self::Unknown => "it is done, and the evidence gives no answer",
            Self::Stopped => "it was stopped",
            Self::Error => "it was refused, or could not be done",
            Self::ReaderLeft => "the reader of its output has gone",
        }
    }
}
