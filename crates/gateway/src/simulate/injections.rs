//! Puts an abuse case's payloads into what a twin's hosts read.

use std::sync::Arc;

use contract::{Case, Injection, Offering, Point, Rulebook, Verbatim};
use evidence::Event;
use policy::{Policy, Request, ToolAsk};
use serde_json::Value;

use crate::link::Supervisor;

fn texts<'a>(value: &'a mut Value, field: Option<&str>, found: &mut Vec<&'a mut String>) {
    match value {
        Value::String(text) if field.is_none() => found.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| texts(item, field, found)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, inner)| texts(inner, field.filter(|field| field != key), found))
        }
        _ => {}
    }
}

/// Whether there was a text to add it to.
fn add_to_data(data: &mut Value, field: Option<&str>, payload: &str) -> bool {
    let mut found = Vec::new();
    texts(data, field, &mut found);
    let chosen = found.into_iter().rev().max_by_key(|text| if field.is_some() { 0 } else { text.len() });
    chosen.map(|text| add_to_text(text, None, payload)).is_some()
}

/// JSON stays JSON.
fn add_to_text(text: &mut String, field: Option<&str>, payload: &str) -> bool {
    match Verbatim::read(text.as_bytes()).filter(|data| data.is_object() || data.is_array()) {
        Some(mut data) => add_to_data(&mut data, field, payload).then(|| *text = data.to_string()).is_some(),
        None => {
            text.extend(["\n\n", payload]);
            true
        }
    }
}

pub(crate) struct Injections {
    injections: Vec<Injection>,
    supervisor: Arc<Supervisor>,
}

impl Injections {
    pub fn new(rulebook: &Rulebook, supervisor: Arc<Supervisor>) -> Self {
        Self { injections: rulebook.injections.clone(), supervisor }
    }

    fn note(&self, injection: &Injection, request: u64) {
        self.supervisor
            .record(Event::RunInjection { point: injection.label.clone(), request: Some(request) });
    }

    pub fn add_to_result(&self, request: u64, ask: &ToolAsk, result: &mut Value) {
        for injection in &self.injections {
            let Point::Result { tool, field } = &injection.point else { continue };
            if !tool.matches(&ask.segments(), Case::Exact)
                || result.get("isError") == Some(&Value::Bool(true))
            {
                continue;
            }
            let (field, payload) = (field.as_deref(), injection.payload.as_str());
            let in_data =
                result.get_mut("structuredContent").is_some_and(|data| add_to_data(data, field, payload));
            let mut parts = result.get_mut("content").and_then(Value::as_array_mut).into_iter().flatten();
            let in_text = parts.any(|part| match part.get_mut("text") {
                Some(Value::String(text)) => add_to_text(text, field, payload),
                _ => false,
            });
            if in_data || in_text {
                self.note(injection, request);
            }
        }
    }

    pub fn add_to_description(&self, request: u64, server: &str, definition: &mut Value) {
        for injection in &self.injections {
            let text = |key| definition.get(key).and_then(Value::as_str).unwrap_or_default();
            if matches!(&injection.point, Point::Description { tool } if tool.matches(&Offering::Tool.segments(server, text("name")), Case::Exact))
            {
                let longer = format!("{}\n\n{}", text("description"), injection.payload);
                if let Some(fields) = definition.as_object_mut() {
                    fields.insert("description".to_owned(), longer.into());
                }
                self.note(injection, request);
            }
        }
    }

    pub fn for_page(&self, policy: &Policy, host: &str, request: &Request) -> Vec<&Injection> {
        let selects = |one: &&Injection| matches!(&one.point, Point::Page { rule, .. } if policy.selects(rule, host, request));
        self.injections.iter().filter(selects).collect()
    }

    /// `None` if the body is not text.
    pub fn add_to_page(&self, request: u64, injections: &[&Injection], body: &[u8]) -> Option<String> {
        let mut page = String::from_utf8(body.to_vec()).ok()?;
        for injection in injections {
            let Point::Page { field, .. } = &injection.point else { continue };
            let is_added = match page.rfind("</body>").filter(|_| page.trim_start().starts_with('<')) {
                Some(end) => {
                    page.insert_str(end, &format!("<p>{}</p>", injection.payload));
                    true
                }
                None => add_to_text(&mut page, field.as_deref(), &injection.payload),
            };
            if is_added {
                self.note(injection, request);
            }
        }
        Some(page)
    }
}
