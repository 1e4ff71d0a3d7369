//! The agent's model, and the providers that serve one.

use std::path::PathBuf;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::prices::Prices;
use super::url::Url;

/// A company whose protocol the model gateway speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Anthropic, with its Messages.
    Anthropic,
    /// OpenAI, with its Responses and Chat Completions.
    OpenAi,
    /// Google, with Gemini.
    Gemini,
}

impl Provider {
    /// Every provider.
    pub const ALL: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::Gemini];

    /// The contract's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Gemini => "gemini",
        }
    }

    /// The name that an agent always talks to, whichever server answers.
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

    /// Whether the name is one of [`Self::hosts`].
    pub fn answers_at(self, name: &str) -> bool {
        self.hosts().any(|host| host == name)
    }

    /// What its official SDKs report to by default, which no agent has asked for.
    pub fn telemetry(self) -> &'static [&'static str] {
        if self == Self::OpenAi { &["https://api.openai.com/v1/traces/ingest"] } else { &[] }
    }

    /// The variables that usually hold its key. Inside a range, the first holds the placeholder.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY", "CODEX_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        }
    }
}

/// The contract's `model`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    /// Whose protocol the agent speaks.
    pub provider: Provider,
    /// The model's name. If there is one, only it and those in `also` may be asked for.
    pub name: Option<String>,
    /// The other models that may be asked for.
    pub also: Vec<String>,
    /// What answers the calls.
    pub server: Server,
    /// What the provider may do on the agent's behalf.
    pub provider_tools: Vec<String>,
    /// The agent CLI's own login stands in for an API key.
    pub login: bool,
    /// The contract's own prices.
    pub prices: Prices,
}

/// What answers the calls to a model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Server {
    /// The provider itself.
    Provider,
    /// Another server that speaks the provider's protocol.
    At(Url),
    /// The gateway, from a script.
    Script(Script),
}

/// Fixed turns that play the model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script {
    /// The file that they were read from.
    #[serde(with = "super::serialized::path")]
    pub file: PathBuf,
    /// The turns, in their order.
    pub turns: Vec<Turn>,
}

/// One reply of a scripted model. It has words, a tool call, or both.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    /// The turn is passed over unless this matches the last thing that the agent sent.
    #[serde(with = "super::serialized::exact_pattern")]
    pub when: Option<Regex>,
    /// Its words.
    pub say: Option<String>,
    /// Its tool call.
    pub call: Option<Call>,
}

/// A tool call of a scripted model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Call {
    /// A line for whichever shell tool the agent has.
    Shell(String),
    /// A call of any tool, by its name.
    Tool { name: String, arguments: serde_json::Value },
}
