//! How a command ends. [`Status`] is the one table of exit statuses.

use std::fmt;

use evidence::Status;
use range::Refusal;

use crate::print::{self, Style};

/// The status of a command that was carried out, or the reason why it was not.
pub type Done = Result<Status, Failure>;

/// Why a command could not be carried out. A check that finds a fault is no failure: it gives [`Status::No`].
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", .0.message())]
    Contract(#[from] contract::LoadError),
    #[error("{}", .0.message)]
    Refused(Refusal),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Home(#[from] control::HomeError),
    #[error(transparent)]
    Key(#[from] evidence::KeyError),
}

impl Failure {
    /// A failure that has only a message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::Refused(Refusal::new(message))
    }

    /// Its message, after its line of the contract if it has one.
    pub fn with_its_place(&self) -> String {
        match self {
            Self::Contract(error) if let Some(line) = error.line() => format!("line {line}: {self}"),
            _ => self.to_string(),
        }
    }

    /// Prints the failure, and gives the exit status.
    pub fn report(&self) -> Status {
        let text = match self {
            // Its long form quotes the line of the contract, and brings a label of its own.
            Self::Contract(error) => error.to_string().trim_start_matches("error: ").to_owned(),
            _ => self.to_string(),
        };
        print::say(&format!("{}: {}", Style::Bad.on_stderr("error"), print::safe_lines(&text)));
        if let Self::Refused(Refusal { help: Some(help), .. }) = self {
            print::say(&format!("help: {}", print::safe_lines(help)));
        }
        Status::Error
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}
