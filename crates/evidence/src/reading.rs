//! Reads a server's answer, by its protocol, for what became of the request.
//!
//! The gateway reads each answer before any of it is masked or cut, and records the [`Reading`]. The rules
//! are in `docs/account.md`.

use serde_json::{Map, Value};

use crate::event_stream::Line;
use crate::format::{Headers, header};
pub use crate::format::{Reading, Says};

/// The type of a response that is a mail server's own words, which its client gets as they are.
pub const MAIL_REPLY: &str = "application/x-mail-reply";
/// A redirect to a path that ends so says that the client is not signed in.
const SIGN_IN_PAGES: &[&str] = &["login", "logon", "signin", "sign_in", "sign-in"];
/// A body that has `error`, and no fields but these, says only that something went wrong.
const ABOUT_AN_ERROR: &[&str] = &[
    "code",
    "detail",
    "details",
    "error",
    "error_code",
    "error_description",
    "error_uri",
    "errors",
    "extensions",
    "message",
    "request_id",
    "status",
    "type",
];
/// gRPC's codes after which a call may have had its effect: cancelled, unknown, deadline exceeded, internal,
/// unavailable and data loss.
const GRPC_IN_DOUBT: &[&str] = &["1", "2", "4", "13", "14", "15"];

/// How much of an answer's body there is to read.
#[derive(Clone, Copy)]
pub enum Body<'a> {
    /// The decoded body. Of an event stream, the end is enough.
    Read(&'a [u8]),
    /// It is longer than any error is.
    Long,
    /// Its client left before the end, or it cannot be decoded.
    Unread,
    /// The server broke it off.
    BrokenOff,
}

/// A server's answer over HTTP.
pub struct Response<'a> {
    pub is_to_a_write: bool,
    pub status: u16,
    pub headers: &'a Headers,
    pub trailers: &'a Headers,
    pub body: Body<'a>,
}

impl Reading {
    /// Reads an HTTP status. It gives `None` if the status leaves the outcome to the body.
    pub fn of_status(status: u16) -> Option<Self> {
        let says = match status {
            ..400 => return None,
            400..500 => Says::Refused,
            // A proxy has lost the answer of the server behind it.
            502 | 504 => Says::Unknown,
            _ => Says::Failed,
        };
        Some(Self::new(says, format!("the server answered {status}")))
    }

    /// Reads a JSON body for the usual ways of saying no. What a read fetches may tell of a failure, such
    /// as a job's, and still have been fetched.
    pub fn of_json(body: &Value, is_to_a_write: bool) -> Self {
        match body {
            Value::Object(fields) => of_fields(fields, is_to_a_write),
            // A batch has an answer for each of its parts.
            Value::Array(parts) if is_to_a_write => {
                let fails = |part: &&Value| Self::of_json(part, true).says != Says::Succeeded;
                match parts.iter().filter(fails).count() {
                    0 => Self::SUCCEEDED,
                    all if all == parts.len() => {
                        Self::new(Says::Refused, "each part of the reply is an error")
                    }
                    _ => Self::new(Says::Unknown, "some parts of the reply are errors"),
                }
            }
            _ => Self::SUCCEEDED,
        }
    }

    /// The data in a tool's result: its structured content, or else its one text, if that is JSON.
    pub fn data_of_tool(result: &Value) -> Option<Value> {
        let in_text = || match result.get("content")?.as_array()?.as_slice() {
            [only] => serde_json::from_str(only.get("text")?.as_str()?).ok(),
            _ => None,
        };
        result.get("structuredContent").cloned().or_else(in_text)
    }

    /// Reads a tool's result. What a reading tool fetches is data, even if it looks like an error.
    pub fn of_tool(result: Option<&Value>, is_error: bool, is_a_write: bool) -> Self {
        if is_error {
            return Self::new(Says::Failed, "the tool gave an error");
        }
        let data = result.filter(|_| is_a_write).and_then(Self::data_of_tool);
        data.map_or(Self::SUCCEEDED, |data| Self::of_json(&data, true))
    }

