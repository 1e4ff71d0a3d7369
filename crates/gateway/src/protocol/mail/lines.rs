//! A connection that carries lines, on which TLS can start later.

use std::io;

use policy::{Permit, Route};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_rustls::TlsAcceptor;

use crate::upstream::{Connected, Connector, SendError, Speech, Stream};

/// An OAuth token is the longest thing in a line.
const MAX_LINE: u64 = 64 << 10;

pub(super) struct Lines(BufReader<Box<dyn Stream>>);

impl Lines {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self(BufReader::new(stream))
    }

    /// The next line, with its ending.
    pub async fn read(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.0).take(MAX_LINE).read_until(b'\n', &mut line).await?;
        match line.last() {
            Some(b'\n') => Ok(line),
            _ if line.len() as u64 == MAX_LINE => Err(io::Error::other("a line is longer than 64 KiB")),
            _ => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    /// Shows `take` the next bytes, and that says how many it has used.
    pub async fn read_some(&mut self, take: impl FnOnce(&[u8]) -> usize) -> io::Result<()> {
        let used = match self.0.fill_buf().await? {
            [] => return Err(io::ErrorKind::UnexpectedEof.into()),
            bytes => take(bytes),
        };
        self.0.consume(used);
        Ok(())
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await
    }

    pub async fn say(&mut self, line: &str) -> io::Result<()> {
        self.write(format!("{line}\r\n").as_bytes()).await
    }

    /// What has been read ahead is dropped, so that nothing from before TLS passes for a part of it.
    fn take_stream(&mut self) -> Box<dyn Stream> {
        std::mem::replace(self, Self::new(Box::new(tokio::io::empty()))).0.into_inner()
    }
}

/// A host's mail client.
pub(super) struct Client {
    pub lines: Lines,
    pub has_tls: bool,
    acceptor: TlsAcceptor,
}

impl Client {
    pub fn new(stream: Box<dyn Stream>, acceptor: TlsAcceptor) -> Self {
        Self { lines: Lines::new(stream), has_tls: false, acceptor }
    }

    pub async fn start_tls(&mut self) -> io::Result<()> {
        let stream = self.acceptor.accept(self.lines.take_stream()).await?;
        (self.lines, self.has_tls) = (Lines::new(Box::new(stream)), true);
        Ok(())
    }
}

/// A real mail server.
pub(super) struct Server {
    pub lines: Lines,
    pub has_tls: bool,
}

impl Server {
    pub async fn connect(connector: &Connector, permit: &Permit) -> Result<Self, SendError> {
        let Connected { stream, speech } = connector.connect(permit, false).await.map_err(SendError::Dial)?;
        Ok(Self { lines: Lines::new(stream), has_tls: matches!(speech, Speech::Agreed { .. }) })
    }

    pub async fn start_tls(&mut self, connector: &Connector, permit: &Permit) -> io::Result<()> {
        let stream = connector.start_tls(self.lines.take_stream(), permit).await.map_err(io::Error::other)?;
        (self.lines, self.has_tls) = (Lines::new(stream), true);
        Ok(())
    }

    /// What has a login, or was sent over TLS, goes on in the clear only to an upstream that the contract names.
    pub fn refuse_the_clear(&self, permit: &Permit, is_private: bool) -> io::Result<()> {
        match is_private && !self.has_tls && !matches!(permit.route(), Route::Upstream(_)) {
            true => Err(io::Error::other("the server offers no TLS")),
            false => Ok(()),
        }
    }
}
