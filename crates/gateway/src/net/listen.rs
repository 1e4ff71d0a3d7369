//! Accepts a host's connections, to the last one that it made before it died.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use evidence::StopReason;
use tokio::net::{TcpListener, TcpStream};

use crate::pipeline::{Host, Pipeline};

pub(crate) fn accept_all<F>(
    pipeline: &Arc<Pipeline>,
    host: &Arc<Host>,
    address: SocketAddr,
    serve: impl Fn(TcpStream) -> F + Send + Sync + 'static,
) -> io::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::from_std(pipeline.supervisor.listen(host.index, address)?)?;
    let (pipeline, own, unread) = (pipeline.clone(), host.clone(), host.unread.token());
    host.tasks.spawn(async move {
        if let Err(error) = accept(&own, listener, serve).await {
            let detail = format!("the gateway cannot accept a connection on {address}: {error}");
            pipeline.judge.stop_the_run(StopReason::Infrastructure, detail);
        }
        drop(unread);
    });
    Ok(())
}

async fn accept<F>(host: &Host, listener: TcpListener, serve: impl Fn(TcpStream) -> F) -> io::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    loop {
        let stream = match host.draining.run_until_cancelled(listener.accept()).await {
            Some(Ok((stream, _))) => stream,
            Some(Err(error)) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Some(Err(error)) => return Err(error),
            None => break,
        };
        // Past the cap, this one waits here and the rest in the kernel's queue, until the host is dead.
        let slot = host.draining.run_until_cancelled(host.connections.clone().acquire_owned()).await;
        let serving = serve(stream);
        host.tasks.spawn(async move { (serving.await, slot).0 });
    }
    // Ask the kernel itself: the runtime may not have heard of the last ones yet.
    for stream in listener.into_std()?.incoming().map_while(Result::ok) {
        stream.set_nonblocking(true)?;
        host.tasks.spawn(serve(TcpStream::from_std(stream)?));
    }
    Ok(())
}
