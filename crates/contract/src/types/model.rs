//! The agent's model, and the providers that serve one.

use std::path::PathBuf;

use regex::Regex;

use super::prices::Prices;
use super::url::Url;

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
