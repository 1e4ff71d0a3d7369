//! MCP inside a host: between stdio and Streamable HTTP in both directions, and the built-in servers.

pub mod bridge;
mod built_in;
pub mod caller;
mod headers;
mod process;
pub mod shim;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use built_in::Tool;
use serde_json::{Value, json};

const SESSION: &str = "mcp-session-id";
const INTERNAL: i64 = -32_603;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// If the message is a request.
fn request_id(message: &Value) -> Option<&Value> {
    message.get("id").filter(|_| message.get("method").is_some())
}

fn error(id: Option<&Value>, code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}
