//! A rule's `graphql`: the operations that it lets through.

use serde::{Deserialize, Serialize};

use crate::syntax::{Parsed, Problem};

/// One entry of `graphql`, such as `query` or `mutation.addComment`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operation {
    /// It is for mutations, and not for queries.
    pub is_a_mutation: bool,
    /// The field at the operation's top. `None` is every field.
    pub field: Option<String>,
}

impl Operation {
    pub(crate) fn parse(text: &str) -> Parsed<Self> {
        let (kind, field) = text.split_once('.').map_or((text, None), |(kind, field)| (kind, Some(field)));
        let is_a_name = |name: &str| {
            !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if !["query", "mutation"].contains(&kind) || !field.is_none_or(is_a_name) {
            return Err(Problem::new(format!("`{text}` is no operation"))
                .help("write `query`, `mutation`, or one of their fields, such as `mutation.addComment`"));
        }
        Ok(Self { is_a_mutation: kind == "mutation", field: field.map(str::to_owned) })
    }
}
