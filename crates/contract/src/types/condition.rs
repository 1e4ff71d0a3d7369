//! A JSON Schema for one field of a request.

use std::sync::Arc;

use serde_json::Value;

use super::shape::Shape;
use crate::syntax::{Node, Parsed};

#[derive(Clone, Debug)]
pub struct Condition {
    /// Names with dots between them.
    pub field: String,
    pub schema: Value,
    shape: Arc<Shape>,
}

impl Condition {
    pub(crate) fn read(key: &Node, node: &Node) -> Parsed<Self> {
        let schema = node.json()?;
        let shape = Shape::read(&schema).map_err(|problem| problem.at(node.span))?;
        Ok(Self { field: key.string()?, schema, shape: shape.into() })
    }

    /// `true` and `{}` ask nothing, and so only lift a wider rule's condition on the field.
    pub fn asks_nothing(&self) -> bool {
        self.schema == Value::Bool(true) || self.schema.as_object().is_some_and(|keys| keys.is_empty())
    }

    /// `false` asks that the field be absent.
    pub fn forbids_the_field(&self) -> bool {
        self.schema == Value::Bool(false)
    }

    pub fn accepts(&self, value: &Value) -> bool {
        self.shape.accepts(value)
    }
}
