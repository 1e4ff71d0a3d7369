//! Mail, and bodies of several parts.
//!
//! A parser of whole messages drops what it cannot place, such as a malformed header or the text around the
//! parts. Those bytes are sent all the same, so a message is cut up here, and the library only decodes.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::parsers::MessageStream;

const ADDRESSES: [&str; 4] = ["to", "cc", "bcc", "from"];

/// A mail or a part: its header fields as they were written, and its body.
pub(super) struct Entity<'a> {
    pub fields: Vec<&'a [u8]>,
    pub body: &'a [u8],
}

fn without_line_end(bytes: &[u8]) -> &[u8] {
    bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(bytes)
}

pub(super) fn name_and_value(field: &[u8]) -> Option<(&[u8], &[u8])> {
    let (name, rest) = field.split_at(field.iter().position(|byte| *byte == b':')?);
    Some((name, rest.strip_prefix(b": ").or(rest.strip_prefix(b":"))?))
}

pub(super) fn attribute(value: &[u8], name: &str) -> Option<String> {
    let line = [value, b"\n"].concat();
    Some(MessageStream::new(&line).parse_content_type().as_content_type()?.attribute(name)?.to_owned())
}

/// In either alphabet, with or without padding and line ends.
fn from_base64(bytes: &[u8]) -> Option<Vec<u8>> {
    let letters = bytes.iter().filter(|byte| !byte.is_ascii_whitespace() && **byte != b'=');
    let standard = letters.map(|byte| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => *other,
    });
    STANDARD_NO_PAD.decode(Vec::from_iter(standard)).ok()
}

/// The mail that these bytes encode, if they do. Mail APIs take a whole message in one field in this way.
pub(super) fn mail_in_base64(bytes: &[u8]) -> Option<Vec<u8>> {
    let mail = from_base64(bytes)?;
    let entity = Entity::read(&mail);
    ADDRESSES.iter().any(|name| entity.field(name).is_some()).then_some(mail)
}

impl<'a> Entity<'a> {
    pub fn read(mut rest: &'a [u8]) -> Self {
        let mut fields = Vec::new();
        loop {
            let mut lines = rest.split_inclusive(|byte| *byte == b'\n');
            let first = lines.next().unwrap_or_default();
            if without_line_end(first).is_empty() {
                return Self { fields, body: rest.split_at(first.len()).1 };
            }
            let folded = lines.take_while(|line| matches!(line.first(), Some(b' ' | b'\t')));
            let (field, after) = rest.split_at(first.len() + folded.map(<[u8]>::len).sum::<usize>());
            fields.push(without_line_end(field));
            rest = after;
        }
    }

    pub fn field(&self, wanted: &str) -> Option<&'a [u8]> {
        let mut all = self.fields.iter().filter_map(|field| name_and_value(field));
        all.find(|(name, _)| name.eq_ignore_ascii_case(wanted.as_bytes())).map(|(_, value)| value)
    }

    /// The body without its transfer encoding, or as it is if that is broken.
    pub fn content(&self) -> Cow<'a, [u8]> {
        let encoding = self.field("content-transfer-encoding").unwrap_or_default();
        let decoded = match encoding.trim_ascii().to_ascii_lowercase().as_slice() {
            b"base64" => from_base64(self.body),
            b"quoted-printable" => quoted_printable_decode(self.body),
            _ => None,
        };
        decoded.map_or(self.body.into(), Cow::from)
    }

    /// The name of a form's field, if the part says nothing else of itself.
    pub fn form_name(&self) -> Option<&'a [u8]> {
        let value = self.field("content-disposition").filter(|_| self.fields.len() == 1)?;
        value.strip_prefix(b"form-data; name=\"")?.strip_suffix(b"\"").filter(|name| !name.contains(&b'"'))
    }
}

/// A mail's reader takes a transfer encoding off, but most parsers of forms pay no heed to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Within {
    Mail,
    Form,
}

pub(super) struct Parts<'a> {
    pub before: &'a [u8],
    pub parts: Vec<&'a [u8]>,
    pub after: &'a [u8],
    pub within: Within,
}

impl<'a> Parts<'a> {
    /// `None` unless `kind` names a boundary, and there are parts that end as they should.
    pub fn read(kind: &[u8], bytes: &'a [u8]) -> Option<Self> {
        let is = |start: &[u8]| kind.trim_ascii_start().to_ascii_lowercase().starts_with(start);
        let within = if is(b"multipart/form-data") { Within::Form } else { Within::Mail };
        let delimiter = format!("--{}", attribute(kind, "boundary").filter(|_| is(b"multipart/"))?);
        let (mut pieces, mut start, mut at) = (Vec::new(), 0, 0);
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            let next = at + line.len();
            if let Some(end @ (b"" | b"--")) = line.trim_ascii_end().strip_prefix(delimiter.as_bytes()) {
                pieces.push(without_line_end(bytes.get(start..at)?));
                start = next;
                if end == b"--" {
                    let (before, parts) = pieces.split_first().filter(|(_, parts)| !parts.is_empty())?;
                    return Some(Self { before, parts: parts.to_vec(), after: bytes.get(next..)?, within });
                }
            }
            at = next;
        }
        None
    }
}
