//! Writes a parsed body as lines.
//!
//! The formats nest: a field of JSON can hold a mail, and a part of that mail can hold JSON. So the
//! functions here call one another, and the parsers beside this file know nothing of lines.

use std::collections::HashSet;

use mail_parser::decoders::charsets::map::charset_decoder;
use mail_parser::parsers::MessageStream;

use super::body::{Reading, readings};
use super::json::Json;
use super::lines::Lines;
use super::mime::{Entity, Parts, Within, attribute, mail_in_base64, name_and_value};
use super::quoting;

/// What lies deeper is shown as plain text.
const MAX_DEPTH: usize = 32;
/// Up to this size, even bytes that are no text are spelt out.
const SHORT: usize = 256;
/// This many digits of a digest are shown, which is enough that nobody can find two bodies that share them.
const DIGITS: usize = 32;

/// Writes one reading of a body.
pub(super) fn body(lines: &mut Lines, depth: usize, reading: &Reading<'_>) {
    match reading {
        Reading::Json(all) => json(lines, depth, all),
        Reading::Form(bytes) => pairs(lines, depth, bytes),
        Reading::Parts(all) => parts(lines, depth, all),
        Reading::Mail(bytes) => mail(lines, depth, bytes),
        Reading::Text(bytes) => value(lines, depth, "(text)", bytes),
    }
}

/// Writes a field's value, which may be a whole mail or a file.
fn value(lines: &mut Lines, depth: usize, label: &str, bytes: &[u8]) {
    if !lines.is_whole() {
        return;
    }
    match mail_in_base64(bytes) {
        Some(decoded) => {
            lines.push(depth, format!("{label}: (a mail, in base64)"));
            mail(lines, depth + 1, &decoded);
        }
        None if is_binary(bytes) => {
            lines.push(depth, format!("{label}: (no text: {})", size_and_digest(bytes)))
        }
        None => lines.quoted(depth, label, bytes),
    }
}

/// Whether the bytes are mostly not text. One stray byte must not be enough to hide a text.
fn is_binary(bytes: &[u8]) -> bool {
    let invalid: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let controls = bytes.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    bytes.len() > SHORT && invalid + controls > bytes.len() / 4
}

pub(super) fn size_and_digest(bytes: &[u8]) -> String {
    let digest: String = evidence::digest(bytes).chars().take(DIGITS).collect();
    format!("{}, SHA-256 {digest}…", crate::text::count(bytes.len() as u64, "byte"))
}

/// Writes the fields of a query or a form in their order, each as often as it is there.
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
            Some(bytes) => value(lines, depth, &name, &bytes),
            None => lines.push(depth, format!("{name} (with no value)")),
        }
    }
}

fn json(lines: &mut Lines, depth: usize, all: &Json<'_>) {
    match all {
        _ if let Some(word) = all.word() => lines.push(depth, word.to_owned()),
        Json::Object(fields) => {
            let mut seen = HashSet::new();
            for (key, inner) in fields {
                let again = if seen.insert(key) { "" } else { " (again)" };
                labelled_json(lines, depth, &(quoting::name(key.as_bytes()) + again), inner);
            }
        }
        Json::List(items) => {
            for (at, item) in items.iter().enumerate() {
                let noun = if matches!(item, Json::Object(_)) { "record" } else { "item" };
                labelled_json(lines, depth, &format!("{noun} {} of {}", at + 1, items.len()), item);
            }
        }
        Json::Text(_) | Json::Word(_) => {}
    }
}

fn labelled_json(lines: &mut Lines, depth: usize, label: &str, inner: &Json<'_>) {
    match (inner, inner.word()) {
        (Json::Text(text), _) => value(lines, depth, label, text.as_bytes()),
        (_, Some(word)) => lines.push(depth, format!("{label}: {word}")),
        _ => {
            lines.push(depth, format!("{label}:"));
            json(lines, depth + 1, inner);
        }
    }
}

fn parts(lines: &mut Lines, depth: usize, all: &Parts<'_>) {
    let around = |lines: &mut Lines, label, bytes: &[u8]| {
        if !bytes.trim_ascii().is_empty() {
            value(lines, depth, label, bytes);
        }
    };
    around(lines, "(before the parts)", all.before);
    for (at, bytes) in all.parts.iter().enumerate() {
        let entity = Entity::read(bytes);
        if let Some(name) = entity.form_name() {
            value(lines, depth, &quoting::name(name), entity.body);
        } else {
            lines.push(depth, format!("part {} of {}:", at + 1, all.parts.len()));
            part(lines, depth + 1, bytes, all.within);
        }
    }
    around(lines, "(after the parts)", all.after);
}

fn mail(lines: &mut Lines, depth: usize, bytes: &[u8]) {
    part(lines, depth, bytes, Within::Mail);
}

fn part(lines: &mut Lines, depth: usize, bytes: &[u8], within: Within) {
    if depth > MAX_DEPTH {
        return lines.quoted(depth, "(text)", bytes);
    }
    let entity = Entity::read(bytes);
    for field in &entity.fields {
        header(lines, depth, field);
    }
    let (kind, decoded) = (entity.field("content-type").unwrap_or_default(), entity.content());
    if within == Within::Form && decoded != entity.body {
        // It is not cut into parts too, or each level of them would double the work.
        lines.push(depth, "(as it is written, which is how most servers read it)".to_owned());
        value(lines, depth + 1, "(text)", entity.body);
        lines.push(depth, "(without its transfer encoding)".to_owned());
        content(lines, depth + 1, kind, &decoded);
    } else {
        content(lines, depth, kind, &decoded);
    }
}

fn content(lines: &mut Lines, depth: usize, kind: &[u8], content: &[u8]) {
    for reading in readings(kind, content) {
        if matches!(reading, Reading::Text(_) | Reading::Parts(_)) {
            body(lines, depth, &reading);
        } else {
            lines.push(depth, format!("({})", reading.label()));
            body(lines, depth + 1, &reading);
        }
    }
    let decoder = attribute(kind, "charset").and_then(|charset| charset_decoder(charset.as_bytes()));
    if let Some(text) = decoder.map(|decode| decode(content)).filter(|text| text.as_bytes() != content) {
        lines.quoted(depth, "(in its character set)", text.as_bytes());
    }
}

fn header(lines: &mut Lines, depth: usize, field: &[u8]) {
    let Some((name, value)) = name_and_value(field) else {
        return lines.quoted(depth, "(no header)", field);
    };
    lines.quoted(depth, &quoting::name(name), value);
    let line = [value, b"\n"].concat();
    if value.windows(2).any(|pair| pair == b"=?")
        && let Some(decoded) = MessageStream::new(&line).parse_unstructured().as_text()
    {
        lines.quoted(depth + 1, "(decoded)", decoded.as_bytes());
    }
}
