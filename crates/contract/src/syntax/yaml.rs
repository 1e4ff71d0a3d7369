//! A YAML document as a tree in which every node knows its place.
//!
//! Scalars stay text. The key decides the type, so `no`, `1.10` and `0755` mean what was written.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::error::{Parsed, Problem, Span};
use super::node::{Node, Value};
use super::text;
use super::units::show_size;

const MAX_DEPTH: usize = 64;
/// Bounds what aliases may add, so that a small file cannot expand without end.
const MAX_COPIED_BYTES: usize = 32 << 20;

/// Reads a file of YAML or JSON that a contract names.
pub(crate) fn read(file: &Path) -> Parsed<Node> {
    parse(&text::json_as_yaml(&text::read(file)?))
}

/// Parses the one document that the text holds.
pub(crate) fn parse(source: &str) -> Parsed<Node> {
    let mut builder =
        Builder { source, events: Parser::new_from_str(source), anchors: HashMap::new(), copied: 0 };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => match builder.node(event, span, 0)? {
                Node { value: Value::Null, .. } => {}
                _ if root.is_some() => {
                    return Err(Problem::new("the file holds a second document")
                        .at(span)
                        .help("keep one contract in a file"));
                }
                node => root = Some(node),
            },
        }
    }
    root.ok_or_else(|| {
        Problem::new("the contract is empty").help("`proofrange init` writes one to start from")
    })
}

struct Builder<'a> {
    source: &'a str,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Parsed<(Event<'a>, Span)> {
        match self.events.next() {
            None => Ok((Event::StreamEnd, Span::default())),
            Some(Ok((event, saphyr_parser::Span { start, end, .. }))) => {
                let one_line = start.line() == end.line();
                let width = if one_line { end.col().saturating_sub(start.col()) } else { usize::MAX };
                Ok((event, Span { line: start.line(), column: start.col(), width }))
            }
            Some(Err(error)) => {
                let span = Span { line: error.marker().line(), column: error.marker().col(), width: 1 };
                let line = self.source.lines().nth(span.line.saturating_sub(1));
                let help = if line.and_then(|line| line.chars().nth(span.column)) == Some('*') {
                    "put a value that starts with `*` in quotes"
                } else {
                    "indent with spaces, close each bracket and quote, and quote a value that holds `: ` or ` #`"
                };
                Err(Problem::new(format!("not valid YAML: {}", error.info())).at(span).help(help))
            }
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Parsed<Node> {
        if depth > MAX_DEPTH {
            return Err(Problem::new(format!("nested more than {MAX_DEPTH} levels deep")).at(span));
        }
        let is_plain = matches!(event, Event::Scalar(_, ScalarStyle::Plain, ..));
        let (value, anchor, tag) = match event {
            Event::Alias(anchor) => return self.alias(anchor, span, depth),
            Event::Scalar(text, ScalarStyle::Plain, anchor, tag)
                if matches!(&*text, "" | "~" | "null" | "Null" | "NULL") =>
            {
                (Value::Null, anchor, tag)
            }
            Event::Scalar(text, _, anchor, tag) => (Value::Text(text.into_owned()), anchor, tag),
            Event::SequenceStart(anchor, tag) => (self.list(depth)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(depth)?, anchor, tag),
            _ => return Err(Problem::new("not valid YAML: the text ends too early").at(span)),
        };
        if tag.is_some_and(|tag| !tag.is_yaml_core_schema()) {
            return Err(Problem::new("YAML tags are not supported")
                .at(span)
                .help("put a value that starts with `!` in quotes"));
        }
        let node = Node { span, value, is_plain };
        if anchor != 0 {
            self.charge(&node, span, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Parsed<Node> {
        let node = self.anchors.get(&anchor).cloned();
        let node = node.ok_or_else(|| Problem::new("this alias refers to itself").at(span))?;
        self.charge(&node, span, depth)?;
        Ok(node)
    }

    fn charge(&mut self, node: &Node, span: Span, depth: usize) -> Parsed<()> {
        self.copied += size_of::<Node>();
        if self.copied > MAX_COPIED_BYTES || depth > MAX_DEPTH {
            let size = show_size(MAX_COPIED_BYTES as u64);
            let problem = format!("aliases make the file too large: over {size}, or over {MAX_DEPTH} deep");
            return Err(Problem::new(problem).at(span));
        }
        match &node.value {
            Value::Null => {}
            Value::Text(text) => self.copied += text.len(),
            Value::List(items) => items.iter().try_for_each(|item| self.charge(item, span, depth + 1))?,
            Value::Map(entries) => (entries.iter().flat_map(|(key, value)| [key, value]))
                .try_for_each(|part| self.charge(part, span, depth + 1))?,
        }
        Ok(())
    }

    fn list(&mut self, depth: usize) -> Parsed<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items)),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Parsed<Value> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut lines = HashMap::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, span) => self.node(event, span, depth + 1)?,
            };
            let (event, span) = self.next()?;
            let mut value = self.node(event, span, depth + 1)?;
            if matches!(value.value, Value::Null) {
                value.span = key.span;
            }
            let name = key.text()?;
            if let Some(first) = lines.insert(name.to_owned(), key.span.line) {
                return Err(Problem::new(format!("the key `{name}` is given twice"))
                    .at(key.span)
                    .help(format!("join this with the one on line {first}")));
            }
            if name == "<<" {
                for source in value.one_or_many() {
                    merged.extend_from_slice(source.entries()?);
                }
            } else {
                entries.push((key, value));
            }
        }
        let mut taken: HashSet<String> = lines.into_keys().collect();
        for (key, value) in merged {
            if taken.insert(key.text()?.to_owned()) {
                entries.push((key, value));
            }
        }
        Ok(Value::Map(entries))
    }
}
