//! A step that failed while a range was being built.

use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

/// Which step failed, and why. It crosses from a helper process to the supervisor, so it keeps its cause as
/// text and an error number.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("cannot {step}: {cause}")]
pub struct SetupError {
    /// The step, in words that read on from "cannot".
    step: String,
    cause: String,
    errno: Option<i32>,
    /// The step is one that a machine's policy on user namespaces would refuse.
    needs_namespaces: bool,
    /// The host has no such user, or cannot be that user.
    pub is_about_the_user: bool,
}

pub(crate) type Setup<T> = Result<T, SetupError>;

impl SetupError {
    pub(crate) fn new(step: impl Display, cause: impl Display) -> Self {
        Self {
            step: step.to_string(),
            cause: cause.to_string(),
            errno: None,
            needs_namespaces: false,
            is_about_the_user: false,
        }
    }

    pub(crate) fn of_user(user: &str, cause: impl Display) -> Self {
        Self { is_about_the_user: true, ..Self::new(format_args!("run a command as `{user}`"), cause) }
    }

    pub(crate) fn with_more(self, words: &str) -> Self {
        Self { cause: format!("{}{words}", self.cause), ..self }
    }

    pub(crate) fn in_namespaces(self) -> Self {
        Self { needs_namespaces: true, ..self }
    }

    /// The kind of the system's error, if the cause was one.
    pub fn kind(&self) -> io::ErrorKind {
        self.errno.map_or(io::ErrorKind::Other, |errno| io::Error::from_raw_os_error(errno).kind())
    }

    /// The narrowest change to this machine that would let the step work, if one is known.
    pub fn advice(&self) -> Option<String> {
        let errno = self.errno.filter(|_| self.needs_namespaces)?;
        crate::advice::advise(errno, &crate::advice::Machine::read())
    }
}

/// Names the step in which an I/O error came about.
pub(crate) trait Step<T> {
    fn step(self, step: impl Display) -> Setup<T>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: impl Display) -> Setup<T> {
        self.map_err(|error| {
            let error = error.into();
            SetupError { errno: error.raw_os_error(), ..SetupError::new(step, error) }
        })
    }
}
