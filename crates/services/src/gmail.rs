//! The Gmail API's `messages.list`, `messages.get`, `messages.send` and `messages.attachments.get`.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::{URL_SAFE, URL_SAFE_NO_PAD};
use bytes::Bytes;
use hyper::{Request, StatusCode};
use lettre::address::Envelope;
use mail_parser::{Address, Message, MessageParser, MessagePart, MimeHeaders, PartType};
use serde_json::{Value, json};

use crate::http::{self, FullResponse, Refused, data};
use crate::mailbox::{Letter, Mailbox};

const PAGE: usize = 100;
const MAX_PAGE: usize = 500;
const MAX_NESTING: usize = 16;
/// The sender of a message that names none.
const OWNER: &str = "me@example.test";

pub(crate) struct Gmail(Mailbox);

fn invalid(why: impl Into<String>) -> Refused {
    (StatusCode::BAD_REQUEST, why.into())
}

fn missing() -> Refused {
    (StatusCode::NOT_FOUND, "Requested entity was not found.".to_owned())
}

fn broken(error: io::Error) -> Refused {
    (StatusCode::SERVICE_UNAVAILABLE, format!("the mailbox failed: {error}"))
}

/// Bytes that are no mail at all give an empty message. That needs one part, or the parser's accessors panic.
fn parsed(raw: &[u8]) -> Message<'_> {
    let empty = || Message { parts: vec![MessagePart::default()], ..Message::default() };
    MessageParser::default().parse(raw).unwrap_or_else(empty)
}

fn labels(letter: &Letter) -> &'static [&'static str] {
    if letter.is_sent { &["SENT"] } else { &["INBOX", "UNREAD"] }
}

impl Gmail {
    pub fn open() -> io::Result<Self> {
        Mailbox::open().map(Self)
    }

    pub fn answer(&mut self, request: &Request<Bytes>) -> FullResponse {
        match self.act(request) {
            Ok(value) => data(StatusCode::OK, &value),
            Err((status, message)) => {
                data(status, &json!({ "error": { "code": status.as_u16(), "message": message } }))
            }
        }
    }

    fn act(&mut self, request: &Request<Bytes>) -> Result<Value, Refused> {
        let (segments, parameters) = (http::segments(request), http::parameters(request));
        let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
        let all = |wanted: &'static str| {
            parameters.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
        };
        let number = |name, otherwise| {
            all(name).next().map_or(Ok(otherwise), str::parse).map_err(|_| invalid(format!("Invalid {name}")))
        };
        let unserved =
            (StatusCode::NOT_IMPLEMENTED, "only the list, get and send of messages are served".to_owned());
        let ["gmail", "v1", "users", _, "messages", rest @ ..] = segments.as_slice() else {
            return Err(unserved);
        };
        self.0.refresh().map_err(broken)?;
        let find = |id: &str| self.0.letters.iter().find(|letter| letter.id == id).ok_or_else(missing);
        match (request.method().as_str(), rest) {
            ("GET", []) => {
                let (start, size) = (number("pageToken", 0)?, number("maxResults", PAGE)?.clamp(1, MAX_PAGE));
                let query =
                    all("q").map(str::to_owned).chain(all("labelIds").map(|label| format!("label:{label}")));
                self.list(&query.collect::<Vec<_>>().join(" "), start, size)
            }
            ("GET", [id]) => shown(
                find(id)?,
                &all("format").next().unwrap_or("full").to_lowercase(),
                &all("metadataHeaders").collect::<Vec<_>>(),
            ),
            ("GET", [id, "attachments", number]) => {
                let message = parsed(&find(id)?.raw);
                let part = number.parse().ok().and_then(|at| message.part(at)).ok_or_else(missing)?;
                Ok(json!({ "size": part.contents().len(), "data": URL_SAFE.encode(part.contents()) }))
            }
            ("POST", ["send"]) => self.send(request.body()),
            _ => Err(unserved),
        }
    }

    fn list(&self, query: &str, start: usize, size: usize) -> Result<Value, Refused> {
        let (terms, mut found) = (terms(query), Vec::new());
        for letter in self.0.letters.iter().rev() {
            let message = parsed(&letter.raw);
            if terms
                .iter()
                .map(|term| fits(letter, &message, term))
                .collect::<Result<Vec<_>, _>>()?
                .iter()
                .all(|one| *one)
            {
                found.push(json!({ "id": letter.id, "threadId": letter.id }));
            }
        }
        let page: Vec<_> = found.iter().skip(start).take(size).collect();
        let next = start.saturating_add(size);
        let fields = [
            (!page.is_empty()).then(|| ("messages", json!(page))),
            (next < found.len()).then(|| ("nextPageToken", json!(next.to_string()))),
            Some(("resultSizeEstimate", json!(found.len()))),
        ];
        Ok(fields.into_iter().flatten().collect())
    }

    fn send(&mut self, body: &[u8]) -> Result<Value, Refused> {
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let text =
            body.get("raw").and_then(Value::as_str).map(|text| text.replace('+', "-").replace('/', "_"));
        let raw = text.and_then(|text| URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok());
        let mut raw = raw.ok_or_else(|| invalid("'raw' must hold the message, in base64url"))?;
        let message = parsed(&raw);
        let each = |field: Option<&Address<'_>>| -> Result<Vec<lettre::Address>, Refused> {
            let all = field.into_iter().flat_map(Address::iter).map(|one| one.address().unwrap_or_default());
            all.map(|one| one.parse().map_err(|_| invalid(format!("Invalid address: {one}")))).collect()
        };
        let to = [each(message.to())?, each(message.cc())?, each(message.bcc())?].concat();
        let from = each(message.from()).unwrap_or_default().into_iter().next();
        if message.from().is_none() {
            raw = [format!("From: {OWNER}\r\n").as_bytes(), &raw].concat();
        }
        let envelope = Envelope::new(from.or(OWNER.parse().ok()), to)
            .map_err(|_| invalid("Recipient address required"))?;
        let id = self.0.send(&envelope, raw).map_err(broken)?;
        Ok(json!({ "id": id, "threadId": id, "labelIds": ["SENT"] }))
    }
}

