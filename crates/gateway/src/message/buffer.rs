//! Reads a body, or its start, into memory, and gives it back as a body.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::{Body, Frame};
use hyper::header::CONTENT_ENCODING;
use tokio::time::Instant;

use super::body::{AnyBody, MAX_BODY, whole};
use super::room::{Room, Share, keeping};

/// A client that pauses for longer in a body that must be read whole has left.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const REPLY_START_TIMEOUT: Duration = Duration::from_secs(2);
/// More than this is inspected on a thread that may block.
const QUICK: usize = 64 << 10;

/// A body, or its start, in memory.
#[derive(Clone, Default)]
pub(crate) struct Buffered {
    /// They count against the run's room for as long as any copy of them lives.
    pub bytes: Bytes,
    pub trailers: Option<HeaderMap>,
    /// The body goes on past what was read.
    pub has_more: bool,
    /// Its sender went away.
    pub is_cut_short: bool,
}

/// How long a body is waited for.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    /// To the body's end, unless it pauses for [`LONGEST_PAUSE`].
    ForAll,
    /// For what comes in this time, since the rest may wait for an answer.
    Only(Duration),
}

impl Buffered {
    pub fn of(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), ..Self::default() }
    }

    pub(crate) fn inspect<T>(&self, headers: &HeaderMap, look: impl FnOnce() -> T) -> T {
        let may_be_slow = self.bytes.len() > QUICK || headers.contains_key(CONTENT_ENCODING);
        if may_be_slow { tokio::task::block_in_place(look) } else { look() }
    }

    /// A body of other bytes, which take over these ones' room.
    pub(crate) fn rewritten(&self, bytes: Bytes) -> AnyBody {
        whole(keeping(bytes, self.bytes.clone()))
    }

    /// The body again, if it was read to its end.
    pub(crate) fn body(&self) -> AnyBody {
        let body = whole(self.bytes.clone());
        match self.trailers.clone() {
            Some(trailers) => body.with_trailers(std::future::ready(Some(Ok(trailers)))).boxed_unsync(),
            None => body,
        }
    }
}

/// Waits for room, and reads a little over `most` bytes at the most. The body that comes back has all that
/// `body` had.
pub(crate) async fn buffer_request(
    room: &Room,
    headers: &HeaderMap,
    body: AnyBody,
    (most, wait_for): (usize, Wait),
) -> (Buffered, AnyBody) {
    let is_packed = headers.contains_key(CONTENT_ENCODING);
    let stated = body.size_hint().exact().unwrap_or(u64::MAX).min(most as u64) as usize;
    let mut share = room.wait_for(if is_packed { MAX_BODY } else { stated }).await;
    let (buffered, rest) = read(body, most, wait_for).await;
    if !is_packed {
        share.shrink_to(buffered.bytes.len());
    }
    resume(buffered, rest, share)
}

/// The same for a reply, which waits for no room: with none, nothing of it is read.
pub(crate) async fn buffer_reply(room: &Room, body: AnyBody, most: usize) -> (Buffered, AnyBody) {
    buffer_reply_for(room, body, most, Duration::MAX).await
}

/// As much of a reply as comes soon.
pub(crate) async fn buffer_start_of_reply(room: &Room, body: AnyBody) -> (Buffered, AnyBody) {
    buffer_reply_for(room, body, evidence::BODY_CAP, REPLY_START_TIMEOUT).await
}

async fn buffer_reply_for(room: &Room, body: AnyBody, most: usize, span: Duration) -> (Buffered, AnyBody) {
    let mut share = room.empty_share();
    if share.resize(most).is_err() {
        return (Buffered { has_more: true, ..Buffered::default() }, body);
    }
    let (buffered, rest) = read(body, most, Wait::Only(span)).await;
    share.shrink_to(buffered.bytes.len());
    let (buffered, body) = resume(buffered, rest, share);
    if !buffered.is_cut_short {
        return (buffered, body);
    }
    // The client must not take the part that came for all of it.
    let failure = std::future::ready(Some(Err(std::io::Error::other("the server broke off its response"))));
    (buffered, Resumed(None, body.with_trailers(failure).boxed_unsync()).boxed_unsync())
}

pub(crate) async fn read(mut body: AnyBody, most: usize, wait_for: Wait) -> (Buffered, AnyBody) {
    let (mut buffered, mut bytes, start) = (Buffered::default(), BytesMut::new(), Instant::now());
    while bytes.len() <= most && buffered.trailers.is_none() {
        let wait = match wait_for {
            Wait::ForAll => LONGEST_PAUSE,
            Wait::Only(span) => span.saturating_sub(start.elapsed()),
        };
        match (tokio::time::timeout(wait, body.frame()).await, wait_for) {
            (Ok(Some(Ok(frame))), _) => match frame.into_data() {
                Ok(data) => bytes.extend_from_slice(&data),
                Err(frame) => buffered.trailers = frame.into_trailers().ok(),
            },
            (Ok(None), _) => break,
            (Err(_), Wait::Only(_)) => {
                buffered.has_more = true;
                break;
            }
            (Ok(Some(Err(_))) | Err(_), _) => {
                buffered.is_cut_short = true;
                break;
            }
        }
    }
    buffered.has_more |= bytes.len() > most;
    (Buffered { bytes: bytes.freeze(), ..buffered }, body)
}

fn resume(buffered: Buffered, rest: AnyBody, share: Share) -> (Buffered, AnyBody) {
    let buffered = Buffered { bytes: keeping(buffered.bytes, share), ..buffered };
    let start = Some(buffered.bytes.clone()).filter(|start| !start.is_empty());
    let again = if buffered.has_more { Resumed(start, rest).boxed_unsync() } else { buffered.body() };
    (buffered, again)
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

    fn is_end_stream(&self) -> bool {
        self.0.is_none() && self.1.is_end_stream()
    }
}
