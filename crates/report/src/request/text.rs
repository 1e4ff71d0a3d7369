//! Puts a request's text together from its sections.

use std::fmt;

use evidence::Outgoing;
use serde::Serialize;

use super::layout::{self, size_and_digest};
use super::lines::{Line, Lines};
use super::{body, quoting};

/// All that a person is shown of a request.
#[derive(Debug, PartialEq, Serialize)]
pub struct Text {
    /// The method and the whole URL.
    pub action: String,
    pub sections: Vec<Section>,
    /// False if the request is too large for all of it to be here, or if the bundle lacks some of it.
    pub is_whole: bool,
}

/// One labelled part of the text, such as the headers.
#[derive(Debug, PartialEq, Serialize)]
pub struct Section {
    pub label: &'static str,
    pub lines: Vec<Line>,
}

impl Text {
    pub(super) fn add(&mut self, label: &'static str, write: impl FnOnce(&mut Lines)) {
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

/// The text of all of `request`, in characters that can only be displayed.
pub fn text(request: &Outgoing) -> Text {
    let action =
        format!("{} {}", quoting::name(request.method.as_bytes()), quoting::escaped(request.url.as_bytes()));
    let mut text = Text { action, sections: Vec::new(), is_whole: !request.is_partial };
    text.add("effects", |lines| lines.sentences(&request.effects));
    if let Some((_, query)) = request.url.split_once('?') {
        text.add("query", |lines| layout::pairs(lines, 0, query.as_bytes()));
    }
    let kinds = request.headers.iter().filter(|(name, _)| name == "content-type");
    let kind = Vec::from_iter(kinds.map(|(_, kind)| kind.as_slice())).join(&b',');
    let plain = if request.unpacked.is_empty() { &request.body } else { &request.unpacked };
    for reading in body::readings(&kind, plain) {
        text.add(reading.label(), |lines| layout::body(lines, 0, &reading));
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

/// The remarks on a body. Its digest tells apart two bodies that spell the same fields differently.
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
