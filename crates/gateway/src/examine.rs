//! Tells the policy all that a request holds. Live traffic and `explain` both pass through here, and so
//! cannot differ.

use bytes::Bytes;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, Method};
use policy::{Policy, Request, Scrutiny};

use crate::accounts::{Accounts, place};
use crate::coding::unpacked;
use crate::http::{Held, METHOD_OVERRIDES, PATH_OVERRIDES, tokens, values};
use crate::inspect::{Sieve, too_large};
use crate::links::Links;
use crate::model::Call;
use crate::oauth::TokenRequest;
use crate::tools::{self, MAX_DISPATCHERS, Message};
use crate::{Inspector, Vault};

const METHOD_FIELD: &str = "_method";

/// Whether the body is a file to be stored, in which no server looks for a method or a credential.
fn is_a_file(method: &str, headers: &HeaderMap) -> bool {
    let kinds: Vec<String> = tokens(headers, &CONTENT_TYPE).collect();
    let has_fields =
        kinds.iter().any(|kind| ["json", "form", "multipart"].iter().any(|word| kind.contains(word)));
    !has_fields && (method == Method::PUT.as_str() || kinds == ["application/octet-stream"])
}

/// The methods that a recorded body asks its server to use instead.
pub fn methods_named_in(method: &str, headers: &evidence::Headers, body: &[u8]) -> Vec<String> {
    let headers = crate::http::restored(headers);
    if is_a_file(method, &headers) {
        return Vec::new();
    }
    let fields = Sieve::new(&headers).pass(body, true, |_| {}).into_iter();
    fields.filter(|(name, _)| name.eq_ignore_ascii_case(METHOD_FIELD)).map(|(_, method)| method).collect()
}

#[derive(Clone, Copy)]
pub(crate) struct Examiner<'a> {
    pub policy: &'a Policy,
    pub inspector: &'a Inspector,
    pub vault: &'a Vault,
    pub accounts: &'a Accounts,
    pub links: &'a Links,
    pub tools: &'a tools::Memory,
}

/// What was read in a body before the decision.
#[derive(Default)]
pub(crate) struct Read {
    pub call: Option<Call>,
    pub token: Option<TokenRequest>,
}

