//! The body of a long response in a replay, which is fetched from the earlier bundle a part at a time.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use hyper::body::{Body, Frame};

use crate::link::Supervisor;

pub(super) struct Parts {
    pub first: Option<Vec<u8>>,
    pub rest: std::vec::IntoIter<String>,
    pub supervisor: Arc<Supervisor>,
}

impl Body for Parts {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let next = self
            .first
            .take()
            .map(Some)
            .or_else(|| self.rest.next().map(|name| self.supervisor.replay_part(name)));
        let lost = || io::Error::other("a part of the recorded response is missing");
        Poll::Ready(next.map(|part| part.map(|bytes| Frame::data(bytes.into())).ok_or_else(lost)))
    }

    fn is_end_stream(&self) -> bool {
        self.first.is_none() && self.rest.len() == 0
    }
}
