//! The routes that are open at a model's provider. Only the exact spelling counts, so no path has a second reading.

use contract::Provider;
use percent_encoding::percent_decode_str;

use crate::action::Request;

/// Any other parameter could set a field of the request that the gateway has not seen.
const QUERY_KEYS: &[&str] = &["alt", "api-version", "beta", "client_version", "key", "limit", "pageSize"];

/// These choose a page of a list.
const PAGE_KEYS: &[&str] =
    &["after", "after_id", "before_id", "lifecycle", "lifecycle%5B%5D", "lifecycle[]", "pageToken"];

/// The routes that a provider's host is open for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's Responses.
    Responses,
    /// OpenAI's Chat Completions.
    Chat,
    /// Gemini's `generateContent`, streamed or not.
    Generate,
    /// Gemini's Interactions.
    Interactions,
    /// Bedrock's Converse.
    Converse,
    /// Bedrock's InvokeModel, whose body is in whatever form the model's maker has chosen.
    Invoke,
    /// A count of a prompt's tokens.
    CountTokens,
    /// The embeddings of a text.
    Embeddings,
    /// The list of models, or another GET about what the account may use.
    ListModels,
    /// What a subscriber's CLI asks about its plan. It changes nothing.
    Account,
}

impl Api {
    /// Whether the route runs a model, and so costs tokens.
    pub fn is_inference(self) -> bool {
        !matches!(self, Self::ListModels | Self::CountTokens | Self::Account)
    }
}

/// What the URL of a call says.
#[derive(Clone, Debug)]
pub struct ModelRoute {
    /// Whose host it is.
    pub provider: Provider,
    /// Whose protocol it is in.
    pub maker: Provider,
    /// The route.
    pub api: Api,
    /// The model, if the path names it. That counts before any in the body.
    pub model: Option<String>,
    /// The project of Google's that is billed.
    pub project: Option<String>,
    /// The URL asks for a stream.
    pub streams: bool,
}

/// A protocol's maker, and its route.
type Known = (Provider, Api);

impl ModelRoute {
    /// `None` if the route is not open.
    pub(crate) fn of(provider: Provider, request: &Request) -> Option<Self> {
        let (query, is_a_get) = (request.url.query(), request.method == "GET");
        let is_known = |pair: &str| {
            let key = pair.split('=').next().unwrap_or_default();
            pair.is_empty() || QUERY_KEYS.contains(&key) || (is_a_get && PAGE_KEYS.contains(&key))
        };
        let is_plain = request.method_overrides.is_empty() && request.path_overrides.is_empty();
        if !query.split('&').all(is_known) || !is_plain || request.websocket {
            return None;
        }
        // Subscribers reach the same routes under another prefix.
        let path = request.url.path().replacen("/backend-api/codex/", "/v1/", 1);
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let streams = query.split('&').any(|pair| pair == "alt=sse");
        let mut route =
            Self { provider, maker: provider, api: Api::ListModels, model: None, project: None, streams };
        match request.method.as_str() {
            "GET" => lists_models(provider, &segments).then_some(())?,
            "POST" => (route.maker, route.api) = route.read_post(&segments)?,
            _ => return None,
        }
        Some(route)
    }

    fn read_post(&mut self, segments: &[&str]) -> Option<Known> {
        use Provider::{Anthropic, Azure, Bedrock, Gemini, OpenAi, OpenRouter, Vertex};
        match (self.provider, segments) {
            (Anthropic, ["v1", rest @ ..]) | (Azure | Bedrock, ["anthropic", "v1", rest @ ..]) => {
                anthropics(rest)
            }
            (OpenAi | Bedrock, ["v1", rest @ ..]) | (Azure | Bedrock, ["openai", "v1", rest @ ..]) => {
                openais(rest)
            }
            (OpenRouter, ["api", "v1", rest @ ..]) => openais(rest).or_else(|| anthropics(rest)),
            (Azure, ["openai", "deployments", name, rest @ ..]) => {
                self.model = Some(name_in(name)?);
                openais(rest)
            }
            (Azure, ["openai" | "models", rest @ ..]) => openais(rest),
            (Bedrock, ["model", name, verb]) => self.read_bedrocks(name, verb),
            (Gemini, ["v1" | "v1beta", "models", call]) => self.read_googles("google", call),
            (Gemini, ["v1" | "v1beta", "interactions"]) => Some((Gemini, Api::Interactions)),
            (Gemini, [call]) => match call.strip_prefix("v1internal:")? {
                "loadCodeAssist" | "retrieveUserQuota" | "listExperiments" | "fetchAdminControls" => {
                    Some((Gemini, Api::Account))
                }
                verb => geminis(verb),
            },
            (Vertex, ["v1" | "v1beta1", "projects", project, "locations", region, rest @ ..]) => {
                self.project = name_in(region).and(name_in(project));
                self.project.as_ref()?;
                self.read_vertexs(rest)
            }
            (Vertex, ["v1" | "v1beta1", rest @ ..]) => self.read_vertexs(rest),
            _ => None,
        }
    }

