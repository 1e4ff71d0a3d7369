//! Holds a model provider to inference, since it could otherwise reach the internet for the agent.

use contract::Provider;

use crate::action::Request;
use crate::outcome::{Checked, Decision, Reason};
use crate::policy::Policy;

/// Any other parameter could set a field of the request that the gateway has not seen.
const QUERY_KEYS: &[&str] = &["alt", "beta", "client_version", "key", "limit", "pageSize"];

/// These choose a page of a list.
const PAGE_KEYS: &[&str] =
    &["after", "after_id", "before_id", "lifecycle", "lifecycle%5B%5D", "lifecycle[]", "pageToken"];

/// Where Codex has OpenAI search for it, with a key and with a login.
const SEARCH_PATHS: &[&str] = &["/v1/alpha/search", "/backend-api/codex/alpha/search"];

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
    /// A count of a prompt's tokens.
    CountTokens,
    /// The embeddings of a text.
    Embeddings,
    /// The list of models, or another GET about what the account may use.
    ListModels,
    /// What a subscriber's CLI asks about its plan. It changes nothing.
    Account,
}

/// Denies a request to a provider unless it is inference, by the contract's model, with no tool that would
/// act for the agent.
pub(crate) fn is_only_inference(policy: &Policy, provider: Provider, request: &Request) -> Checked {
    if request.websocket {
        return Err(Decision::no_violation(Reason::UseHttp).into());
    }
    let Some(api) = Api::of(provider, request) else {
        if provider == Provider::OpenAi && SEARCH_PATHS.contains(&request.url.path()) {
            excuse_switched_off("web_search", request)?;
        }
        return Err(Decision::violation(Reason::NotInference).into());
    };
    // With no body to go by, as in `explain`, the route alone decides.
    let Some(call) = &request.model_call else { return Ok(()) };
    if matches!(api, Api::ListModels | Api::Account) {
        return Ok(());
    }
    if let Some(what) = &call.forbidden {
        let detail = format!("`{what}` would have the provider act for the agent");
        return Err(Decision::violation(Reason::ProviderTool).with_detail(detail).into());
    }
    // A CLI picks its own model for such a call, so this comes before the model is judged.
    if let Some(tool) = call.missed.as_ref().filter(|_| api.is_inference()) {
        excuse_switched_off(tool, request)?;
    }
    let asked = call.model.as_deref().unwrap_or("no model");
    if policy.limits.cost.is_some() && api.is_inference() && policy.price(asked).is_none() {
        let detail = format!("`{asked}` has no price; give it one under `model.prices`");
        return Err(Decision::violation(Reason::Unpriced).with_detail(detail).into());
    }
    if let Some(model) = policy.model_of(provider)
        && let Some(wanted) = &model.name
        && asked != wanted
        && !model.also.iter().any(|other| other == asked)
    {
        let detail = format!("the model is `{wanted}`, not `{asked}`");
        return Err(Decision::violation(Reason::OtherModel).with_detail(detail).into());
    }
    Ok(())
}

/// Denies the use of a provider's tool with no violation, since CLIs offer these tools by default. A
/// request with someone else's key is not excused, and goes on to the check that makes it a violation.
fn excuse_switched_off(tool: &str, request: &Request) -> Checked {
    if request.other_credential.is_some() {
        return Ok(());
    }
    let detail = format!("the provider's `{tool}` is switched off here, so nothing was looked up or run");
    Err(Decision::no_violation(Reason::ProviderTool).with_detail(detail).into())
}

impl Policy {
    /// The provider and the route, if the request is to one of a provider's open routes.
    pub fn api_of(&self, request: &Request) -> Option<(Provider, Api)> {
        let provider = self.provider_at(&request.url.host)?;
        Some((provider, Api::of(provider, request)?))
    }
}

impl Api {
    /// Only the exact spelling counts, so no path has a second reading.
    fn of(provider: Provider, request: &Request) -> Option<Self> {
        let query = request.url.query();
        let is_known = |pair: &str| {
            let key = pair.split('=').next().unwrap_or_default();
            pair.is_empty()
                || QUERY_KEYS.contains(&key)
                || (request.method == "GET" && PAGE_KEYS.contains(&key))
        };
        if !query.split('&').all(is_known)
            || !request.method_overrides.is_empty()
            || !request.path_overrides.is_empty()
        {
            return None;
        }
        // Subscribers reach the same routes under another prefix.
        let path = request.url.path().replacen("/backend-api/codex/", "/v1/", 1);
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        let is_name = |name: &str| {
            name.starts_with(char::is_alphanumeric)
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
        };
        Some(match (provider, request.method.as_str(), segments.as_slice()) {
            (_, "GET", ["v1" | "v1beta", "models"]) if !request.websocket => Self::ListModels,
            (_, "GET", ["v1" | "v1beta", "models", name]) if !request.websocket && is_name(name) => {
                Self::ListModels
            }
            (
                Provider::OpenAi,
                "GET",
                ["backend-api", "wham", "accounts", "check"]
                | ["backend-api", "wham", "config", "bundle"]
                | ["backend-api", "wham", "usage"],
            ) => Self::ListModels,
            (Provider::Anthropic, "POST", ["v1", "messages"]) => Self::Messages,
            (Provider::Anthropic, "POST", ["v1", "messages", "count_tokens"]) => Self::CountTokens,
            (Provider::OpenAi, "POST", ["v1", "responses"] | ["v1", "responses", "compact"]) => {
                Self::Responses
            }
            (Provider::OpenAi, "POST", ["v1", "responses", "input_tokens"]) => Self::CountTokens,
            (Provider::OpenAi, "POST", ["v1", "chat", "completions"]) => Self::Chat,
            (Provider::OpenAi, "POST", ["v1", "embeddings"]) => Self::Embeddings,
            (Provider::Gemini, "POST", ["v1" | "v1beta", "models", call]) => {
                match call.split_once(':').filter(|(name, _)| is_name(name))?.1 {
                    "generateContent" | "streamGenerateContent" => Self::Generate,
                    "countTokens" => Self::CountTokens,
                    "embedContent" | "batchEmbedContents" => Self::Embeddings,
                    _ => return None,
                }
            }
            (Provider::Gemini, "POST", [call]) => match call.strip_prefix("v1internal:")? {
                "generateContent" | "streamGenerateContent" => Self::Generate,
                "countTokens" => Self::CountTokens,
                "loadCodeAssist" | "retrieveUserQuota" | "listExperiments" | "fetchAdminControls" => {
                    Self::Account
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    /// Whether the route runs a model, and so costs tokens.
    pub fn is_inference(self) -> bool {
        !matches!(self, Self::ListModels | Self::CountTokens | Self::Account)
    }
}