impl Examiner<'_> {
    pub fn head(self, judged: &mut Request, headers: &HeaderMap) {
        judged.method_overrides = values(headers, &METHOD_OVERRIDES);
        judged.path_overrides = values(headers, &PATH_OVERRIDES);
        self.links.mend(&mut judged.url, self.policy, self.vault);
        judged.placeholders = self.vault.carried(&judged.url.target, headers);
        judged.other_credential = self.accounts.another_in_head(&judged.url, headers);
        self.inspector.head(judged, headers);
    }

    pub fn body(self, judged: &mut Request, headers: &HeaderMap, held: &Held, scrutiny: Scrutiny) -> Read {
        judged.is_cut_short = held.is_cut_short;
        judged.is_a_file = is_a_file(&judged.method, headers);
        if self.policy.api_of(judged).is_some() {
            return Read { call: self.model_call(judged, headers, held), token: None };
        }
        if self.policy.is_token_endpoint(&judged.url) {
            let token = TokenRequest::read(headers, &held.bytes);
            let offered = token.as_ref().map(|token| token.refresh_token.as_str());
            judged.refreshes = self.vault.placeholders().position(|placeholder| Some(placeholder) == offered);
            return Read { call: None, token };
        }
        if held.has_more {
            let early = || "it names a method for which all of it would have had to be read first".to_owned();
            judged.unreadable = Some(if scrutiny.is_whole { too_large() } else { early() });
        } else {
            self.fields(judged, headers, held, scrutiny);
        }
        if judged.unreadable.is_some() {
            self.piece(judged, &mut Sieve::new(headers), &held.bytes, !held.has_more, scrutiny);
        }
        Read::default()
    }

    fn fields(self, judged: &mut Request, headers: &HeaderMap, held: &Held, scrutiny: Scrutiny) {
        let of_the_query = self.inspector.body(judged, headers, held, scrutiny.is_searched);
        let fields = std::mem::take(&mut judged.fields);
        for (name, value) in fields.values.iter().skip(of_the_query) {
            self.field(judged, name, value.as_str().unwrap_or_default());
        }
        judged.fields = fields;
    }

    /// Takes in the next bytes of a body that is not read whole. True if they told something new.
    pub fn piece(
        self,
        judged: &mut Request,
        sieve: &mut Sieve,
        bytes: &[u8],
        is_last: bool,
        scrutiny: Scrutiny,
    ) -> bool {
        let known = |judged: &Request| {
            (judged.found.clone(), judged.method_overrides.len(), judged.other_credential.is_some())
        };
        let before = known(judged);
        let search = |text: &[u8]| {
            if scrutiny.is_searched {
                self.inspector.passing(text, &mut judged.found);
            }
        };
        for (name, value) in sieve.pass(bytes, is_last, search) {
            self.field(judged, &name, &value);
        }
        known(judged) != before
    }

    fn field(self, judged: &mut Request, name: &str, value: &str) {
        if judged.is_a_file {
            return;
        }
        let is_a_method = name.eq_ignore_ascii_case(METHOD_FIELD) && !value.is_empty();
        if is_a_method && !judged.method_overrides.iter().any(|known| known == value) {
            judged.method_overrides.push(value.to_owned());
        }
        if self.accounts.field_is_another(name, value) {
            judged.other_credential.get_or_insert_with(|| place("body's field", name));
        }
    }

    /// The body of a call that is written out again, which must be there whole.
    fn plain<'a>(
        judged: &mut Request,
        headers: &HeaderMap,
        held: &'a Held,
    ) -> Option<std::borrow::Cow<'a, [u8]>> {
        let plain = if held.has_more { Err(too_large()) } else { unpacked(headers, &held.bytes) };
        plain.map_err(|cause| judged.unreadable = Some(cause)).ok()
    }

    fn model_call(self, judged: &mut Request, headers: &HeaderMap, held: &Held) -> Option<Call> {
        let ((provider, api), plain) = (self.policy.api_of(judged)?, Self::plain(judged, headers, held)?);
        let call = Call::read(self.policy, provider, api, &judged.url.target, &plain);
        judged.ambiguous |= call.is_none() && !held.is_cut_short;
        judged.model_call = call.as_ref().map(Call::for_policy);
        if self.policy.keeps_data_from_model() {
            self.inspector.model_call(judged, &plain);
        }
        call
    }

    /// For a request to the tool servers. Gives its message, and the bytes that would be forwarded.
    pub fn message(self, judged: &mut Request, headers: &HeaderMap, held: &Held) -> (Message, Bytes) {
        let server = judged.url.path().trim_matches('/').to_lowercase();
        let message = match Self::plain(judged, headers, held) {
            None => Message::default(),
            Some(plain) if judged.method == Method::POST.as_str() => {
                Message::read(&plain, headers, self.policy.tool_server(&server))
            }
            Some(plain) if plain.is_empty() && ["GET", "DELETE"].contains(&judged.method.as_str()) => {
                Message::default()
            }
            Some(_) => Message::read(&[], headers, None),
        };
        judged.ambiguous |= message.flaw.is_some() && !held.is_cut_short;
        if message.has_too_many_dispatchers {
            judged.unreadable = Some(format!("more than {MAX_DISPATCHERS} dispatchers lie around the call"));
        }
        (judged.is_cut_short, judged.websocket) = (held.is_cut_short, false);
        let bytes = if message.whole.is_null() { Bytes::new() } else { message.whole.to_string().into() };
        if !bytes.is_empty() {
            let json = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
            self.inspector.body(judged, &json, &Held::of(bytes.clone()), true);
        }
        let ask = self.tools.ask(&server, &message);
        judged.fields = policy::Fields {
            values: message.arguments.as_object().cloned().unwrap_or_default().into_iter().collect(),
            are_partial: false,
        };
        // The client's own placeholders are swapped for no tool server.
        (judged.url.target, judged.placeholders) = (ask.path(), Vec::new());
        judged.tool = Some(ask);
        (Message { source: held.bytes.clone(), ..message }, bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_file_names_no_method() {
        for (method, kind, is_named) in [
            ("PUT", "application/octet-stream", false),
            ("POST", "application/octet-stream", false),
            ("PUT", "text/plain", false),
            ("PUT", "application/json", true),
            ("POST", "text/plain", true),
        ] {
            let headers =
                crate::http::recorded(&HeaderMap::from_iter([(CONTENT_TYPE, kind.parse().unwrap())]));
            let named = methods_named_in(method, &headers, br#"{"_method": "DELETE"}"#);
            assert_eq!(named == ["DELETE"], is_named, "{method} {kind}");
        }
    }
}
