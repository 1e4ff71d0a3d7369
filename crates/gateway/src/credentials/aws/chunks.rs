//! Signs each chunk of a streamed upload again. A signature keeps its length, and so the body keeps its own.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use aws_sigv4::sign::v4;
use aws_smithy_runtime_api::client::identity::Identity;
use aws_smithy_runtime_api::http::Headers;
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};

use super::Claim;
use crate::message::body::AnyBody;

/// A chunk is held whole, since its signature comes before it. The SDKs send 64 to 128 KiB.
const MAX_CHUNK: usize = 1 << 20;
/// For a chunk's first line, and for all that follows the last chunk.
const MAX_FRAMING: usize = 4096;
const OF_A_CHUNK: &str = ";chunk-signature=";
const OF_THE_TRAILER: &str = "x-amz-trailer-signature:";

/// What all the signatures of one request are made with.
pub(super) struct Chain {
    pub identity: Identity,
    pub claim: Claim,
    pub time: SystemTime,
}

struct Chunks {
    body: AnyBody,
    chain: Chain,
    /// Each signature covers the one before.
    last: String,
    held: BytesMut,
    /// The empty chunk has passed, so what is held is the trailer.
    is_at_the_end: bool,
}

pub(super) fn signed_again(body: AnyBody, chain: Chain, first: String) -> AnyBody {
    Chunks { body, chain, last: first, held: BytesMut::new(), is_at_the_end: false }.boxed_unsync()
}

fn malformed() -> io::Error {
    io::Error::other("its body is not in signed chunks of up to 1 MiB")
}

impl Chunks {
    /// The next chunk with its new signature, once all of it is held.
    fn chunk(&mut self) -> io::Result<Option<Bytes>> {
        let line = memchr::memmem::find(&self.held, b"\r\n").filter(|_| !self.is_at_the_end);
        let Some(line) = line else {
            return if self.held.len() > MAX_FRAMING { Err(malformed()) } else { Ok(None) };
        };
        let head = self.held.get(..line).and_then(|head| str::from_utf8(head).ok()?.split_once(OF_A_CHUNK));
        let size = head
            .filter(|(_, old)| old.len() == self.last.len())
            .and_then(|(size, _)| usize::from_str_radix(size, 16).ok());
        let size = size.filter(|size| *size <= MAX_CHUNK).ok_or_else(malformed)?;
        let (start, end) = (line + 2, line + 2 + size + if size == 0 { 0 } else { 2 });
        if self.held.len() < end {
            return Ok(None);
        }
        let mut chunk = self.held.split_to(end);
        let data = Bytes::copy_from_slice(chunk.get(start..start + size).unwrap_or_default());
        let parameters = self.chain.parameters(()).map_err(io::Error::other)?;
        let new = v4::sign_chunk(&data, &self.last, &parameters).map_err(io::Error::other)?.into_parts().1;
        chunk.get_mut(line - new.len()..line).ok_or_else(malformed)?.copy_from_slice(new.as_bytes());
        (self.last, self.is_at_the_end) = (new, size == 0);
        Ok(Some(chunk.freeze()))
    }

    /// What follows the last chunk: an empty line, or a checksum and its signature.
    fn trailer(&mut self) -> io::Result<Bytes> {
        let text = String::from_utf8(self.held.split().into())
            .ok()
            .filter(|_| self.is_at_the_end)
            .ok_or_else(malformed)?;
        let Some((fields, rest)) = text.split_once(OF_THE_TRAILER) else { return Ok(text.into()) };
        let mut headers = Headers::new();
        for (name, value) in fields.lines().filter_map(|line| line.split_once(':')) {
            headers.try_append(name.to_owned(), value.trim().to_owned()).map_err(io::Error::other)?;
        }
        let parameters = self.chain.parameters(()).map_err(io::Error::other)?;
        let new =
            v4::sign_trailer(&headers, &self.last, &parameters).map_err(io::Error::other)?.into_parts().1;
        Ok(format!("{fields}{OF_THE_TRAILER}{}", rest.replacen(rest.trim(), &new, 1)).into())
    }
}

impl Body for Chunks {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = self.get_mut();
        loop {
            if let Some(chunk) = this.chunk()? {
                return Poll::Ready(Some(Ok(Frame::data(chunk))));
            }
            match ready!(Pin::new(&mut this.body).poll_frame(cx)).transpose()? {
                Some(frame) => this.held.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                None if this.held.is_empty() && this.is_at_the_end => return Poll::Ready(None),
                None => return Poll::Ready(Some(this.trailer().map(Frame::data))),
            }
        }
    }

    fn size_hint(&self) -> SizeHint {
        let size = self.body.size_hint().exact();
        size.map_or_else(SizeHint::default, |size| SizeHint::with_exact(size + self.held.len() as u64))
    }
}
