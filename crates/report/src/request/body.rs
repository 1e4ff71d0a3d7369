//! The ways in which a server may read a body.

use super::json::Json;
use super::lines::Lines;
use super::{mime, quoting};

pub(super) enum Reading<'a> {
    Json(Json<'a>),
    Form(&'a [u8]),
    Parts(mime::Parts<'a>),
    Mail(&'a [u8]),
    Text(&'a [u8]),
}

/// A server may go by the content type or by what it finds, so JSON that is sent as a form has two.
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

    pub fn write(&self, lines: &mut Lines, depth: usize) {
        match self {
            Self::Json(json) => json.write(lines, depth),
            Self::Form(bytes) => pairs(lines, depth, bytes),
            Self::Parts(parts) => parts.write(lines, depth),
            Self::Mail(bytes) => mime::entity(lines, depth, bytes),
            Self::Text(bytes) => lines.value(depth, "(text)", bytes),
        }
    }
}

/// Of a query or a form, in their order, and each as often as it is there.
pub(super) fn pairs(lines: &mut Lines, depth: usize, bytes: &[u8]) {
    let decoded = |bytes: &[u8]| -> Vec<u8> {
        let spaced: Vec<u8> = bytes.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
        percent_encoding::percent_decode(&spaced).collect()
    };
    for pair in bytes.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
        let mut halves = pair.splitn(2, |byte| *byte == b'=').map(decoded);
        let name = quoting::name(&halves.next().unwrap_or_default());
        match halves.next() {
            _ if !lines.is_whole() => return,
            Some(value) => lines.value(depth, &name, &value),
            None => lines.push(depth, format!("{name} (with no value)")),
        }
    }
}
