//! Puts a permit's secrets into its request, in the places that are theirs and in no other.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use contract::Verbatim;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use policy::{Permit, Policy};

use super::mask::IN_QUERY;
use super::vault::Vault;
use crate::message::body::{Request, WholeBody, whole};
use crate::message::headers::{basic, text, tokens};

/// A bot's token has a colon, and a webhook's secret is several parts of its path.
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b':').remove(b'/');

/// The placeholders that a request carries.
pub(crate) fn carried(vault: &Vault, target: &str, headers: &HeaderMap) -> Vec<usize> {
    if vault.placeholders().next().is_none() {
        return Vec::new();
    }
    let texts: Vec<String> = headers
        .values()
        .map(|value| basic(value).unwrap_or_else(|| text(value)))
        .chain([target.to_owned()])
        .collect();
    let is_carried = |(_, placeholder): &(usize, &str)| {
        target.contains(&in_a_url(placeholder)) || texts.iter().any(|text| text.contains(placeholder))
    };
    vault.placeholders().enumerate().filter(is_carried).map(|(at, _)| at).collect()
}

/// The placeholders that stand in those fields of a whole body which are their places.
pub(crate) fn carried_in_body(
    vault: &Vault,
    policy: &Policy,
    headers: &HeaderMap,
    body: &[u8],
) -> Vec<usize> {
    let all = vault.placeholders().zip(policy.places_of_credentials()).enumerate();
    let carried = all.filter(|(_, (own, places))| in_body(headers, body, &places.fields, own, "").is_some());
    carried.map(|(at, _)| at).collect()
}

/// Swaps in the headers and the body, and gives the request's target with its secrets.
pub(crate) async fn swap(vault: &Vault, permit: &Permit, request: &mut Request) -> String {
    let mut target = permit.url().target.clone();
    for &at in permit.credentials() {
        let Some((placeholder, secret)) = vault.swappable(at) else { continue };
        in_headers(request.headers_mut(), placeholder, &secret);
        let places = permit.places_of(at);
        target = in_target(&target, places.is_some_and(|places| places.path), placeholder, &secret);
        let body = request.extensions().get::<WholeBody>().zip(places);
        let swapped = body.and_then(|(body, places)| {
            in_body(request.headers(), &body.0, &places.fields, placeholder, &secret)
        });
        if let Some(bytes) = swapped.map(Bytes::from) {
            // Reading the client's own body is what records it.
            _ = std::mem::replace(request.body_mut(), whole(bytes.clone())).collect().await;
            request.headers_mut().insert(CONTENT_LENGTH, bytes.len().into());
            request.extensions_mut().insert(WholeBody(bytes));
        }
    }
    target
}

fn in_headers(headers: &mut HeaderMap, placeholder: &str, secret: &str) {
    for value in headers.values_mut() {
        let swapped = match basic(value) {
            Some(pair) if pair.contains(placeholder) => {
                format!("Basic {}", STANDARD.encode(pair.replace(placeholder, secret)))
            }
            None if text(value).contains(placeholder) => text(value).replace(placeholder, secret),
            _ => continue,
        };
        if let Ok(mut swapped) = HeaderValue::try_from(swapped) {
            swapped.set_sensitive(true);
            *value = swapped;
        }
    }
}

/// In a path only the first is swapped, since a later part may be something for the server to store.
fn in_target(target: &str, is_in_path: bool, placeholder: &str, secret: &str) -> String {
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let swapped = |text: &str, most, kept| {
        let secret = utf8_percent_encode(secret, kept).to_string();
        match text.contains(placeholder) {
            true => text.replacen(placeholder, &secret, most),
            false => text.replacen(&in_a_url(placeholder), &secret, most),
        }
    };
    swapped(path, usize::from(is_in_path), IN_PATH) + &swapped(query, usize::MAX, IN_QUERY)
}

/// As a client writes it that encodes all it may.
fn in_a_url(placeholder: &str) -> String {
    utf8_percent_encode(placeholder, IN_QUERY).to_string()
}

