//! The agent's model, and the providers that serve one.

use std::path::PathBuf;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::aws::AWS_REGION_VARIABLES;
use super::prices::Prices;
use super::provider::Provider;
use super::url::Url;

pub(crate) const VERTEX_REGION_VARIABLES: [&str; 2] = ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"];
pub(crate) const VERTEX_PROJECT_VARIABLES: [&str; 2] =
    ["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"];
pub(crate) const AZURE_ENDPOINT_VARIABLE: &str = "AZURE_OPENAI_ENDPOINT";

/// The contract's `model`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    /// Whose protocol the agent speaks.
    pub provider: Provider,
    /// The names at which the agent calls it, whichever server answers. A cloud has one for each region.
    pub hosts: Vec<String>,
    /// The region that its clients are told of, at a cloud.
    pub region: Option<String>,
    /// The only project of Google's that may be billed.
    pub project: Option<String>,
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

impl Model {
    /// Whether a script plays it, so that nothing of it needs a key or leaves.
    pub fn is_scripted(&self) -> bool {
        matches!(self.server, Server::Script(_))
    }

    /// What the official clients of a cloud need to know in order to find it, under each name that one reads.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let endpoint = self.hosts.first().map(|host| format!("https://{host}"));
        let named: &[(&[&str], Option<String>)] = match self.provider {
            Provider::Bedrock => &[(&AWS_REGION_VARIABLES, self.region.clone())],
            Provider::Vertex => &[
                (&VERTEX_REGION_VARIABLES, self.region.clone()),
                (&VERTEX_PROJECT_VARIABLES, self.project.clone()),
                (&["GOOGLE_GENAI_USE_VERTEXAI"], Some("true".to_owned())),
            ],
            Provider::Azure => &[
                (&[AZURE_ENDPOINT_VARIABLE], endpoint),
                (&["OPENAI_API_VERSION"], std::env::var("OPENAI_API_VERSION").ok()),
            ],
            _ => &[],
        };
        let all =
            named.iter().flat_map(|(names, value)| names.iter().map(move |name| (*name, value.clone())));
        all.filter_map(|(name, value)| Some((name, value?))).collect()
    }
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
