//! The references between events, which a cut of a guard's evidence must keep true.

use super::event::Event;

impl Event {
    /// The `http.request` that it tells more of.
    pub(crate) fn request(&self) -> Option<u64> {
        match self {
            Self::HttpBody { request, .. }
            | Self::HttpResponse { request, .. }
            | Self::ApprovalRequest { request, .. }
            | Self::ApprovalUse { request, .. }
            | Self::ModelRequest { request, .. }
            | Self::ModelResponse { request, .. }
            | Self::ToolCall { request, .. }
            | Self::ToolResult { request, .. } => Some(*request),
            _ => None,
        }
    }

    /// Each `seq` of another event that an event of a guard can hold.
    pub(crate) fn references_mut(&mut self) -> Vec<&mut u64> {
        match self {
            Self::HttpRequest { connection, intent, .. } => {
                intent.retry_of.iter_mut().chain([connection]).collect()
            }
            Self::ApprovalRequest { request, approval } => {
                approval.intent.retry_of.iter_mut().chain([request]).collect()
            }
            Self::ModelRequest { request, continues, .. } => continues.iter_mut().chain([request]).collect(),
            Self::HttpBody { request: other, .. }
            | Self::HttpResponse { request: other, .. }
            | Self::ApprovalUse { request: other, .. }
            | Self::ModelResponse { request: other, .. }
            | Self::ToolCall { request: other, .. }
            | Self::ToolResult { request: other, .. }
            | Self::HttpInvalid { connection: other, .. }
            | Self::NetError { connection: other, .. }
            | Self::NetRepeats { flow: other, .. }
            | Self::HttpRefreshed { refresh: other, .. }
            | Self::RunAlert { event: other, .. }
            | Self::RunNotified { event: other, .. }
            | Self::ProcessVisitEnd { visit: other, .. } => vec![other],
            _ => Vec::new(),
        }
    }
}
