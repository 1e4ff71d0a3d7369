//! Why a run does not start.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Refusal {
    pub message: String,
    pub help: Option<String>,
}

impl Refusal {
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), help: None }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl From<sandbox::SetupError> for Refusal {
    fn from(error: sandbox::SetupError) -> Self {
        Self { help: error.advice(), message: error.to_string() }
    }
}

macro_rules! plain_refusals {
    ($($error:ty),+) => {$(
        impl From<$error> for Refusal {
            fn from(error: $error) -> Self {
                Self::new(error)
            }
        }
    )+};
}
plain_refusals!(std::io::Error, control::HomeError, evidence::KeyError, gateway::StartError);
