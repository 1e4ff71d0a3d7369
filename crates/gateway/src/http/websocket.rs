//! Carries a WebSocket's bytes both ways, once the server has agreed to the upgrade.

use std::io;
use std::sync::Arc;

use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::exchange::Exchange;
use super::stream::{Framing, carry};
use crate::mask::Masker;

pub(super) async fn tunnel(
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