/// The words of a search in lower case, where quotes keep a phrase together.
fn terms(query: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = query.split(|c| {
        is_quoted ^= c == '"';
        c == ' ' && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "").to_lowercase()).collect()
}

fn fits(letter: &Letter, message: &Message<'_>, term: &str) -> Result<bool, Refused> {
    if let Some(other) = term.strip_prefix('-') {
        return fits(letter, message, other.trim_start_matches('-')).map(|fits| !fits);
    }
    let header = |name: &str| {
        let people = message
            .header(name.to_owned())
            .and_then(|value| value.as_address())
            .into_iter()
            .flat_map(Address::iter);
        let each = people
            .map(|one| format!("{} <{}>", one.name().unwrap_or_default(), one.address().unwrap_or_default()));
        Vec::from_iter(each).join(", ").to_lowercase()
    };
    let subject = message.subject().unwrap_or_default().to_lowercase();
    let is_operator =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    Ok(match term.split_once(':').filter(|(word, _)| is_operator(word)) {
        Some((name @ ("from" | "to" | "cc"), text)) => header(name).contains(text),
        Some(("subject", text)) => subject.contains(text),
        Some(("in" | "is" | "label", text)) => {
            labels(letter).iter().any(|one| one.eq_ignore_ascii_case(text))
        }
        Some(("has", "attachment")) => message.attachment_count() > 0,
        None if term != "or" => {
            let body = message.body_text(0).unwrap_or_default().to_lowercase();
            [subject, body, header("from"), header("to")].iter().any(|text| text.contains(term))
        }
        _ => return Err(invalid(format!("this mailbox cannot search by `{term}`"))),
    })
}

fn shown(letter: &Letter, format: &str, wanted: &[&str]) -> Result<Value, Refused> {
    let message = parsed(&letter.raw);
    let words = message.body_text(0).unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ");
    let more = match format {
        "minimal" => None,
        "raw" => Some(("raw", URL_SAFE.encode(&letter.raw).into())),
        "metadata" => Some(("payload", json!({ "headers": headers(&message, 0, wanted) }))),
        "full" => Some(("payload", part(&message, 0, ""))),
        _ => return Err(invalid("Invalid format")),
    };
    let fields = [
        ("id", json!(letter.id)),
        ("threadId", json!(letter.id)),
        ("labelIds", json!(labels(letter))),
        ("snippet", json!(words.chars().take(200).collect::<String>())),
        ("sizeEstimate", json!(letter.raw.len())),
        ("internalDate", json!((message.date().map_or(0, |date| date.to_timestamp()) * 1000).to_string())),
    ];
    Ok(fields.into_iter().chain(more).collect())
}

/// The `wanted` headers of one part, or all of them if none is wanted.
fn headers(message: &Message<'_>, part: u32, wanted: &[&str]) -> Vec<Value> {
    let all = message.part(part).into_iter().flat_map(|part| &part.headers);
    let all = all
        .filter(|one| wanted.is_empty() || wanted.iter().any(|name| name.eq_ignore_ascii_case(one.name())));
    all.map(|header| {
        let raw = message
            .raw_message()
            .get(header.offset_start as usize..header.offset_end as usize)
            .unwrap_or_default();
        let unfolded = String::from_utf8_lossy(raw).split_whitespace().collect::<Vec<_>>().join(" ");
        let decoded = header.value.as_text().filter(|_| header.name().eq_ignore_ascii_case("subject"));
        json!({ "name": header.name(), "value": decoded.unwrap_or(&unfolded) })
    })
    .collect()
}

fn part(message: &Message<'_>, at: u32, id: &str) -> Value {
    let Some(own) = message.part(at).filter(|_| id.matches('.').count() < MAX_NESTING) else {
        return json!({});
    };
    let kind =
        own.content_type().map(|kind| format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default()));
    let (file, size) = (own.attachment_name().unwrap_or_default(), own.contents().len());
    let (body, inner) = match &own.body {
        PartType::Multipart(inner) => (json!({ "size": 0 }), Some(inner)),
        _ if !file.is_empty() => (json!({ "size": size, "attachmentId": at.to_string() }), None),
        _ => (json!({ "size": size, "data": URL_SAFE.encode(own.contents()) }), None),
    };
    let inner = inner.map(|inner| {
        let each = inner
            .iter()
            .zip(0..)
            .map(|(at, nth)| part(message, *at, format!("{id}.{nth}").trim_start_matches('.')));
        ("parts", each.collect())
    });
    let fields = [
        ("partId", json!(id)),
        ("mimeType", json!(kind.as_deref().unwrap_or("text/plain"))),
        ("filename", json!(file)),
        ("headers", json!(headers(message, at, &[]))),
        ("body", body),
    ];
    fields.into_iter().chain(inner).collect()
}
