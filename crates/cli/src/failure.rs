//! How a command ends.

use evidence::Status;
use range::Refusal;

use crate::print::{self, Style};

/// The status of every failure: bad arguments, a bad contract, or anything else that stands in the way.
pub const REFUSED: u8 = Status::Error.code();

/// The exit status, or what to tell the user.
pub type Done = Result<u8, Failure>;

pub enum Failure {
    Contract(contract::LoadError),
    Refused(Refusal),
    /// The command was understood, and could not be done. A check that finds a fault is not this, but [`Status::No`].
    Failed(String),
}

impl Failure {
    /// Prints it, and gives the exit status.
    pub fn report(&self) -> u8 {
        let error = |text: &str| format!("{}: {}", Style::Bad.on_stderr("error"), print::safe_lines(text));
        match self {
            Self::Contract(report) => print::say(&error(report.to_string().trim_start_matches("error: "))),
            Self::Failed(message) => print::say(&error(message)),
            Self::Refused(Refusal { message, help }) => {
                print::say(&error(message));
                help.iter().for_each(|help| print::say(&format!("help: {}", print::safe_lines(help))));
            }
        }
        REFUSED
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Contract(error) => f.write_str(error.message()),
            Self::Refused(Refusal { message, .. }) | Self::Failed(message) => f.write_str(message),
        }
    }
}

impl From<contract::LoadError> for Failure {
    fn from(error: contract::LoadError) -> Self {
        Self::Contract(error)
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

macro_rules! plain_failures {
    ($($error:ty),+) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::Failed(error.to_string())
            }
        }
    )+};
}
plain_failures!(std::io::Error, control::HomeError, evidence::KeyError);