/// The body with the secret in each of `fields` that holds the placeholder and no more. `None` if none does.
fn in_body(
    headers: &HeaderMap,
    body: &[u8],
    fields: &[String],
    placeholder: &str,
    secret: &str,
) -> Option<Vec<u8>> {
    if fields.is_empty() || headers.contains_key(CONTENT_ENCODING) {
        return None;
    }
    // The server must read it as the same kind of body, or the secret could be a part of another field.
    match Vec::from_iter(tokens(headers, &CONTENT_TYPE)).as_slice() {
        [kind] if kind.starts_with("application/json") => in_json(body, fields, placeholder, secret),
        [kind] if kind.starts_with("application/x-www-form-urlencoded") => {
            in_form(body, fields, placeholder, secret)
        }
        _ => None,
    }
}

fn in_json(body: &[u8], fields: &[String], placeholder: &str, secret: &str) -> Option<Vec<u8>> {
    let (mut json, mut is_swapped) = (Verbatim::read(body)?, false);
    for field in fields {
        let value = field.split('.').try_fold(&mut *json, |holder, name| holder.get_mut(name));
        if let Some(value) = value.filter(|value| **value == placeholder) {
            (*value, is_swapped) = (secret.into(), true);
        }
    }
    is_swapped.then(|| json.to_string().into_bytes())
}

fn in_form(body: &[u8], fields: &[String], placeholder: &str, secret: &str) -> Option<Vec<u8>> {
    // Some servers take JSON for JSON under any type, and in one of its texts this would be no field.
    if body.trim_ascii_start().starts_with(b"{") || body.trim_ascii_start().starts_with(b"[") {
        return None;
    }
    let swapped = |pair: &[u8]| match form_urlencoded::parse(pair).next() {
        Some((name, value)) if value == placeholder && fields.iter().any(|field| *field == name) => {
            form_urlencoded::Serializer::new(String::new()).append_pair(&name, secret).finish().into_bytes()
        }
        _ => pair.to_vec(),
    };
    Some(Vec::from_iter(body.split(|byte| *byte == b'&').map(swapped)).join(&b'&')).filter(|new| new != body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_goes_into_the_named_field_and_into_no_other() {
        let (form, json) = ("application/x-www-form-urlencoded", "application/json; charset=utf-8");
        for (kind, body, wanted) in [
            (form, "text=1%3AP&token=1%3AP&n=%31", Some("text=1%3AP&token=s%2F1&n=%31")),
            (form, "text=token%3D1:P&tokens=1:P&token=1:P+", None),
            (form, r#"{"text": "a&token=1:P&b"}"#, None),
            (
                json,
                r#"{"text": "1:P", "token": "1:P", "n": 1.50}"#,
                Some(r#"{"text":"1:P","token":"s/1","n":1.50}"#),
            ),
            (
                json,
                r#"{"auth": {"key": "1:P"}, "key": "1:P"}"#,
                Some(r#"{"auth":{"key":"s/1"},"key":"1:P"}"#),
            ),
            (json, r#"{"message": {"token": "1:P"}, "token": ["1:P"]}"#, None),
            ("text/plain", "token=1:P", None),
        ] {
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, kind.parse().unwrap())]);
            let swapped =
                in_body(&headers, body.as_bytes(), &["token".into(), "auth.key".into()], "1:P", "s/1");
            assert_eq!(swapped.map(|bytes| String::from_utf8(bytes).unwrap()).as_deref(), wanted, "{body}");
        }
    }

    #[test]
    fn a_path_gets_the_secret_once_and_only_if_that_is_its_place() {
        assert_eq!(in_target("/bot1:P/1:P?key=1%3AP", true, "1:P", "7:a?b"), "/bot7:a%3Fb/1:P?key=7%3Aa%3Fb");
        assert_eq!(in_target("/bot1:P/getMe", false, "1:P", "7:a"), "/bot1:P/getMe");
    }
}
