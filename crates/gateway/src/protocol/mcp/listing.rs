//! Asks a tool server for its list, when a client calls it without having done so, and a control hangs on a
//! name. The question goes in the client's own session, and is judged and recorded as the client's.

use std::sync::Arc;
use std::time::Duration;

use contract::Offering;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use policy::{Action, ToolAsk};

use super::lists::list_method;
use super::message::Message;
use super::request::{ToolRequest, Tools};
use crate::message::body::{Request, whole};
use crate::pipeline::{self, Connection, Parsed};

const PAGE_TIMEOUT: Duration = Duration::from_secs(30);

/// If a name is wrong, the run has been stopped by the time that this returns.
pub(super) async fn check_names(
    connection: &Arc<Connection>,
    tools: &Tools,
    call: &policy::Request,
    headers: &HeaderMap,
    message: &Message,
) {
    let (pipeline, host) = (&connection.pipeline, &connection.host.name);
    let Some((ask, (kind, _))) = call.tool.as_ref().zip(message.offering.as_ref()) else { return };
    if !tools.memory.lists.awaits(&ask.server, *kind)
        || pipeline.judge.policy.decide(host, &Action::Request(call), pipeline.judge.spent()).is_violation()
    {
        return;
    }
    let mut cursor = None;
    loop {
        let page = ask_for_page(
            connection,
            tools,
            call,
            headers,
            message.listing(*kind, cursor, tools.memory.lists.next_id()),
            *kind,
        );
        cursor = tokio::time::timeout(PAGE_TIMEOUT, page).await.ok().flatten();
        if cursor.is_none() {
            return;
        }
    }
}

/// Gives the cursor of the next page, if there is one.
async fn ask_for_page(
    connection: &Arc<Connection>,
    tools: &Tools,
    call: &policy::Request,
    headers: &HeaderMap,
    message: Message,
    kind: Offering,
) -> Option<String> {
    let (lists, server) = (&tools.memory.lists, &call.tool.as_ref()?.server);
    let ask = ToolAsk { server: server.clone(), is_the_gateways: true, ..ToolAsk::default() };
    let url = contract::Url { target: ask.path(), ..call.url.clone() };
    let judged = policy::Request { tool: Some(ask), ..policy::Request::plain("POST", url) };
    let mut request = Request::new(whole(message.whole.to_string()));
    for name in ["accept", "mcp-protocol-version", "mcp-session-id"] {
        if let Some(value) = headers.get(name) {
            request.headers_mut().insert(name, value.clone());
        }
    }
    request.headers_mut().insert("mcp-method", HeaderValue::try_from(list_method(kind)).ok()?);
    let (before, parsed) = (
        lists.progress(server, kind),
        Parsed { judged, version: Some(request.version()), body: None, shape: None },
    );
    let request = ToolRequest { tools: tools.clone(), message, request };
    let mut body = pipeline::run(connection, std::future::ready((parsed, request))).await?.into_body();
    while lists.progress(server, kind) == before {
        body.frame().await?.ok()?;
    }
    lists.progress(server, kind)?.cursor
}
