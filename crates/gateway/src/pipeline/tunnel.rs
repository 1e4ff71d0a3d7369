//! Carries bytes both ways unread, for raw TCP and for WebSockets, and records them as the two bodies.

use std::io;
use std::sync::Arc;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::exchange::{Direction, Exchange};
use crate::credentials::mask::Masker;
use crate::message::frames::Frames;
use crate::upstream::Stream;

/// Carries a WebSocket, once its server has agreed to the upgrade.
pub(super) async fn websocket(
    client: OnUpgrade,
    server: OnUpgrade,
    exchange: Arc<Exchange>,
    masker: Option<Masker>,
) {
    let carried = async {
        // An upgraded stream starts with whatever came in together with the 101.
        let (client, server) = tokio::try_join!(client, server).map_err(io::Error::other)?;
        carry(TokioIo::new(client), TokioIo::new(server), &exchange, masker, Framing::WebSocket).await
    };
    if let Err(error) = carried.await {
        exchange.failed(error.to_string());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    None,
    WebSocket,
}

pub(crate) async fn carry(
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
            // A server that resets a raw stream now may not have had all of it.
            let is_a_loss = |error: &io::Error| {
                (direction, framing) == (Direction::Request, Framing::None)
                    && error.kind() != io::ErrorKind::NotConnected
            };
            return to.shutdown().await.err().filter(is_a_loss).map_or(Ok(()), Err);
        }
        to.flush().await?;
    }
}
