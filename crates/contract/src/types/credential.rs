//! A secret that stays at the gateway.

use std::path::PathBuf;
use std::time::Duration;

use super::command::Command;
use super::oversight::Errand;
use super::rule::Rule;
use super::url::Url;

#[derive(Clone, Debug)]
pub struct Credential {
    /// The variable that holds its placeholder.
    pub name: String,
    pub source: Source,
    /// The hosts that are given the placeholder.
    pub holders: Vec<String>,
    /// The requests that it may go with.
    pub scope: Vec<Rule>,
    /// The scope in words, for the client that strays from it.
    pub scope_text: String,
    /// From the start of the run.
    pub expires: Option<Duration>,
    pub is_the_models: bool,
    /// Each use waits for an approval.
    pub asks: bool,
    pub issuer: Option<String>,
    pub revoked_by: Option<String>,
    /// Run when the run is stopped.
    pub revoke: Option<Errand>,
}

impl Credential {
    pub fn oauth(&self) -> Option<&OAuth> {
        match &self.source {
            Source::OAuth(oauth) => Some(oauth),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct OAuth {
    /// JSON with a refresh token in it.
    pub file: PathBuf,
    pub token_url: Url,
    pub client_id: Option<String>,
    /// Where in a holder's home folder its copy goes, with placeholders in it.
    pub at: PathBuf,
}

#[derive(Clone, Debug)]
pub enum Source {
    /// The first of these variables that is set. With `optional`, none need be.
    Env {
        names: Vec<String>,
        optional: bool,
    },
    File(PathBuf),
    Command {
        command: Command,
        folder: PathBuf,
    },
    OAuth(OAuth),
}
