//! Tells the policy all that a request holds. Live traffic and `explain` both pass through here, and so
//! cannot differ.

use std::borrow::Cow;
use std::sync::Arc;

use contract::Scheme;
use hyper::header::CONTENT_TYPE;
use hyper::{HeaderMap, Method};
use policy::{Request, Scrutiny};

use super::inspector::Inspector;
use super::sieve::Sieve;
use crate::credentials::accounts::{Accounts, place};
use crate::credentials::aws::Claim;
use crate::credentials::links::Links;
use crate::credentials::swap;
use crate::credentials::vault::Vault;
use crate::message::body::too_large;
use crate::message::buffer::Buffered;
use crate::message::coding::unpacked;
use crate::message::headers::{METHOD_OVERRIDES, PATH_OVERRIDES, restored, tokens, values};
use crate::policies::Policies;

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
    let headers = restored(headers);
    if is_a_file(method, &headers) {
        return Vec::new();
    }
    let fields = Sieve::new(&headers).pass(body, true, |_| {}).into_iter();
    fields.filter(|(name, _)| name.eq_ignore_ascii_case(METHOD_FIELD)).map(|(_, method)| method).collect()
}

/// Its signature for AWS, if that may be by a placeholder.
pub(crate) fn signature_of(judged: &Request, headers: &HeaderMap) -> Option<Claim> {
    (!judged.placeholders.is_empty()).then(|| Claim::of(judged.url.query(), headers))?
}

pub(crate) struct Examiner {
    pub policy: Arc<Policies>,
    pub inspector: Arc<Inspector>,
    pub vault: Arc<Vault>,
    pub accounts: Accounts,
    links: Links,
}

impl Examiner {
    pub fn new(policy: Arc<Policies>, inspector: Arc<Inspector>, vault: Arc<Vault>) -> Self {
        Self {
            accounts: Accounts::new(vault.placeholders()),
            links: Links::default(),
            policy,
            inspector,
            vault,
        }
    }

    /// Reads the URL and the headers.
    pub fn head(&self, judged: &mut Request, headers: &HeaderMap) {
        judged.method_overrides = values(headers, &METHOD_OVERRIDES);
        judged.path_overrides = values(headers, &PATH_OVERRIDES);
        self.links.mend(&mut judged.url, &self.policy, &self.vault);
        judged.placeholders = swap::carried(&self.vault, &judged.url.target, headers);
        if judged.url.endpoint.scheme == Scheme::Ssh {
            judged.placeholders.extend(self.policy.key_for(judged));
        }
        judged.other_credential = self.accounts.another_in_head(&judged.url, headers);
        self.inspector.head(judged, headers);
    }

    /// Notes what is true of a body whatever protocol it is in.
    pub fn frame(judged: &mut Request, headers: &HeaderMap, buffered: &Buffered) {
        judged.is_cut_short = buffered.is_cut_short;
        judged.is_a_file = is_a_file(&judged.method, headers);
    }

    /// Reads a body that is forwarded as it came, or the start of one.
    pub fn body(&self, judged: &mut Request, headers: &HeaderMap, buffered: &Buffered, scrutiny: Scrutiny) {
        if buffered.has_more {
            let early = || "it names a method for which all of it would have had to be read first".to_owned();
            judged.unreadable = Some(if scrutiny.is_whole { too_large() } else { early() });
        } else {
            self.fields(judged, headers, buffered, scrutiny);
        }
        if judged.unreadable.is_some() {
            self.piece(judged, &mut Sieve::new(headers), &buffered.bytes, !buffered.has_more, scrutiny);
        }
    }

    /// Once the fields have been read: finds the placeholders in theirs, and a request for more of AWS's keys.
    pub fn credentials_in_body(&self, judged: &mut Request, headers: &HeaderMap, buffered: &Buffered) {
        if !buffered.has_more {
            let carried = swap::carried_in_body(&self.vault, &self.policy, headers, &buffered.bytes);
            judged.placeholders.extend(carried);
            judged.placeholders.sort_unstable();
            judged.placeholders.dedup();
        }
        if signature_of(judged, headers).is_some_and(|claim| claim.could_make_a_login(judged)) {
            judged.other_credential.get_or_insert_with(|| "the answer that it asks for".to_owned());
        }
    }

    fn fields(&self, judged: &mut Request, headers: &HeaderMap, buffered: &Buffered, scrutiny: Scrutiny) {
        let of_the_query = self.inspector.body(judged, headers, buffered, scrutiny.is_searched);
        let fields = std::mem::take(&mut judged.fields);
        for (name, value) in fields.values.iter().skip(of_the_query) {
            self.field(judged, name, value.as_str().unwrap_or_default());
        }
        judged.fields = fields;
    }

    /// Takes in the next bytes of a body that is not read whole. True if they told something new.
    pub fn piece(
        &self,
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

    fn field(&self, judged: &mut Request, name: &str, value: &str) {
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
    pub fn plain<'a>(
        judged: &mut Request,
        headers: &HeaderMap,
        buffered: &'a Buffered,
    ) -> Option<Cow<'a, [u8]>> {
        let plain = if buffered.has_more { Err(too_large()) } else { unpacked(headers, &buffered.bytes) };
        plain.map_err(|cause| judged.unreadable = Some(cause)).ok()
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
            let headers = crate::message::headers::recorded(&HeaderMap::from_iter([(
                CONTENT_TYPE,
                kind.parse().unwrap(),
            )]));
            let named = methods_named_in(method, &headers, br#"{"_method": "DELETE"}"#);
            assert_eq!(named == ["DELETE"], is_named, "{method} {kind}");
        }
    }
}
