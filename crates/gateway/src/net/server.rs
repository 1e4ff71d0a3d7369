//! What serves a connection, whichever listener it came to.

use std::sync::Arc;

use crate::authority::Issuer;
use crate::pipeline::Pipeline;
use crate::protocol::mcp::Tools;
use crate::protocol::model::Models;

pub(crate) struct Server {
    pub pipeline: Arc<Pipeline>,
    pub issuer: Issuer,
    pub models: Arc<Models>,
    pub tools: Tools,
}
