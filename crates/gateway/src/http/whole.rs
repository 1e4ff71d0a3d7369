//! Reads a body into memory, and gives it back as a body.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Body, Frame};

use super::{AnyBody, whole};

#[derive(Default)]
pub(super) struct Held {
    pub bytes: Bytes,
    pub trailers: Option<HeaderMap>,
    /// There is more than was read.
    pub is_too_large: bool,
    /// Its sender went away.
    pub is_cut_short: bool,
}

/// Reads a little over `most` bytes at the most. The body that comes back has all that `body` had.
pub(super) async fn hold(mut body: AnyBody, most: usize) -> (Held, AnyBody) {
    let (mut held, mut bytes) = (Held::default(), BytesMut::new());
    while bytes.len() <= most {
        match body.frame().await.map(|frame| frame.map(Frame::into_data)) {
            Some(Ok(Ok(data))) => bytes.extend_from_slice(&data),
            Some(Ok(Err(frame))) => held.trailers = frame.into_trailers().ok(),
            end => {
                held.is_cut_short = end.is_some();
                break;
            }
        }
    }
    (held.is_too_large, held.bytes) = (bytes.len() > most, bytes.freeze());
    let again = match held.trailers.clone() {
        _ if held.is_too_large => Resumed(Some(held.bytes.clone()), body).boxed_unsync(),
        Some(trailers) => {
            whole(held.bytes.clone()).with_trailers(std::future::ready(Some(Ok(trailers)))).boxed_unsync()
        }
        None => whole(held.bytes.clone()),
    };
    (held, again)
}

/// What was read of a body, and the rest.
struct Resumed(Option<Bytes>, AnyBody);

impl Body for Resumed {
    type Data = Bytes;
    type Error = std::io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<std::io::Result<Frame<Bytes>>>> {
        match self.0.take() {
            Some(start) => Poll::Ready(Some(Ok(Frame::data(start)))),
            None => Pin::new(&mut self.1).poll_frame(cx),
        }
    }
}
