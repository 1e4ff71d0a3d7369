//! The few parts of JSON-RPC and of MCP's HTTP transport that both directions need.

use contract::Verbatim;
use serde_json::json;

/// The header that names a session.
pub(super) const SESSION: &str = "mcp-session-id";

/// JSON-RPC's code for an internal error.
pub(super) const INTERNAL: i64 = -32_603;

/// The message's id, if the message is a request.
pub(super) fn request_id(message: &Verbatim) -> Option<Verbatim> {
    message.field("id").filter(|_| message.get("method").is_some())
}

/// An error in response to the request `id`.
pub(super) fn error(id: Option<Verbatim>, code: i64, message: &str) -> Verbatim {
    let mut error = Verbatim::from(
        json!({ "jsonrpc": "2.0", "id": null, "error": { "code": code, "message": message } }),
    );
    error.replace("/id", id.unwrap_or_default());
    error
}
