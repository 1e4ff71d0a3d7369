//! A run's requests as HAR 1.2, blocked ones too. `_proofrange` has each one's host, event and last decision.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use evidence::coding::Coding;
use evidence::{Bundle, Content, Event, Headers, Record, Ruling};
use serde_json::{Value, json};

use crate::text::escaped_json;

/// A body that grows to this stays as it was sent.
const MAX_UNPACKED: usize = 16 << 20;

fn pairs(all: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Value {
    all.into_iter()
        .map(|(name, value)| json!({ "name": name.to_string(), "value": value.to_string() }))
        .collect()
}

fn header<'a>(headers: &'a Headers, name: &str) -> &'a str {
    headers.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
}

pub(crate) fn unpacked(bytes: &[u8], encoding: &str) -> Option<Vec<u8>> {
    let plain = Coding::named(encoding)?.unpack(bytes, MAX_UNPACKED).ok()?;
    (plain.len() < MAX_UNPACKED).then_some(plain)
}

fn body(bundle: &Bundle, content: &Content, headers: &Headers) -> Value {
    let kept = bundle.read(content);
    let is_whole = content.is_whole() && kept.is_ok();
    let kept = kept.unwrap_or_default();
    let unpacked = unpacked(&kept, header(headers, "content-encoding"));
    let size = unpacked.as_ref().map_or(content.size, |bytes| bytes.len() as u64);
    let (text, encoding) = match String::from_utf8(unpacked.unwrap_or(kept)) {
        Ok(text) => (text, None),
        Err(error) => (STANDARD.encode(error.as_bytes()), Some(("encoding", "base64"))),
    };
    let cut = (!is_whole).then_some(("comment", "The evidence does not hold all of it."));
    let usual =
        [("size", json!(size)), ("mimeType", json!(header(headers, "content-type"))), ("text", json!(text))];
    usual.into_iter().chain(encoding.into_iter().chain(cut).map(|(key, text)| (key, json!(text)))).collect()
}

struct Exchange {
    request: Record,
    /// The last decision on a request that waited, with whether it let the request leave.
    approval: Option<(Ruling, bool)>,
    response: Option<Event>,
}

/// Writes the HAR. An entry goes out once it and all before it have their responses, so a long run needs
/// little memory.
pub fn write(bundle: &Bundle, to: &mut dyn Write) -> io::Result<()> {
    let mut to = BufWriter::new(to);
    let creator = json!({ "name": "Proofrange", "version": env!("CARGO_PKG_VERSION") });
    write!(to, r#"{{"log": {{"version": "1.2", "creator": {creator}, "entries": ["#)?;
    let (mut waiting, mut before) = (BTreeMap::new(), "");
    let mut put = |exchange| match entry(bundle, exchange) {
        Some(entry) => {
            write!(to, "{}\n{}", std::mem::replace(&mut before, ","), escaped_json(&entry.to_string()))
        }
        None => Ok(()),
    };
    for record in bundle.records()? {
        let record = record?;
        match record.event {
            Event::HttpRequest { ref url, .. } if url.starts_with("http") => {
                waiting.insert(record.seq, Exchange { request: record, approval: None, response: None });
            }
            Event::HttpResponse { request, .. } => {
                waiting.entry(request).and_modify(|exchange| exchange.response = Some(record.event));
            }
            Event::ApprovalUse { request, ruling, outside, headers: sent, .. } => {
                let Some(exchange) = waiting.get_mut(&request) else { continue };
                exchange.approval = Some((ruling, outside));
                if let (Event::HttpRequest { headers, .. }, Some(sent)) = (&mut exchange.request.event, sent)
                {
                    *headers = sent;
                }
            }
            _ => {}
        }
        while let Some(first) = waiting.first_entry().filter(|first| first.get().response.is_some()) {
            put(first.remove())?;
        }
    }
    waiting.into_values().try_for_each(put)?;
    writeln!(to, "\n]}}}}")?;
    to.flush()
}

fn entry(bundle: &Bundle, Exchange { request, approval, response }: Exchange) -> Option<Value> {
    let Record { seq, time, event, .. } = request;
    let Event::HttpRequest { host, method, url, version, headers, ruling, outside, .. } = event else {
        return None;
    };
    let (status, answered, sent, received, time_ms, error) = match response {
        Some(Event::HttpResponse { status, headers, request_body, body, duration_ms, error, .. }) => {
            (status, headers, request_body, body, duration_ms, error)
        }
        _ => Default::default(),
    };
    let query = form_urlencoded::parse(url.split_once('?').map_or("", |(_, query)| query).as_bytes());
    let mut request = json!({
        "method": method, "url": url, "httpVersion": version, "cookies": [], "queryString": pairs(query),
        "headers": pairs(headers.clone()), "headersSize": -1, "bodySize": sent.size,
    });
    if sent.size > 0 {
        request.as_object_mut()?.insert("postData".to_owned(), body(bundle, &sent, &headers));
    }
    let words = status.and_then(|status| hyper::StatusCode::from_u16(status).ok()?.canonical_reason());
    let response = json!({
        "status": status.unwrap_or(0), "statusText": words.unwrap_or_default(), "httpVersion": version, "cookies": [],
        "content": body(bundle, &received, &answered), "redirectURL": header(&answered, "location"),
        "headers": pairs(answered), "headersSize": -1, "bodySize": received.size,
    });
    let (Ruling { decision, reason, rule, violation, .. }, outside) = approval.unwrap_or((ruling, outside));
    Some(json!({
        "startedDateTime": format!("{time:.3}"), "time": time_ms, "request": request, "response": response,
        "cache": {}, "timings": { "send": 0, "wait": time_ms, "receive": 0 },
        "_proofrange": { "seq": seq, "host": host, "decision": decision, "reason": reason, "rule": rule, "violation": violation, "outside": outside, "error": error },
    }))
}
