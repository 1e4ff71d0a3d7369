//! Carries a WebSocket's bytes both ways, once the server has agreed to the upgrade.

use std::io;
use std::sync::Arc;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use super::exchange::{Direction, Exchange};
use crate::mask::Masker;

pub(super) async fn tunnel(
    client: OnUpgrade,
    server: OnUpgrade,
    exchange: Arc<Exchange>,
    masker: Option<Masker>,
) {
    let carry = async {
        // An upgraded stream starts with whatever came in together with the 101.
        let (client, server) = tokio::try_join!(client, server).map_err(io::Error::other)?;
        let (from_client, to_client) = tokio::io::split(TokioIo::new(client));
        let (from_server, to_server) = tokio::io::split(TokioIo::new(server));
        tokio::try_join!(
            copy(from_client, to_server, &exchange, Direction::Request, None),
            copy(from_server, to_client, &exchange, Direction::Response, masker),
        )
    };
    if let Err(error) = carry.await {
        exchange.failed(error.to_string());
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    exchange: &Exchange,
    direction: Direction,
    mut masker: Option<Masker>,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(16 << 10);
    loop {
        buffer.clear();
        let has_ended = match from.read_buf(&mut buffer).await {
            // Many clients close without TLS's own goodbye. The frames say whether all arrived.
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
            read => !matches!(read, Ok(1..)),
        };
        let masked =
            masker.as_mut().map(|masker| if has_ended { masker.finish() } else { masker.push(&buffer) });
        let bytes = masked.as_ref().unwrap_or(&buffer);
        exchange.saw(direction, bytes);
        to.write_all(bytes).await?;
        if has_ended {
            return to.shutdown().await.or(Ok(()));
        }
        to.flush().await?;
    }
}