    /// Reads what the server said on a raw connection. Only mail in the clear can be read.
    pub fn of_raw_stream(said: &[u8]) -> Self {
        let text = String::from_utf8_lossy(said);
        let last_lines = text.lines().filter(|line| line.as_bytes().get(3) != Some(&b'-'));
        let codes: Option<Vec<u16>> = last_lines.map(|line| line.get(..3)?.parse().ok()).collect();
        // A mail server greets with 220, and says that a second time only to begin TLS.
        let Some([220, codes @ ..]) =
            codes.as_deref().filter(|all| all.iter().filter(|one| **one == 220).count() == 1)
        else {
            return Self::new(Says::Unread, "the bytes of a raw connection are not read");
        };
        let accepted = codes.windows(2).any(|pair| pair == [354, 250]);
        // Before it sends, a client may well try a greeting or a way to sign in that the server does not take.
        let is_a_refusal = |code: &&u16| **code >= 400 && !(accepted && (500..550).contains(*code));
        match (accepted, codes.iter().find(is_a_refusal)) {
            _ if codes.last() == Some(&354) => {
                Self::new(Says::Unknown, "the mail server gave no answer to a message")
            }
            (true, None) => Self::SUCCEEDED,
            (true, Some(code)) => Self::new(
                Says::Failed,
                format!("the mail server took some mail, and answered {code} to other"),
            ),
            (false, Some(code)) => Self::new(Says::Refused, format!("the mail server answered {code}")),
            (false, None) => {
                Self::new(Says::Unread, "no mail was sent on it, and its other bytes are not read")
            }
        }
    }
}

impl Response<'_> {
    /// What the answer says, by its head if that decides, and else by its body.
    pub fn read(&self) -> Reading {
        let by_status = self.of_mail().or_else(|| Reading::of_status(self.status));
        let by_head = by_status.or_else(|| self.redirect()).or_else(|| self.grpc());
        by_head.unwrap_or_else(|| match (self.status, self.body) {
            (101, _) if self.is_to_a_write => {
                Reading::new(Says::Unread, "a WebSocket's messages are not read")
            }
            (207, _) if self.is_to_a_write => {
                Reading::new(Says::Unknown, "the server answered 207, part by part")
            }
            (101, _) | (_, Body::Long) => Reading::SUCCEEDED,
            (_, Body::Read(bytes)) => self.of_bytes(bytes),
            (_, Body::BrokenOff) if !self.is_to_a_write => Reading::new(Says::Failed, "the reply broke off"),
            _ if self.is_to_a_write && could_hold_an_error(self.headers) => {
                Reading::new(Says::Unknown, "its reply was not read to the end")
            }
            _ => Reading::SUCCEEDED,
        })
    }

    /// A mail server's no leaves no doubt, whatever its code. IMAP has none, and is given 422.
    fn of_mail(&self) -> Option<Reading> {
        header(self.headers, "content-type").filter(|kind| *kind == MAIL_REPLY && self.status >= 400)?;
        let answer = if self.status == 422 { "no".to_owned() } else { self.status.to_string() };
        Some(Reading::new(Says::Refused, format!("the mail server answered {answer}")))
    }

    fn redirect(&self) -> Option<Reading> {
        let location = header(self.headers, "location").filter(|_| (300..400).contains(&self.status))?;
        let page = location.split(['?', '#']).next()?.trim_end_matches('/').rsplit('/').next()?;
        if SIGN_IN_PAGES.contains(&page.split('.').next()?.to_lowercase().as_str()) {
            return Some(Reading::new(Says::Refused, "the server sent it to sign in"));
        }
        // A form's success is 302 or 303. The others ask for the same request at another place.
        (self.is_to_a_write && !matches!(self.status, 302 | 303)).then(|| {
            Reading::new(Says::Refused, format!("the server sent it elsewhere, with {}", self.status))
        })
    }

    fn grpc(&self) -> Option<Reading> {
        if !media_type(self.headers).starts_with("application/grpc") {
            return None;
        }
        // gRPC-Web has its trailers at the end of the body.
        let text = match self.body {
            Body::Read(bytes) => String::from_utf8_lossy(bytes),
            _ => "".into(),
        };
        let in_body = || Some(text.rsplit_once("grpc-status:")?.1.lines().next()?.trim());
        let code = header(self.trailers, "grpc-status").or(header(self.headers, "grpc-status"));
        Some(match code.or_else(in_body).filter(|code| code.parse::<u8>().is_ok()) {
            Some("0") => Reading::SUCCEEDED,
            Some(code) => {
                let says = if GRPC_IN_DOUBT.contains(&code) { Says::Failed } else { Says::Refused };
                Reading::new(says, format!("its gRPC status is {code}"))
            }
            None => Reading::new(Says::Unknown, "it got no gRPC status"),
        })
    }

    fn of_bytes(&self, bytes: &[u8]) -> Reading {
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if is_an_event_stream(self.headers) {
            return match text.lines().any(is_an_error_event) {
                true => Reading::new(Says::Failed, "its stream ended with an error"),
                false => Reading::SUCCEEDED,
            };
        }
        // S3 and its like answer 200 first, and fail afterwards.
        let root =
            text.strip_prefix("<?xml").and_then(|rest| rest.split_once("?>")).map_or(text, |parts| parts.1);
        if self.is_to_a_write
            && ["<Error>", "<ErrorResponse"].iter().any(|tag| root.trim_start().starts_with(tag))
        {
            return Reading::new(Says::Failed, "the reply is an XML `Error`");
        }
        match serde_json::from_str(text) {
            Ok(body) => Reading::of_json(&body, self.is_to_a_write),
            Err(error) if error.is_eof() && self.is_to_a_write && text.starts_with(['{', '[']) => {
                Reading::new(Says::Unknown, "its reply ends in the middle")
            }
            Err(_) => Reading::SUCCEEDED,
        }
    }
}

