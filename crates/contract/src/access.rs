//! Credentials, and the model.

use std::path::PathBuf;
use std::time::Duration;

use regex::Regex;

use crate::model::Command;
use crate::oversight::Errand;
use crate::prices::Prices;
use crate::rule::Rule;
use crate::target::Url;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::Gemini];

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Gemini => "gemini",
        }
    }

    /// An agent always talks to this name, whoever answers.
    pub fn host(self) -> &'static str {
        match self {
            Self::Anthropic => "api.anthropic.com",
            Self::OpenAi => "api.openai.com",
            Self::Gemini => "generativelanguage.googleapis.com",
        }
    }

    /// Its own host, and any that its subscribers use.
    pub fn hosts(self) -> impl Iterator<Item = &'static str> {
        let subscribers = match self {
            Self::Anthropic => None,
            Self::OpenAi => Some("chatgpt.com"),
            Self::Gemini => Some("cloudcode-pa.googleapis.com"),
        };
        [self.host()].into_iter().chain(subscribers)
    }

    pub fn answers_at(self, name: &str) -> bool {
        self.hosts().any(|host| host == name)
    }

    /// Where its key usually is. The first holds the placeholder inside.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY", "CODEX_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    pub provider: Provider,
    /// With a name, only it and those in `also` may be asked for.
    pub name: Option<String>,
    pub also: Vec<String>,
    pub server: Server,
    /// What the provider may do on the agent's behalf.
    pub provider_tools: Vec<String>,
    /// The agent CLI's own login stands in for an API key.
    pub login: bool,
    pub prices: Prices,
}

#[derive(Clone, Debug)]
pub enum Server {
    Provider,
    /// Another server that speaks the provider's protocol.
    At(Url),
    Script(Script),
}

#[derive(Clone, Debug)]
pub struct Script {
    pub file: PathBuf,
    pub turns: Vec<Turn>,
}

/// One reply of a scripted model. It has words, a tool call, or both.
#[derive(Clone, Debug)]
pub struct Turn {
    /// The turn is passed over unless this matches the last thing that the agent sent.
    pub when: Option<Regex>,
    pub say: Option<String>,
    pub call: Option<Call>,
}

#[derive(Clone, Debug)]
pub enum Call {
    /// A line for whichever shell tool the agent has.
    Shell(String),
    Tool {
        name: String,
        arguments: serde_json::Value,
    },
}
