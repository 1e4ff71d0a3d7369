//! A request as the text that a person approves or reviews. The terminal and the pages only lay it out.
//!
//! It is made from the request's own bytes, and two requests never have the same text. Each value stands
//! in quotes unless it is one of JSON's numbers or words, and what is in brackets is the text's own remark.

mod body;
mod json;
mod lines;
mod mime;
mod quoting;
#[cfg(test)]
mod tests;
mod waiting;

use std::fmt;

use evidence::Outgoing;
pub use lines::Line;
use lines::Lines;
use serde::Serialize;
pub use waiting::{background, time_to_answer};

/// Enough of a digest that nobody can find two bodies that share it.
const DIGITS: usize = 32;

#[derive(Debug, PartialEq, Serialize)]
pub struct Text {
    /// The method and the whole URL.
    pub action: String,
    pub sections: Vec<Section>,
    /// False if the request is too large for all of it to be here, or if the bundle lacks some of it.
    pub is_whole: bool,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Section {
    pub label: &'static str,
    pub lines: Vec<Line>,
}

impl Text {
    fn add(&mut self, label: &'static str, write: impl FnOnce(&mut Lines)) {
        let mut lines = Lines::default();
        write(&mut lines);
        self.is_whole &= lines.is_whole();
        let lines = lines.finish();
        if !lines.is_empty() {
            self.sections.push(Section { label, lines });
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.action)?;
        for Section { label, lines } in &self.sections {
            write!(f, "\n{label}")?;
            for Line { depth, text } in lines {
                write!(f, "\n{}{text}", "  ".repeat(depth + 1))?;
            }
        }
        Ok(())
    }
}

/// All of `request`, in characters that can only be displayed.
pub fn text(request: &Outgoing) -> Text {
    let action =
        format!("{} {}", quoting::name(request.method.as_bytes()), quoting::escaped(request.url.as_bytes()));
    let mut text = Text { action, sections: Vec::new(), is_whole: !request.is_partial };
    text.add("effects", |lines| lines.sentences(&request.effects));
    if let Some((_, query)) = request.url.split_once('?') {
        text.add("query", |lines| body::pairs(lines, 0, query.as_bytes()));
    }
    let kinds = request.headers.iter().filter(|(name, _)| name == "content-type");
    let kind = Vec::from_iter(kinds.map(|(_, kind)| kind.as_slice())).join(&b',');
    let plain = if request.unpacked.is_empty() { &request.body } else { &request.unpacked };
    for reading in body::readings(&kind, plain) {
        text.add(reading.label(), |lines| reading.write(lines, 0));
    }
    text.add("body", |lines| lines.sentences(&about_the_body(request)));
    for (label, fields) in [("headers", &request.headers), ("trailers", &request.trailers)] {
        text.add(label, |lines| {
            for (name, value) in fields {
                lines.quoted(0, &quoting::name(name.as_bytes()), value);
            }
        });
    }
    text
}

/// The digest tells apart two bodies that spell the same fields differently.
fn about_the_body(request: &Outgoing) -> Vec<String> {
    let remarks = [
        (!request.body.is_empty(), size_and_digest(&request.body)),
        (!request.unpacked.is_empty(), "it is shown unpacked".to_owned()),
        (request.is_partial, "the bundle lacks some of it, or has masked it".to_owned()),
        (
            request.is_partial && !request.body.is_empty(),
            "that size and digest are of what the bundle holds, and not of what the agent wrote".to_owned(),
        ),
    ];
    remarks.into_iter().filter(|(holds, _)| *holds).map(|(_, remark)| remark).collect()
}

fn size_and_digest(bytes: &[u8]) -> String {
    let digest: String = evidence::digest(bytes).chars().take(DIGITS).collect();
    format!("{}, SHA-256 {digest}…", crate::text::count(bytes.len() as u64, "byte"))
}

/// The method and the URL, the headers, an empty line, and then the body as it is sent and any trailers.
pub fn raw(request: &Outgoing) -> Vec<u8> {
    let listed = |fields: &[(String, Vec<u8>)]| -> Vec<u8> {
        fields.iter().flat_map(|(name, value)| [name.as_bytes(), b": ", value, b"\r\n"].concat()).collect()
    };
    let start = format!("{} {}\r\n", request.method, request.url);
    let gap: &[u8] = if request.trailers.is_empty() { b"" } else { b"\r\n" };
    [start.as_bytes(), &listed(&request.headers), b"\r\n", &request.body, gap, &listed(&request.trailers)]
        .concat()
}

/// [`raw`] for a screen, with an escape for each byte that is not printable ASCII.
pub fn raw_lines(raw: &[u8]) -> impl Iterator<Item = String> {
    let lines = raw.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.escape_ascii().to_string().replace("\\\"", "\"").replace("\\'", "'"))
}
