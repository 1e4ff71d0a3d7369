//! The ways in which a server may read a body.

use super::json::Json;
use super::mime;

pub(super) enum Reading<'a> {
    Json(Json<'a>),
    Form(&'a [u8]),
    Parts(mime::Parts<'a>),
    Mail(&'a [u8]),
    Text(&'a [u8]),
}

/// Each way in which a server may read the body. It may go by the content type or by what it finds, so JSON
/// that is sent as a form has two readings.
pub(super) fn readings<'a>(kind: &[u8], bytes: &'a [u8]) -> Vec<Reading<'a>> {
    let is = |start: &str| kind.trim_ascii_start().to_ascii_lowercase().starts_with(start.as_bytes());
    let is_a_form = is("application/x-www-form-urlencoded") && bytes.contains(&b'=');
    let declared = match mime::Parts::read(kind, bytes) {
        _ if bytes.is_empty() => return Vec::new(),
        Some(parts) => Some(Reading::Parts(parts)),
        None if is("message/rfc822") => Some(Reading::Mail(bytes)),
        None => is_a_form.then_some(Reading::Form(bytes)),
    };
    let all = Vec::from_iter(Json::read(bytes).map(Reading::Json).into_iter().chain(declared));
    if all.is_empty() { vec![Reading::Text(bytes)] } else { all }
}

impl Reading<'_> {
    pub fn label(&self) -> &'static str {
        match self {
            Self::Json(_) => "JSON",
            Self::Form(_) => "form",
            Self::Parts(_) => "parts",
            Self::Mail(_) => "mail",
            Self::Text(_) => "content",
        }
    }
}
