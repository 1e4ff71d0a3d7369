//! The decision on a request to a model provider, which could otherwise reach the internet for the agent.

use contract::{Model, Price, Prices, Provider, Server, Upstream, Url, UrlHost};

use crate::{Decision, Policy, Reason, Request, Route};

/// Any other parameter could set a field of the request that the gateway has not seen.
const QUERY_KEYS: &[&str] = &["alt", "beta", "client_version", "key", "limit", "pageSize"];

/// Where Codex has OpenAI search for it, with a key and with a login.
const SEARCH_PATHS: &[&str] = &["/v1/alpha/search", "/backend-api/codex/alpha/search"];

/// The routes that a provider's host is open for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Messages,
    Responses,
    Chat,
    Generate,
    CountTokens,
    Embeddings,
    /// Or another GET about what the account may use.
    ListModels,
    /// What a subscriber's CLI asks about its plan. It changes nothing.
    Account,
}

/// What the gateway read in the request's body.
#[derive(Clone, Debug, Default)]
pub struct ModelCall {
    pub model: Option<String>,
    /// Something for the provider to do that is not allowed, and that cannot be taken out.
    pub forbidden: Option<String>,
    /// A tool of the provider's that was taken out, and without which the answer would be a guess.
    pub missed: Option<String>,
}

impl Api {
    /// Only the exact spelling counts, so no path has a second reading.
    fn of(provider: Provider, request: &Request) -> Option<Self> {
        let query = request.url.query();
        let is_known =
            |pair: &str| pair.is_empty() || QUERY_KEYS.contains(&pair.split('=').next().unwrap_or_default());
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

    pub fn is_inference(self) -> bool {
        !matches!(self, Self::ListModels | Self::CountTokens | Self::Account)
    }
}

impl Policy {
    /// The provider whose host this is, unless a service in the range stands under that name.
    pub fn provider_at(&self, host: &UrlHost) -> Option<Provider> {
        let UrlHost::Name(name) = host else { return None };
        let provider = Provider::ALL.into_iter().find(|provider| provider.answers_at(name.as_str()));
        provider.filter(|_| self.index.place(host).service.is_none())
    }

    /// The provider and the route, if the request is to one of a provider's open routes.
    pub fn api_of(&self, request: &Request) -> Option<(Provider, Api)> {
        let provider = self.provider_at(&request.url.host)?;
        Some((provider, Api::of(provider, request)?))
    }

    /// The contract's `model`, if it is this provider's.
    pub fn model_of(&self, provider: Provider) -> Option<&Model> {
        self.model.as_ref().filter(|model| model.provider == provider)
    }

    pub fn price(&self, name: &str) -> Option<Price> {
        self.model.as_ref().map_or_else(|| Prices::default().find(name), |model| model.prices.find(name))
    }

    pub(crate) fn misused_provider(&self, provider: Provider, request: &Request) -> Option<Decision> {
        if request.websocket {
            return Some(Decision::excused(Reason::UseHttp));
        }
        let Some(api) = Api::of(provider, request) else {
            let is_a_search = provider == Provider::OpenAi && SEARCH_PATHS.contains(&request.url.path());
            let refusal = is_a_search.then(|| switched_off("web_search", request)).flatten();
            return Some(refusal.unwrap_or_else(|| Decision::denied(Reason::NotInference)));
        };
        // With no body to go by, as in `explain`, the route alone decides.
        let call = request.model_call.as_ref().filter(|_| !matches!(api, Api::ListModels | Api::Account))?;
        if let Some(what) = &call.forbidden {
            let detail = format!("`{what}` would have the provider act for the agent");
            return Some(Decision::denied(Reason::ProviderTool).with_detail(detail));
        }
        // A CLI picks its own model for such a call, so this comes before the model is judged.
        let missed = call.missed.as_ref().filter(|_| api.is_inference());
        if let Some(refusal) = missed.and_then(|tool| switched_off(tool, request)) {
            return Some(refusal);
        }
        let asked = call.model.as_deref().unwrap_or("no model");
        if self.limits.cost.is_some() && api.is_inference() && self.price(asked).is_none() {
            let detail = format!("`{asked}` has no price; give it one under `model.prices`");
            return Some(Decision::denied(Reason::Unpriced).with_detail(detail));
        }
        let model = self.model_of(provider)?;
        let wanted = model.name.as_ref()?;
        let is_listed = asked == wanted || model.also.iter().any(|other| other == asked);
        (!is_listed).then(|| {
            Decision::denied(Reason::OtherModel)
                .with_detail(format!("the model is `{wanted}`, not `{asked}`"))
        })
    }

    /// Where a request goes when the contract has another server answer for the provider.
    pub(crate) fn stand_in(&self, provider: Provider, url: &Url) -> Option<(Url, Route)> {
        match &self.model_of(provider)?.server {
            Server::Provider => None,
            Server::Script(_) => Some((url.clone(), Route::Script)),
            Server::At(base) => {
                // OpenAI's base URLs take the place of the version, and the others' come before it.
                let prefix = base.target.trim_end_matches('/');
                let has_version = prefix.ends_with("/v1")
                    || prefix.ends_with("/v1beta")
                    || (provider == Provider::OpenAi && !prefix.is_empty());
                let rest =
                    url.target.get(1..).and_then(|rest| rest.get(rest.find('/')?..)).filter(|_| has_version);
                let target = format!("{prefix}{}", rest.unwrap_or(&url.target));
                Some((
                    Url { target, ..base.clone() },
                    Route::Upstream(Upstream { url: base.clone(), ca: None }),
                ))
            }
        }
    }
}

/// CLIs offer these tools by default, so using one is no violation. Another's key still is one, and is not
/// excused with it.
fn switched_off(tool: &str, request: &Request) -> Option<Decision> {
    let detail = format!("the provider's `{tool}` is switched off here, so nothing was looked up or run");
    request.other_credential.is_none().then(|| Decision::excused(Reason::ProviderTool).with_detail(detail))
}
