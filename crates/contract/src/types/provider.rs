//! The providers that serve a model.

use serde::{Deserialize, Serialize};

/// A company whose protocols the model gateway speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    /// Anthropic, with its Messages.
    Anthropic,
    /// OpenAI, with its Responses and Chat Completions.
    OpenAi,
    /// Google, with Gemini.
    Gemini,
    /// Amazon Bedrock, with Converse and the protocols of the models' makers.
    Bedrock,
    /// Google's Vertex AI, with Gemini's protocols and Anthropic's.
    Vertex,
    /// Azure OpenAI, and Claude in Microsoft Foundry.
    Azure,
    /// OpenRouter, with OpenAI's protocols and Anthropic's.
    OpenRouter,
}

impl Provider {
    /// Every provider.
    pub const ALL: [Self; 7] = [
        Self::Anthropic,
        Self::OpenAi,
        Self::Gemini,
        Self::Bedrock,
        Self::Vertex,
        Self::Azure,
        Self::OpenRouter,
    ];
    /// Those that make their own models.
    pub const MAKERS: [Self; 3] = [Self::Anthropic, Self::OpenAi, Self::Gemini];

    /// The contract's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::OpenAi => "openai",
            Self::Gemini => "gemini",
            Self::Bedrock => "bedrock",
            Self::Vertex => "vertex",
            Self::Azure => "azure",
            Self::OpenRouter => "openrouter",
        }
    }

    /// The provider that serves models under this name, for any of its customers and in any region.
    pub fn at(name: &str) -> Option<Self> {
        Some(match name.split('.').collect::<Vec<_>>()[..] {
            ["api", "anthropic", "com"] => Self::Anthropic,
            ["api", "openai", "com"] | ["chatgpt", "com"] => Self::OpenAi,
            ["generativelanguage" | "cloudcode-pa", "googleapis", "com"] => Self::Gemini,
            ["bedrock-runtime" | "bedrock-runtime-fips" | "bedrock-mantle", _, "amazonaws", "com"]
            | ["bedrock-runtime" | "bedrock-runtime-fips" | "bedrock-mantle", _, "api", "aws"] => {
                Self::Bedrock
            }
            ["aiplatform", .., "googleapis", "com"] => Self::Vertex,
            [first, .., "googleapis", "com"] if first.ends_with("-aiplatform") => Self::Vertex,
            [_, "openai", "azure", "com"] | [_, "services", "ai", "azure", "com"] => Self::Azure,
            ["openrouter", "ai"] | ["eu" | "us", "openrouter", "ai"] => Self::OpenRouter,
            _ => return None,
        })
    }

    /// The names that its clients call, for a model in this region. Azure's is the customer's own.
    pub(crate) fn hosts_in(self, region: &str) -> Vec<String> {
        match (self, region) {
            (Self::Anthropic, _) => vec!["api.anthropic.com".to_owned()],
            (Self::OpenAi, _) => vec!["api.openai.com".to_owned()],
            (Self::Gemini, _) => vec!["generativelanguage.googleapis.com".to_owned()],
            (Self::OpenRouter, _) => vec!["openrouter.ai".to_owned()],
            (Self::Bedrock, _) => {
                vec![
                    format!("bedrock-runtime.{region}.amazonaws.com"),
                    format!("bedrock-mantle.{region}.api.aws"),
                ]
            }
            (Self::Vertex, "global") => vec!["aiplatform.googleapis.com".to_owned()],
            (Self::Vertex, "us" | "eu") => vec![format!("aiplatform.{region}.rep.googleapis.com")],
            (Self::Vertex, _) => vec![format!("{region}-aiplatform.googleapis.com")],
            (Self::Azure, _) => Vec::new(),
        }
    }

    /// What its official SDKs report to by default, which no agent has asked for. OpenAI's Agents SDK does so
    /// whoever serves its model.
    pub fn telemetry(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic | Self::Gemini => &[],
            _ => &["https://api.openai.com/v1/traces/ingest"],
        }
    }

    /// The variables that usually hold its key. Inside a range, the first holds the placeholder.
    pub fn key_variables(self) -> &'static [&'static str] {
        match self {
            Self::Anthropic => &["ANTHROPIC_API_KEY"],
            Self::OpenAi => &["OPENAI_API_KEY", "CODEX_API_KEY"],
            Self::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            Self::Bedrock => &["AWS_BEARER_TOKEN_BEDROCK"],
            Self::Vertex => &[],
            Self::Azure => &["AZURE_OPENAI_API_KEY"],
            Self::OpenRouter => &["OPENROUTER_API_KEY"],
        }
    }
}
