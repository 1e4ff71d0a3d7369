//! Reads a body's fields, from JSON, a form, or MIME.

use std::collections::HashSet;

use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;
use mail_parser::{Message, MessageParser, MimeHeaders};
use policy::Fields;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use super::readings::{from_base64, is_base64};

const MAIL_HEADERS: &[&str] =
    &["to", "cc", "bcc", "resent-to", "resent-cc", "resent-bcc", "from", "reply-to"];
/// The fields in which mail APIs take a whole message, as base64.
const RAW_MAIL: &[&str] = &["raw", "data", "mime", "rawmessage.data"];
const MAX_PARTS: usize = 500;
const MAX_NESTING: usize = 8;

#[derive(Default)]
pub(super) struct Decoded {
    pub fields: Fields,
    /// The parts of MIME, without their transfer encodings.
    pub parts: Vec<Vec<u8>>,
}

pub(super) fn header(headers: &HeaderMap, name: hyper::header::HeaderName) -> String {
    Vec::from_iter(headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())))
        .join(",")
}

impl Decoded {
    /// A server may go by the content type or by what it finds, so both readings count.
    pub fn body(&mut self, headers: &HeaderMap, bytes: &[u8]) -> Result<(), String> {
        let declared = header(headers, CONTENT_TYPE);
        let kind = declared.to_lowercase();
        if bytes.is_empty() {
            return Ok(());
        }
        if ["utf-16", "utf-32", "utf-7", "ibm", "ebcdic"]
            .iter()
            .any(|odd| kind.replace('"', "").contains(&format!("charset={odd}")))
        {
            return Err("its character set is not read".to_owned());
        }
        let is_json = self.json(bytes)?;
        let looks_like_json = matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'['));
        let is_form = kind.starts_with("application/x-www-form-urlencoded") && bytes.contains(&b'=');
        if is_form {
            self.pairs(bytes)?;
        }
        if kind.starts_with("multipart/") {
            self.multipart(&[b"Content-Type: ", declared.as_bytes(), b"\r\n\r\n", bytes].concat())?;
        } else if !(is_json
            || (is_form && !looks_like_json)
            || (kind.starts_with("message/rfc822") && self.whole_mail(bytes)?))
        {
            self.unstructured(bytes);
        }
        Ok(())
    }

    fn unstructured(&mut self, bytes: &[u8]) {
        let shown = str::from_utf8(bytes)
            .map_or_else(|_| format!("{} bytes that are not text", bytes.len()), str::to_owned);
        self.fields.values.push(("(body)".to_owned(), shown.into()));
        self.fields.are_partial = true;
    }

    /// Of a query or a form. Some servers part them at `;` too.
    pub fn pairs(&mut self, bytes: &[u8]) -> Result<(), String> {
        let later =
            bytes.split(|byte| *byte == b'&').flat_map(|pair| pair.split(|byte| *byte == b';').skip(1));
        let later = later.filter(|pair| pair.contains(&b'=')).flat_map(form_urlencoded::parse);
        form_urlencoded::parse(bytes)
            .chain(later)
            .try_for_each(|(name, value)| self.field(&name, value.into()))
    }

    fn field(&mut self, name: &str, mut value: Value) -> Result<(), String> {
        if !self.take_mail(name, &mut value)? {
            self.fields.values.push((name.to_owned(), value));
        }
        Ok(())
    }

    /// Reads the mail in or under a field, and takes it out. True if that is all of the field.
    fn take_mail(&mut self, name: &str, value: &mut Value) -> Result<bool, String> {
        match value {
            Value::String(text) if RAW_MAIL.contains(&name.to_lowercase().as_str()) => {
                self.mail(&from_base64(&text.bytes().filter(is_base64).collect::<Vec<u8>>()))
            }
            Value::Object(fields) => {
                for (key, inner) in fields {
                    if self.take_mail(key, inner)? {
                        *inner = "(the mail, read below)".into();
                    }
                }
                Ok(false)
            }
            Value::Array(items) => {
                items.iter_mut().try_for_each(|item| self.take_mail("", item).map(drop)).map(|()| false)
            }
            _ => Ok(false),
        }
    }

    /// False if it is not an object, or a list of them.
    fn json(&mut self, bytes: &[u8]) -> Result<bool, String> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let objects = match serde_json::from_slice(bytes) {
            Ok(Value::Array(items)) if items.iter().all(Value::is_object) => items,
            Ok(object @ Value::Object(_)) => vec![object],
            _ => return Ok(false),
        };
        serde_json::from_slice::<NoRepeats>(bytes).map_err(|_| "its JSON has a key twice".to_owned())?;
        for object in objects {
            let Value::Object(fields) = object else { continue };
            fields.into_iter().try_for_each(|(name, value)| self.field(&name, value))?;
        }
        Ok(true)
    }

    /// False if it names no recipient, and so is not mail.
    fn mail(&mut self, bytes: &[u8]) -> Result<bool, String> {
        self.mail_if(bytes, |addresses| !addresses.is_empty())
    }

    /// Mail that is declared as such needs no header, since its recipients may be in an envelope.
    fn whole_mail(&mut self, bytes: &[u8]) -> Result<bool, String> {
        if !self.mail_if(bytes, |_| true)? {
            self.fields.values.push(("text".to_owned(), String::from_utf8_lossy(bytes).trim_end().into()));
        }
        Ok(true)
    }

    fn mail_if(&mut self, bytes: &[u8], is_mail: fn(&[(String, Value)]) -> bool) -> Result<bool, String> {
        let Some(message) = MessageParser::default().parse(bytes) else { return Ok(false) };
        let headers = message.parts.first().map_or(&[][..], |root| &root.headers);
        let raw = |header: &mail_parser::Header<'_>| {
            bytes.get(header.offset_start as usize..header.offset_end as usize).unwrap_or_default()
        };
        let named = headers.iter().map(|header| (header.name().trim().to_lowercase(), raw(header)));
        let unfolded =
            |value| String::from_utf8_lossy(value).split_whitespace().collect::<Vec<_>>().join(" ").into();
        let mut found: Vec<(String, Value)> = named
            .filter(|(name, _)| MAIL_HEADERS.contains(&name.as_str()))
            .map(|(name, value)| (name, unfolded(value)))
            .collect();
        if !is_mail(&found) {
            return Ok(false);
        }
        found.retain(|(_, value)| !value.as_str().is_some_and(is_an_empty_group));
        let subjects = headers.iter().filter(|header| header.name() == "Subject");
        found.extend(
            subjects.filter_map(|header| Some(("subject".to_owned(), header.value.as_text()?.into()))),
        );
        self.keep_parts(&message, 0)?;
        for part in message.parts.iter().filter(|part| !part.is_multipart()) {
            found.push(match (part.attachment_name(), part.text_contents()) {
                (None, Some(text)) => ("text".to_owned(), text.trim_end().into()),
                (name, _) => (
                    "attachments".to_owned(),
                    format!("{} ({} bytes)", name.unwrap_or("unnamed"), part.len()).into(),
                ),
            });
        }
        self.fields.values.extend(found);
        Ok(true)
    }

    /// Keeps the content of each part, to be searched.
    fn keep_parts(&mut self, message: &Message<'_>, depth: usize) -> Result<(), String> {
        if message.parts.len() + self.parts.len() > MAX_PARTS || depth > MAX_NESTING {
            return Err(format!(
                "it has more than {MAX_PARTS} parts, or mail nested more than {MAX_NESTING} deep"
            ));
        }
        for part in message.parts.iter().filter(|part| !part.is_multipart()) {
            self.parts.push(part.contents().to_vec());
            part.message().map_or(Ok(()), |inner| self.keep_parts(inner, depth + 1))?;
        }
        Ok(())
    }

    fn multipart(&mut self, mime: &[u8]) -> Result<(), String> {
        let message = MessageParser::default().parse(mime).unwrap_or_default();
        let children = message
            .parts
            .first()
            .and_then(|root| root.sub_parts())
            .ok_or("its parts cannot be told apart")?;
        self.keep_parts(&message, 0)?;
        for part in children.iter().filter_map(|at| message.part(*at)) {
            let name = part.content_disposition().and_then(|disposition| disposition.attribute("name"));
            let bytes = part.contents();
            // Mailgun takes a whole message as a file called `message`.
            if (part.is_message()
                || (name == Some("message")
                    && part.content_disposition().is_some_and(|d| d.has_attribute("filename"))))
                && self.mail(bytes)?
            {
                continue;
            }
            match (name, part.content_disposition().and_then(|disposition| disposition.attribute("filename")))
            {
                (Some(name), Some(file)) => {
                    self.field(name, format!("{file} ({} bytes)", bytes.len()).into())?
                }
                (Some(name), None) => self.field(name, String::from_utf8_lossy(bytes).into())?,
                (None, _) if self.json(bytes)? => {}
                (None, _) => self.unstructured(bytes),
            }
        }
        Ok(())
    }
}

/// Such as `undisclosed-recipients:;`, which stands in the headers of blind copies.
fn is_an_empty_group(list: &str) -> bool {
    let name = list.strip_suffix(';').and_then(|rest| rest.trim_end().strip_suffix(':'));
    name.is_some_and(|name| name.chars().all(|c| c.is_alphabetic() || " -".contains(c)))
}

/// Any JSON in which no object has a key twice. Servers differ on which of the two they take.
struct NoRepeats;

impl<'de> Deserialize<'de> for NoRepeats {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

macro_rules! any_of {
    ($($method:ident($($kind:ty)?)),+) => {$(
        fn $method<E: Error>(self $(, _: $kind)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for NoRepeats {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("JSON")
    }

    any_of!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if !seen.insert(key) {
                return Err(A::Error::custom("a key is repeated"));
            }
        }
        Ok(self)
    }
}
