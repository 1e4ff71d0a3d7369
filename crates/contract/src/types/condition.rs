//! A JSON Schema for one field of a request.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shape::Shape;
use crate::syntax::{Node, Parsed};

/// One entry of a rule's `args` or `succeeds`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "(String, Value)", try_from = "(String, Value)")]
pub struct Condition {
    /// The field's name, with dots between the steps of its path.
    pub field: String,
    /// The schema as it was written.
    pub schema: Value,
    shape: Arc<Shape>,
}

impl Condition {
    pub(crate) fn read(key: &Node, node: &Node) -> Parsed<Self> {
        let schema = node.json()?;
        let shape = Shape::read(&schema).map_err(|problem| problem.at(node.span))?;
        Ok(Self { field: key.string()?, schema, shape: shape.into() })
    }

    /// Whether the schema is `true` or `{}`, which only lifts a wider rule's condition on the field.
    pub fn asks_nothing(&self) -> bool {
        self.schema == Value::Bool(true) || self.schema.as_object().is_some_and(|keys| keys.is_empty())
    }

    /// Whether the schema is `false`, which asks that the field be absent.
    pub fn forbids_the_field(&self) -> bool {
        self.schema == Value::Bool(false)
    }

    /// Whether one value of the field meets the schema, however a server might read it.
    pub fn accepts(&self, value: &Value) -> bool {
        self.shape.accepts(value)
    }
}

impl From<Condition> for (String, Value) {
    fn from(Condition { field, schema, .. }: Condition) -> Self {
        (field, schema)
    }
}

impl TryFrom<(String, Value)> for Condition {
    type Error = &'static str;

    fn try_from((field, schema): (String, Value)) -> Result<Self, Self::Error> {
        Ok(Self { shape: Shape::read(&schema).map_err(|_| "not a condition")?.into(), field, schema })
    }
}
