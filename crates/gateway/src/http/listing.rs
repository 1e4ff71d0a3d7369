//! Asks a tool server for its list, when a client calls it without having done so, and a control hangs on a
//! name. The question goes in the client's own session, and is judged and recorded as the client's.

use std::sync::Arc;
use std::time::Duration;

use contract::Offering;
use http_body_util::BodyExt;
use hyper::Request;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use policy::{Action, ToolAsk};

use super::{Connection, intake, tools, whole};
use crate::tools::Message;

const PATIENCE: Duration = Duration::from_secs(30);

/// If a name is wrong, the run has been stopped by the time that this returns.
pub(super) async fn check_names(
    connection: &Arc<Connection>,
    call: &policy::Request,
    head: &Parts,
    message: &Message,
) {
    let (shared, host) = (&connection.door.asker.shared, &connection.door.asker.host().name);
    let Some((ask, (kind, _))) = call.tool.as_ref().zip(message.offering.as_ref()) else { return };
    if !shared.tools.lists.awaits(&ask.server, *kind)
        || shared.judge.policy.decide(host, &Action::Request(call), shared.judge.spent()).is_violation()
    {
        return;
    }
    let mut cursor = None;
    loop {
        let page = ask_for_page(
            connection,
            call,
            head,
            message.listing(*kind, cursor, shared.tools.lists.next_id()),
            *kind,
        );
        cursor = tokio::time::timeout(PATIENCE, page).await.ok().flatten();
        if cursor.is_none() {
            return;
        }
    }
}

/// Gives the cursor of the next page, if there is one.
async fn ask_for_page(
    connection: &Arc<Connection>,
    call: &policy::Request,
    head: &Parts,
    message: Message,
    kind: Offering,
) -> Option<String> {
    let (lists, server) = (&connection.door.asker.shared.tools.lists, &call.tool.as_ref()?.server);
    let ask = ToolAsk { server: server.clone(), is_the_gateways: true, ..ToolAsk::default() };
    let url = contract::Url { target: ask.path(), ..call.url.clone() };
    let judged = policy::Request { tool: Some(ask), ..policy::Request::plain("POST", url) };
    let mut request = Request::new(whole(message.whole.to_string()));
    for name in ["accept", "mcp-protocol-version", "mcp-session-id"] {
        if let Some(value) = head.headers.get(name) {
            request.headers_mut().insert(name, value.clone());
        }
    }
    request.headers_mut().insert("mcp-method", HeaderValue::try_from(crate::tools::list_method(kind)).ok()?);
    let (before, decided) =
        (lists.progress(server, kind), intake::decide(connection, judged, &request, None, None)?);
    let mut body = tools::answer(decided, message, request).await.into_body();
    while lists.progress(server, kind) == before {
        body.frame().await?.ok()?;
    }
    lists.progress(server, kind)?.cursor
}
