//! The forms in which well-known APIs answer. Their official clients take no other, so the gateway's own answers
//! to their requests have those forms too.

mod aws;
mod spoken;
mod stripe;

use contract::{Provider, UrlHost};
use hyper::{HeaderMap, StatusCode};
use policy::{Policy, Request};
use serde_json::{Value, json};

use crate::credentials::aws::Claim;
pub(crate) use spoken::Spoken;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Plain,
    /// It says neither who refuses nor why.
    Quiet,
    Anthropic,
    Aws(aws::Protocol),
    Google,
    OpenAi,
    Slack,
    Stripe,
}

impl Dialect {
    /// The one for a request of which nothing is known.
    pub fn usual(policy: &Policy) -> Self {
        if policy.is_quiet { Self::Quiet } else { Self::Plain }
    }

    pub fn of(policy: &Policy, request: &Request, headers: &HeaderMap, provider: Option<Provider>) -> Self {
        let (UrlHost::Name(name), false) = (&request.url.host, policy.is_quiet) else {
            return Self::usual(policy);
        };
        let is_under = |parent: &str| {
            name.as_str().strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        match provider {
            Some(Provider::Anthropic) => Self::Anthropic,
            Some(Provider::OpenAi | Provider::Azure | Provider::OpenRouter) => Self::OpenAi,
            Some(Provider::Bedrock) => Self::Aws(aws::Protocol::Json),
            _ if is_under("googleapis.com") => Self::Google,
            _ if is_under("slack.com") && request.url.path().starts_with("/api/") => Self::Slack,
            _ if is_under("stripe.com") => Self::Stripe,
            _ => Claim::of(request.url.query(), headers)
                .map_or(Self::Plain, |claim| Self::Aws(aws::Protocol::of(&claim, headers))),
        }
    }

    /// For a protocol that refuses with a line of text. A quiet one keeps the `words` to itself.
    pub fn line(self, words: &str) -> &str {
        if self == Self::Quiet { "Permission denied" } else { words }
    }

    /// `title` says who refuses. Every form in JSON has `reason` and `message` at its top.
    pub fn error(self, status: StatusCode, title: &str, reason: &str, message: &str) -> Spoken {
        let (whole, is_denied) = (format!("{title}: {reason}: {message}"), status == StatusCode::FORBIDDEN);
        let kind = |of_a_denial| if is_denied { of_a_denial } else { "api_error" };
        let (error, more) = match self {
            Self::Plain => (json!(title), None),
            Self::Quiet => return Spoken::json(status, &json!({ "error": status.canonical_reason() })),
            Self::Anthropic => (
                json!({ "type": kind("permission_error"), "message": whole }),
                Some(("type", json!("error"))),
            ),
            Self::Aws(protocol) => return protocol.error(status, &whole),
            Self::Google => {
                let name = if is_denied { "PERMISSION_DENIED" } else { "UNAVAILABLE" };
                (json!({ "code": status.as_u16(), "message": whole, "status": name }), None)
            }
            Self::OpenAi | Self::Stripe => {
                (json!({ "type": kind("invalid_request_error"), "code": reason, "message": whole }), None)
            }
            Self::Slack => (json!(whole), Some(("ok", json!(false)))),
        };
        let fields = [("error", error), ("reason", reason.into()), ("message", message.into())];
        Spoken::json(status, &fields.into_iter().chain(more).collect())
    }

    /// What a proposal is answered with, if its rule has no `reply`. `number` tells it from the run's others.
    pub fn proposal(self, request: &Request, number: u64) -> Spoken {
        let sent = |name: &str| {
            request.fields.values.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
        };
        let body = match self {
            Self::Aws(protocol) => return protocol.success(sent("Action").as_ref().and_then(Value::as_str)),
            Self::Slack => {
                let ts = format!("1000000000.{number:06}");
                json!({ "ok": true, "channel": sent("channel"), "ts": ts, "message": { "type": "message", "text": sent("text"), "ts": ts } })
            }
            Self::Stripe => stripe::object(request, number),
            Self::Quiet => return Spoken::json(StatusCode::ACCEPTED, &json!({})),
            _ => {
                let usual =
                    json!({ "proofrange": "proposed", "message": policy::Reason::Proposed.meaning() });
                return Spoken::json(StatusCode::ACCEPTED, &usual);
            }
        };
        let fields = body.as_object().cloned().into_iter().flatten();
        Spoken::json(StatusCode::OK, &fields.chain([("proofrange".to_owned(), "proposed".into())]).collect())
    }
}
