//! One request: judge it, record it, and only then send it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use evidence::Event;
use http_body_util::{BodyExt, Either, Full};
use hyper::body::Incoming;
use hyper::header::{ALT_SVC, UPGRADE};
use hyper::{Request, Response, StatusCode, Version};
use policy::{Action, Decision, Permit};

use super::exchange::{Direction, Exchange, Watched};
use super::upstream::SendError;
use super::{Connection, headers, reading, replies, websocket};

/// How long a denied request's body is read for, to record it and so that the client reads the 403.
const DENIED_BODY_PATIENCE: Duration = Duration::from_secs(2);

type Answer = Response<Either<Watched<Incoming>, Either<Watched<Full<Bytes>>, Full<Bytes>>>>;

/// The decision is recorded before this returns, since the future is dropped if the client has gone.
pub(super) fn handle(
    connection: &Arc<Connection>,
    request: Request<Incoming>,
) -> impl Future<Output = Answer> + use<> {
    let (head, body) = request.into_parts();
    let judged = reading::read(connection, &head);
    let asker = &connection.door.asker;
    let describe = |decision: &Decision, ruling| Event::HttpRequest {
        host: asker.host().name.clone(),
        connection: connection.seq,
        method: judged.method.clone(),
        url: judged.url.to_string(),
        version: format!("{:?}", head.version),
        headers: headers::recorded(&head.headers),
        ruling,
        outside: decision.permit().is_some_and(Permit::is_outside),
        write: decision.permit().is_some_and(Permit::is_write),
    };
    let decided = asker.shared.judge.decide(&asker.host().name, &Action::Request(&judged), describe);
    let recorded =
        decided.map(|(decision, seq)| (decision, seq, Exchange::new(asker.shared.log.clone(), seq)));
    let connection = connection.clone();
    async move {
        let Some((decision, seq, exchange)) = recorded else {
            return replies::unrecorded().map(|body| Either::Right(Either::Right(body)));
        };
        let mut request = Request::from_parts(head, exchange.watch(Direction::Request, body));
        let own = match decision.permit() {
            None => {
                let discard = async { while let Some(Ok(_)) = request.body_mut().frame().await {} };
                _ = tokio::time::timeout(DENIED_BODY_PATIENCE, discard).await;
                replies::denied(&decision)
            }
            Some(permit) if !is_on_record(&connection, permit, seq).await => replies::unrecorded(),
            Some(permit) => match send(&connection, permit, request, judged.websocket, &exchange).await {
                Ok(response) => return response.map(Either::Left),
                Err(error) => {
                    let cause = crate::explain(&error);
                    connection.door.asker.shared.wiring.failed(&permit.url().authority(), &cause);
                    exchange.failed(cause);
                    replies::failed(&error)
                }
            },
        };
        exchange.respond(own).map(|body| Either::Right(Either::Left(body)))
    }
}

/// An outside write waits until its decision would outlast a power cut.
async fn is_on_record(connection: &Connection, permit: &Permit, seq: u64) -> bool {
    if !(permit.is_outside() && permit.is_write()) {
        return true;
    }
    let log = connection.door.asker.shared.log.clone();
    tokio::task::spawn_blocking(move || log.make_durable(seq)).await.unwrap_or(false)
}

async fn send(
    connection: &Connection,
    permit: &Permit,
    mut request: Request<Watched<Incoming>>,
    is_websocket: bool,
    exchange: &Arc<Exchange>,
) -> Result<Response<Watched<Incoming>>, SendError> {
    let client = is_websocket.then(|| hyper::upgrade::on(&mut request));
    let mut response =
        exchange.respond(connection.upstreams.send(connection, permit, request, is_websocket).await?);
    let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
    let to_websocket = headers::tokens(response.headers(), &UPGRADE).eq(["websocket"]);
    headers::strip_hop_by_hop(response.headers_mut());
    // It would send the client to try QUIC, or a port that no rule allows.
    response.headers_mut().remove(ALT_SVC);
    *response.version_mut() = Version::HTTP_11;
    if switches {
        let client = client.filter(|_| to_websocket).ok_or(SendError::UnaskedUpgrade)?;
        headers::ask_for_websocket(response.headers_mut());
        let tunnel = websocket::tunnel(client, hyper::upgrade::on(&mut response), exchange.clone());
        connection.door.asker.host().tasks.spawn(tunnel);
    }
    Ok(response)
}
