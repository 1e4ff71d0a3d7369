//! The one accept loop of every small HTTP server in this binary.

use std::error::Error;
use std::io;
use std::net::TcpListener;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio_rustls::TlsAcceptor;

/// An accept fails when descriptors run out, and works again once some have been closed.
const AFTER_A_FAILURE: Duration = Duration::from_millis(100);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Serves HTTP/1.1 on this thread until the process ends, under `tls` if there is that. A connection that
/// sends no head within `idle_timeout` is closed.
pub fn serve_http<A, B, E>(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    idle_timeout: Option<Duration>,
    answer: impl Fn(Request<Incoming>) -> A + Clone + Send + 'static,
) -> io::Result<()>
where
    A: Future<Output = Result<Response<B>, E>> + Send + 'static,
    B: Body<Data: Send, Error: Error + Send + Sync> + Send + 'static,
    E: Error + Send + Sync + 'static,
{
    listener.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (listener, mut http) = (tokio::net::TcpListener::from_std(listener)?, http1::Builder::new());
        http.timer(TokioTimer::new()).header_read_timeout(idle_timeout);
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(AFTER_A_FAILURE).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let (http, tls, service) =
                (http.clone(), tls.clone(), hyper::service::service_fn(answer.clone()));
            tokio::spawn(async move {
                let Some(tls) = tls else {
                    return http.serve_connection(TokioIo::new(stream), service).await.ok();
                };
                let stream = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await.ok()?.ok()?;
                http.serve_connection(TokioIo::new(stream), service).await.ok()
            });
        }
    })
}