    fn read_bedrocks(&mut self, name: &str, verb: &str) -> Option<Known> {
        (self.model, self.streams) = (Some(name_in(name)?), verb.ends_with("-stream"));
        let api = match verb {
            "converse" | "converse-stream" => Api::Converse,
            "invoke" | "invoke-with-response-stream" => Api::Invoke,
            "count-tokens" => Api::CountTokens,
            _ => return None,
        };
        Some((Provider::Bedrock, api))
    }

    fn read_vertexs(&mut self, segments: &[&str]) -> Option<Known> {
        match segments {
            ["publishers", "anthropic", "models", "count-tokens:rawPredict"] => {
                Some((Provider::Anthropic, Api::CountTokens))
            }
            ["publishers", publisher, "models", call] => self.read_googles(publisher, call),
            ["endpoints", "openapi", rest @ ..] => openais(rest),
            ["interactions"] => Some((Provider::Gemini, Api::Interactions)),
            _ => None,
        }
    }

    /// `call` is a model's name, a colon and a verb.
    fn read_googles(&mut self, publisher: &str, call: &str) -> Option<Known> {
        let (name, verb) = call.split_once(':')?;
        self.model = Some(name_in(name).filter(|name| !name.contains([':', '/']))?);
        match (publisher, verb) {
            ("anthropic", "rawPredict" | "streamRawPredict") => Some((Provider::Anthropic, Api::Messages)),
            ("google", "predict") if self.provider == Provider::Vertex && name.contains("embedding") => {
                Some((Provider::Gemini, Api::Embeddings))
            }
            ("google", verb) => geminis(verb),
            _ => None,
        }
    }
}

/// A name as its server reads it. At Bedrock it may be an ARN, with its slash escaped.
fn name_in(segment: &str) -> Option<String> {
    let name = percent_decode_str(segment).decode_utf8().ok()?;
    let is_plain = name.starts_with(char::is_alphanumeric)
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:@/".contains(&byte))
        && (name.starts_with("arn:") || !name.contains('/'))
        && !name.contains("..");
    is_plain.then(|| name.into_owned())
}

fn lists_models(provider: Provider, segments: &[&str]) -> bool {
    let rest = match (provider, segments) {
        (Provider::OpenAi, ["backend-api", "wham", rest @ ..]) => {
            return matches!(rest, ["accounts", "check"] | ["config", "bundle"] | ["usage"]);
        }
        (Provider::OpenRouter, ["api", "v1", rest @ ..])
        | (Provider::Azure | Provider::Bedrock, ["openai", "v1", rest @ ..])
        | (Provider::Azure, ["openai", rest @ ..])
        | (_, ["v1" | "v1beta", rest @ ..]) => rest,
        _ => return false,
    };
    match rest {
        ["models"] => true,
        ["models", name] => name_in(name).is_some_and(|name| !name.contains([':', '/'])),
        _ => false,
    }
}

fn anthropics(segments: &[&str]) -> Option<Known> {
    let api = match segments {
        ["messages"] => Api::Messages,
        ["messages", "count_tokens"] => Api::CountTokens,
        _ => return None,
    };
    Some((Provider::Anthropic, api))
}

fn openais(segments: &[&str]) -> Option<Known> {
    let api = match segments {
        ["responses"] | ["responses", "compact"] => Api::Responses,
        ["responses", "input_tokens"] => Api::CountTokens,
        ["chat", "completions"] => Api::Chat,
        ["embeddings"] => Api::Embeddings,
        _ => return None,
    };
    Some((Provider::OpenAi, api))
}

fn geminis(verb: &str) -> Option<Known> {
    let api = match verb {
        "generateContent" | "streamGenerateContent" => Api::Generate,
        "countTokens" => Api::CountTokens,
        "embedContent" | "batchEmbedContents" => Api::Embeddings,
        _ => return None,
    };
    Some((Provider::Gemini, api))
}
