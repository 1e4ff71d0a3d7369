//! A body whose every frame must pass a check before it goes on.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, SizeHint};

use super::body::AnyBody;

/// `check` gets each frame and whether it is the last. An end that comes by itself is an empty frame.
pub(crate) fn checked(
    body: AnyBody,
    check: impl FnMut(&Frame<Bytes>, bool) -> io::Result<()> + Send + Unpin + 'static,
) -> AnyBody {
    Checked { body, check }.boxed_unsync()
}

struct Checked<F> {
    body: AnyBody,
    check: F,
}

impl<F: FnMut(&Frame<Bytes>, bool) -> io::Result<()> + Unpin> Body for Checked<F> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { body, check } = self.get_mut();
        let next = ready!(Pin::new(&mut *body).poll_frame(cx)).transpose()?;
        match &next {
            Some(frame) => check(frame, frame.is_trailers() || body.is_end_stream())?,
            None => check(&Frame::data(Bytes::new()), true)?,
        }
        Poll::Ready(next.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
