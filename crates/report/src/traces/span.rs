//! Builds the protocol's spans and attributes from plain values.

use jiff::Timestamp;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::span::{Event, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::text::{brief, excerpt, safe_lines};

/// Collectors refuse a request of a few megabytes, and viewers cut long values anyway.
const MAX_TEXT: usize = 64 << 10;

/// An attribute for each field of the object that has a value.
pub(super) fn attributes(fields: Value) -> Vec<KeyValue> {
    let attribute = |(key, value): (String, Value)| {
        let value = match value {
            Value::Null => return None,
            Value::Bool(holds) => any_value::Value::BoolValue(holds),
            Value::Number(number) if let Some(whole) = number.as_i64() => any_value::Value::IntValue(whole),
            Value::Number(number) => any_value::Value::DoubleValue(number.as_f64()?),
            Value::String(text) => any_value::Value::StringValue(safe_lines(&excerpt(&text, MAX_TEXT))),
            data => any_value::Value::StringValue(crate::text::escaped_json(&data.to_string())),
        };
        Some(KeyValue { key, value: Some(AnyValue { value: Some(value) }), ..KeyValue::default() })
    };
    let Value::Object(fields) = fields else { return Vec::new() };
    fields.into_iter().filter_map(attribute).collect()
}

fn nanoseconds(time: Timestamp) -> u64 {
    u64::try_from(time.as_nanosecond()).unwrap_or_default()
}

pub(super) fn event(name: &str, time: Timestamp, fields: Value) -> Event {
    Event {
        name: name.to_owned(),
        time_unix_nano: nanoseconds(time),
        attributes: attributes(fields),
        ..Event::default()
    }
}

/// Gives the ids of one run's trace. They follow from its bundle, so to send it twice makes no second trace.
pub(super) struct Ids(pub String);

impl Ids {
    fn of(&self, key: &str, length: usize) -> Vec<u8> {
        Sha256::digest(format!("{} {key}", self.0)).into_iter().take(length).collect()
    }

    pub fn trace(&self) -> Vec<u8> {
        self.of("trace", 16)
    }

    /// The span that `key` stands for, with no attributes yet.
    pub fn span(
        &self,
        key: &str,
        parent: Option<&str>,
        name: &str,
        kind: SpanKind,
        [start, end]: [Timestamp; 2],
    ) -> Span {
        Span {
            trace_id: self.trace(),
            span_id: self.of(key, 8),
            parent_span_id: parent.map(|parent| self.of(parent, 8)).unwrap_or_default(),
            name: brief(name.trim_end(), 200),
            kind: kind.into(),
            start_time_unix_nano: nanoseconds(start),
            end_time_unix_nano: nanoseconds(end.max(start)),
            ..Span::default()
        }
    }
}

/// Marks the span as an error of this kind.
pub(super) fn fail(span: &mut Span, kind: &str, why: &str) {
    span.attributes.extend(attributes(serde_json::json!({ "error.type": kind })));
    span.status = Some(Status { code: StatusCode::Error.into(), message: brief(why, 300) });
}
