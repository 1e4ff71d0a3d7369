//! MCP inside a host: between stdio and Streamable HTTP in both directions, and the built-in servers.

pub mod bridge;
mod built_in;
pub mod caller;
mod headers;
mod process;
pub mod shim;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use built_in::Tool;
use contract::Verbatim;
use serde_json::json;

const SESSION: &str = "mcp-session-id";
const INTERNAL: i64 = -32_603;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// If the message is a request.
fn request_id(message: &Verbatim) -> Option<Verbatim> {
    message.field("id").filter(|_| message.get("method").is_some())
}

fn error(id: Option<Verbatim>, code: i64, message: &str) -> Verbatim {
    let mut error = Verbatim::from(
        json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } }),
    );
    error.replace("/id", id.unwrap_or_default());
    error
}
