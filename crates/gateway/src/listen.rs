//! Accepts a host's connections, to the last one that it made before it died.

use std::io;
use std::net::SocketAddr;

use evidence::StopReason;
use tokio::net::{TcpListener, TcpStream};

use crate::Asker;

pub(crate) fn accept_all<F>(
    asker: &Asker,
    address: SocketAddr,
    serve: impl Fn(TcpStream) -> F + Send + Sync + 'static,
) -> io::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = TcpListener::from_std(asker.shared.wiring.listen(asker.index, address)?)?;
    let own = asker.clone();
    asker.host().tasks.spawn(async move {
        if let Err(error) = accept(&own, listener, serve).await {
            let detail = format!("the gateway cannot accept a connection on {address}: {error}");
            own.shared.wiring.stop(StopReason::Infrastructure, detail);
        }
    });
    Ok(())
}

async fn accept<F>(asker: &Asker, listener: TcpListener, serve: impl Fn(TcpStream) -> F) -> io::Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let host = asker.host();
    loop {
        // Past the cap, connections wait in the kernel's queue.
        let next = async { (listener.accept().await, host.connections.clone().acquire_owned().await) };
        match host.draining.run_until_cancelled(next).await {
            Some((Ok((stream, _)), slot)) => {
                let serving = serve(stream);
                host.tasks.spawn(async move { (serving.await, slot).0 });
            }
            Some((Err(error), _)) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Some((Err(error), _)) => return Err(error),
            None => break,
        }
    }
    // Ask the kernel itself: the runtime may not have heard of the last ones yet.
    for stream in listener.into_std()?.incoming().map_while(Result::ok) {
        stream.set_nonblocking(true)?;
        host.tasks.spawn(serve(TcpStream::from_std(stream)?));
    }
    Ok(())
}
