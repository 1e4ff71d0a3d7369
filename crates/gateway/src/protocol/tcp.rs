//! Raw TCP to the outside. A connection is judged and recorded as one request whose method is `TCP`.

use std::sync::Arc;

use hyper::HeaderMap;
use policy::Permit;
use tokio::net::TcpStream;

use crate::approvals::{First, Queue};
use crate::error::with_causes;
use crate::pipeline::{self, Connection, Decided, Framing, Parsed, Protocol, Shown};
use crate::upstream::SendError;

pub(crate) async fn serve(connection: Arc<Connection>, client: TcpStream) {
    let judged = policy::Request::stream(connection.place.host(), connection.place.address.port());
    let parsed = Parsed { judged, version: None, body: None, shape: None };
    let stream = RawStream { client, has_ended_well: false, no_headers: HeaderMap::new() };
    pipeline::run(&connection, std::future::ready((parsed, stream))).await;
}

struct RawStream {
    client: TcpStream,
    has_ended_well: bool,
    no_headers: HeaderMap,
}

impl Drop for RawStream {
    /// Any other end is a reset, so that the client cannot take it for the server's own goodbye.
    fn drop(&mut self) {
        if !self.has_ended_well {
            _ = self.client.set_zero_linger();
        }
    }
}

impl RawStream {
    async fn carry(&mut self, decided: &Decided, permit: &Permit) -> Result<(), String> {
        let pipeline = &decided.connection.pipeline;
        if decided.judged.struck.answer.is_some() {
            decided.exchange.not_sent();
            return Err("a fault reset it".to_owned());
        }
        let server = match pipeline.connector.connect(permit, false).await {
            Ok(server) if pipeline.connector.lets_through(permit) => server,
            failure => {
                let cause = with_causes(&failure.err().map_or(SendError::Shadowed, SendError::Dial));
                decided.exchange.not_sent();
                pipeline.supervisor.failed(&permit.url().authority(), &cause);
                return Err(cause);
            }
        };
        // A masker holds back what might be the start of a secret, which could stall a protocol.
        let masker = pipeline.examiner.vault.masker().filter(|_| permit.is_trusted_with_secrets());
        let carried =
            pipeline::carry(&mut self.client, server.stream, &decided.exchange, masker, Framing::None);
        carried.await.map_err(|error| error.to_string())
    }
}

impl Protocol for RawStream {
    type Reply = ();

    fn headers(&self) -> &HeaderMap {
        &self.no_headers
    }

    fn shown(&self) -> Shown {
        Shown::default()
    }

    fn become_approved(&mut self, _: First, _: &Queue) -> Option<()> {
        Some(())
    }

    async fn watch_body(&mut self, _: &Decided) {}

    async fn refuse(self, decided: &Decided) {
        decided.exchange.failed(decided.decision.reason().meaning().to_owned());
    }

    async fn send(mut self, decided: &Decided, permit: &Permit) {
        match self.carry(decided, permit).await {
            Ok(()) => self.has_ended_well = true,
            Err(cause) => decided.exchange.failed(cause),
        }
    }
}