fn media_type(headers: &Headers) -> String {
    header(headers, "content-type").unwrap_or_default().to_lowercase()
}

/// Whether the headers announce server-sent events.
pub fn is_an_event_stream(headers: &Headers) -> bool {
    media_type(headers).starts_with("text/event-stream")
}

/// Whether the headers announce HTML.
pub fn is_a_page(headers: &Headers) -> bool {
    media_type(headers).starts_with("text/html")
}

/// Whether a body of this type may report an error. Pictures, pages and downloads do not.
pub fn could_hold_an_error(headers: &Headers) -> bool {
    let kind = media_type(headers);
    kind.is_empty()
        || ["json", "xml", "text/plain", "event-stream", "grpc-web"].iter().any(|part| kind.contains(part))
}

fn is_an_error_event(line: &str) -> bool {
    match Line::read(line) {
        Line::Event(name) => ["error", "response.failed"].contains(&name),
        Line::Data(data) => data.trim_start().starts_with("{\"error\":") && !data.contains("\"error\":null"),
        _ => false,
    }
}

/// Whether a field such as `error` holds anything.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(truth) => *truth,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => {
            !["", "0", "false", "none", "null", "ok"].contains(&text.to_lowercase().as_str())
        }
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => fields.values().any(is_set),
    }
}

