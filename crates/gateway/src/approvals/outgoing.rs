//! A request as its server would get it, whether it waits or was only proposed.

use std::borrow::Cow;

use evidence::{Bundle, Content, Headers, Intent, Outgoing};
use hyper::HeaderMap;
use hyper::header::EXPECT;

use crate::inspect::methods_named_in;
use crate::message::coding::unpacked;
use crate::message::headers::{METHOD_OVERRIDES, restored, strip_hop_by_hop, values};

/// Past this, an amount's last digits are lost.
const EXACT_AMOUNTS: f64 = (1u64 << 53) as f64;

/// What the events hold of a proposal.
#[derive(Default)]
pub struct Proposed {
    pub headers: Headers,
    pub body: Content,
    pub trailers: Headers,
}

impl Proposed {
    pub fn outgoing(&self, bundle: &Bundle, method: &str, url: &str, intent: &Intent) -> Outgoing {
        let (headers, body) = (restored(&self.headers), bundle.read(&self.body));
        let is_partial = body.is_err() || !self.body.is_whole();
        let body = body.unwrap_or_default();
        let mut overrides = values(&headers, &METHOD_OVERRIDES);
        overrides.extend(methods_named_in(method, &self.headers, &body));
        let effects = effects(intent, url.split_once('?').map_or("", |(_, query)| query), overrides);
        let request = made_of(method.to_owned(), url.to_owned(), headers, body, &restored(&self.trailers));
        Outgoing { effects, is_partial, ..request }
    }
}

/// A header that is not passed on is left out, or a person could rely on one that the server never sees.
pub(super) fn made_of(
    method: String,
    url: String,
    mut headers: HeaderMap,
    body: Vec<u8>,
    trailers: &HeaderMap,
) -> Outgoing {
    strip_hop_by_hop(&mut headers);
    headers.remove(EXPECT);
    let unpacked = match unpacked(&headers, &body) {
        Ok(Cow::Owned(plain)) => plain,
        _ => Vec::new(),
    };
    let listed = |all: &HeaderMap| {
        all.iter().map(|(name, value)| (name.to_string(), value.as_bytes().into())).collect()
    };
    let (headers, trailers) = (listed(&headers), listed(trailers));
    Outgoing { method, url, headers, body, unpacked, trailers, ..Outgoing::default() }
}

/// `overrides` has the methods that the headers and the body name.
pub(super) fn effects(intent: &Intent, query: &str, mut overrides: Vec<String>) -> Vec<String> {
    for (name, method) in query.split(';').flat_map(|pairs| form_urlencoded::parse(pairs.as_bytes())) {
        if name.eq_ignore_ascii_case("_method") {
            overrides.push(method.into_owned());
        }
    }
    let effects = intent.effects.iter().map(|effect| match (effect.as_str(), intent.amount) {
        ("contact", _) => format!("contacts {}", intent.recipients.join(", ")),
        ("payment", Some(amount)) if amount.abs() < EXACT_AMOUNTS => {
            format!("pays {amount}, in the API's own unit")
        }
        ("payment", Some(amount)) => format!("pays about {amount:.2e}, in the API's own unit"),
        (other, _) => format!("its effect is {}", other.replace('_', " ")),
    });
    let taken_as =
        (!overrides.is_empty()).then(|| format!("it asks to be taken as {}", overrides.join(", ")));
    effects.chain(taken_as).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(all: &[(&str, &str)]) -> Headers {
        all.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
    }

    #[test]
    fn a_header_that_is_not_passed_on_is_not_shown() {
        for (connection, shown) in [("close", vec!["x-dry-run"]), ("x-dry-run", vec![])] {
            let all = restored(&headers(&[("connection", connection), ("x-dry-run", "true")]));
            let request = made_of("POST".into(), "/".into(), all, Vec::new(), &HeaderMap::new());
            assert_eq!(Vec::from_iter(request.headers.iter().map(|(name, _)| name)), shown);
        }
    }

    #[test]
    fn a_proposal_names_its_method_wherever_that_stands() {
        for (url, header, body) in [
            ("http://a.test/?_method=DELETE", "x-other", ""),
            ("http://a.test/", "x-http-method-override", ""),
            ("http://a.test/", "x-other", r#"{"_method": "DELETE"}"#),
        ] {
            let proposed = Proposed {
                headers: headers(&[(header, "DELETE")]),
                body: Content { text: Some(body.to_owned()), ..Content::default() },
                ..Proposed::default()
            };
            let request = proposed.outgoing(&Bundle::at("none".into()), "POST", url, &Intent::default());
            assert_eq!(request.effects, ["it asks to be taken as DELETE"], "{url} {header} {body}");
        }
    }
}
