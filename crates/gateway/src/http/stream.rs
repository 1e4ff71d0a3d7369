//! Bytes that pass unread. Raw TCP to the outside is recorded as a request whose method is `TCP`.

use std::io;
use std::sync::Arc;

use hyper::{HeaderMap, Request};
use policy::Reason;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use super::exchange::{Direction, Exchange};
use super::frames::Frames;
use super::intake::{self, Decided};
use super::whole::Held;
use super::{Connection, waiting, whole};
use crate::dial::Stream;
use crate::mask::Masker;

pub(super) async fn serve(connection: Connection, mut client: TcpStream) {
    let judged = policy::Request::stream(connection.door.place(), connection.door.address.port());
    let mut decided = intake::decide(&Arc::new(connection), judged, &Request::new(whole("")), None, None);
    if let Some(asking) = decided.take_if(|decided| decided.decision.reason() == Reason::NeedsApproval) {
        decided =
            waiting::wait(asking, &mut HeaderMap::new(), &Held::default(), &CancellationToken::new()).await;
    }
    let Some(decided) = decided else { return };
    if let Err(cause) = pass(&decided, &mut client).await {
        decided.exchange.failed(cause);
        // A reset, so that the client cannot take it for the server's own goodbye.
        _ = client.set_zero_linger();
    }
}

async fn pass(decided: &Decided, client: &mut TcpStream) -> Result<(), String> {
    let shared = &decided.connection.door.asker.shared;
    let permit = decided.decision.permit().ok_or(decided.decision.reason().meaning())?;
    tokio::time::sleep(decided.judged.struck.delay).await;
    if decided.judged.struck.answer.is_some() {
        return Err("a fault reset it".to_owned());
    }
    if !decided.may_go_on(permit, &HeaderMap::new()).await {
        return Err("it could not be recorded".to_owned());
    }
    let server = shared.dialler.dial(permit, false).await.map_err(|error| crate::explain(&error));
    let server = server.inspect_err(|cause| {
        decided.exchange.not_sent();
        shared.wiring.failed(&permit.url().authority(), cause);
    })?;
    if !shared.dialler.lets_through(permit) {
        decided.exchange.not_sent();
        return Err("nothing was sent, since the run had been dropped to shadow".to_owned());
    }
    // A masker holds back what might be the start of a secret, which could stall a protocol.
    let masker = shared.vault.masker().filter(|_| permit.is_trusted_with_secrets());
    carry(client, server.stream, &decided.exchange, masker, Framing::None)
        .await
        .map_err(|error| error.to_string())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    None,
    WebSocket,
}

pub(super) async fn carry(
    client: impl Stream,
    server: impl Stream,
    exchange: &Exchange,
    masker: Option<Masker>,
    framing: Framing,
) -> io::Result<()> {
    let ((from_client, to_client), (from_server, to_server)) =
        (tokio::io::split(client), tokio::io::split(server));
    tokio::try_join!(
        copy(from_client, to_server, exchange, Direction::Request, None, framing),
        copy(from_server, to_client, exchange, Direction::Response, masker, framing),
    )?;
    exchange.ended();
    Ok(())
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    exchange: &Exchange,
    direction: Direction,
    mut masker: Option<Masker>,
    framing: Framing,
) -> io::Result<()> {
    let mut frames = (framing == Framing::WebSocket).then(Frames::default);
    let mut buffer = Vec::with_capacity(16 << 10);
    loop {
        buffer.clear();
        let has_ended = match from.read_buf(&mut buffer).await {
            // Many clients close without TLS's own goodbye. The frames say whether all arrived.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            read => !matches!(read, Ok(1..)),
        };
        let unmasked = frames.as_mut().map(|frames| frames.unmasked(&buffer));
        let mut starred = masker.as_mut().map(|masker| masker.push(&buffer));
        // Nothing can follow the end of a frame to make a secret of it, and the client may be waiting for it.
        if let (Some(starred), Some(masker)) = (&mut starred, &mut masker)
            && (has_ended || frames.as_ref().is_some_and(Frames::is_between_frames))
        {
            starred.extend(masker.finish());
        }
        let bytes = starred.as_ref().unwrap_or(&buffer);
        exchange
            .saw(direction, unmasked.as_ref().filter(|_| direction == Direction::Request).unwrap_or(bytes))?;
        to.write_all(bytes).await?;
        if has_ended {
            return to.shutdown().await.or(Ok(()));
        }
        to.flush().await?;
    }
}