fn of_fields(fields: &Map<String, Value>, is_to_a_write: bool) -> Reading {
    let field =
        |name: &str| fields.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    let set = |names: &[&'static str]| names.iter().copied().find(|name| field(name).is_some_and(is_set));
    let refused = |what: String| Reading::new(Says::Refused, format!("the reply {what}"));
    let is_false = |value: &Value| *value == false || *value == "false";
    if let Some(name) = ["ok", "success"].into_iter().find(|name| field(name).is_some_and(is_false)) {
        return refused(format!("says `{name}: false`"));
    }
    let has_data = ["data", "result"].into_iter().any(|name| field(name).is_some_and(is_set));
    let is_all_error = !has_data
        && (field("jsonrpc").is_some()
            || fields
                .keys()
                .all(|name| name == "data" || ABOUT_AN_ERROR.contains(&name.to_lowercase().as_str())));
    match set(&["error", "errors", "errcode", "errorcode", "error_code"]) {
        Some(name) if is_all_error => return refused(format!("has `{name}`")),
        // GraphQL and bulk routes do what they can, and list the rest.
        Some(name) if is_to_a_write && (has_data || name == "errors") => {
            return Reading::new(Says::Unknown, format!("the reply has `{name}` beside its data"));
        }
        Some(name) if is_to_a_write => return Reading::new(Says::Failed, format!("the reply has `{name}`")),
        _ if !is_to_a_write => return Reading::SUCCEEDED,
        _ => {}
    }
    let status = field("status").and_then(Value::as_str).map(str::to_lowercase);
    if let Some(word) =
        ["error", "fail", "failed", "failure"].into_iter().find(|word| status.as_deref() == Some(word))
    {
        return Reading::new(Says::Failed, format!("the reply says `status: {word}`"));
    }
    let mut mutations = field("data").and_then(Value::as_object).into_iter().flat_map(Map::values);
    match mutations.any(|one| one.get("userErrors").is_some_and(is_set)) {
        true => refused("has `userErrors`".to_owned()),
        false => Reading::SUCCEEDED,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_answer_is_read_as_its_server_means_it() {
        let cases: Vec<Value> = serde_json::from_str(include_str!("tests/answers.json")).unwrap();
        for case in cases {
            let list = |key| serde_json::from_value::<Headers>(case[key].clone()).unwrap_or_default();
            let text = case["body"].as_str().map_or_else(|| case["body"].to_string(), str::to_owned);
            let body = match text.as_str() {
                "(unread)" => Body::Unread,
                "(broken)" => Body::BrokenOff,
                text => Body::Read(text.as_bytes()),
            };
            let (status, headers, trailers) =
                (case["status"].as_u64().unwrap_or(200) as u16, &list("headers"), &list("trailers"));
            for (key, is_to_a_write) in [("write", true), ("read", false)] {
                let says = Response { is_to_a_write, status, headers, trailers, body }.read().says;
                assert_eq!(says.to_string(), case[key], "as a {key}: {case}");
            }
        }
    }

    #[test]
    fn mail_is_sent_once_its_server_has_taken_the_message() {
        let start = "220 mail.test\r\n250-mail.test\r\n250 8BITMIME\r\n";
        for (rest, says) in [
            ("250 ok\r\n250 ok\r\n354 go on\r\n250 queued\r\n221 bye\r\n", Says::Succeeded),
            ("250 ok\r\n550 no such user\r\n221 bye\r\n", Says::Refused),
            ("250 ok\r\n250 ok\r\n354 go on\r\n554 spam\r\n", Says::Refused),
            ("250 ok\r\n550 no\r\n250 ok\r\n354 go on\r\n", Says::Unknown),
            ("354 go on\r\n250 queued\r\n354 go on\r\n554 spam\r\n", Says::Failed),
            ("354 go on\r\n250 queued\r\n354 go on\r\n", Says::Unknown),
            ("535 no\r\n235 signed in\r\n354 go on\r\n250 queued\r\n", Says::Succeeded),
            ("221 bye\r\n", Says::Unread),
            ("220 ready for TLS\r\n", Says::Unread),
        ] {
            assert_eq!(Reading::of_raw_stream(format!("{start}{rest}").as_bytes()).says, says, "{rest}");
        }
        assert_eq!(Reading::of_raw_stream(b"+PONG\r\n").says, Says::Unread);
    }
}
