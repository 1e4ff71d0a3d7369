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

use super::{AnyBody, whole};
use crate::inspect::MAX_BODY;
use crate::room::{Room, Share, keeping};

/// A client that pauses for longer in a body that must be read whole has left.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const FOR_A_START: Duration = Duration::from_secs(2);
/// More than this is inspected on a thread that may block.
const QUICK: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Held {
    /// They count against the run's room for as long as any copy of them lives.
    pub bytes: Bytes,
    pub trailers: Option<HeaderMap>,
    /// The body goes on past what was read.
    pub has_more: bool,
    /// Its sender went away.
    pub is_cut_short: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Patience {
    /// To the body's end, unless it pauses for [`LONGEST_PAUSE`].
    ForAll,
    /// For what comes in this time, since the rest may wait for an answer.
    Only(Duration),
}

impl Held {
    pub fn of(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), ..Self::default() }
    }

    pub(super) fn inspect<T>(&self, headers: &HeaderMap, look: impl FnOnce() -> T) -> T {
        let may_be_slow = self.bytes.len() > QUICK || headers.contains_key(CONTENT_ENCODING);
        if may_be_slow { tokio::task::block_in_place(look) } else { look() }
    }

    /// A body of other bytes, which take over these ones' room.
    pub(super) fn rewritten(&self, bytes: Bytes) -> AnyBody {
        whole(keeping(bytes, self.bytes.clone()))
    }

    /// The body again, if it was read to its end.
    pub(super) fn body(&self) -> AnyBody {
        let body = whole(self.bytes.clone());
        match self.trailers.clone() {
            Some(trailers) => body.with_trailers(std::future::ready(Some(Ok(trailers)))).boxed_unsync(),
            None => body,
        }
    }
}

/// Waits for room, and reads a little over `most` bytes at the most. The body that comes back has all that
/// `body` had.
pub(super) async fn hold_request(
    room: &Room,
    headers: &HeaderMap,
    body: AnyBody,
    (most, patience): (usize, Patience),
) -> (Held, AnyBody) {
    let is_packed = headers.contains_key(CONTENT_ENCODING);
    let stated = body.size_hint().exact().unwrap_or(u64::MAX).min(most as u64) as usize;
    let mut share = room.wait_for(if is_packed { MAX_BODY } else { stated }).await;
    let (held, rest) = read(body, most, patience).await;
    if !is_packed {
        share.shrink_to(held.bytes.len());
    }
    resume(held, rest, share)
}

/// The same for a reply, which waits for no room: with none, nothing of it is held.
pub(super) async fn hold_reply(room: &Room, body: AnyBody, most: usize) -> (Held, AnyBody) {
    hold_reply_for(room, body, most, Duration::MAX).await
}

/// As much of a reply as comes soon.
pub(super) async fn hold_start_of_reply(room: &Room, body: AnyBody) -> (Held, AnyBody) {
    hold_reply_for(room, body, evidence::BODY_CAP, FOR_A_START).await
}

async fn hold_reply_for(room: &Room, body: AnyBody, most: usize, span: Duration) -> (Held, AnyBody) {
    let mut share = room.empty_share();
    if share.resize(most).is_err() {
        return (Held { has_more: true, ..Held::default() }, body);
    }
    let (held, rest) = read(body, most, Patience::Only(span)).await;
    share.shrink_to(held.bytes.len());
    let (held, body) = resume(held, rest, share);
    if !held.is_cut_short {
        return (held, body);
    }
    // The client must not take the part that came for all of it.
    let failure = std::future::ready(Some(Err(std::io::Error::other("the server broke off its response"))));
    (held, Resumed(None, body.with_trailers(failure).boxed_unsync()).boxed_unsync())
}

pub(super) async fn read(mut body: AnyBody, most: usize, patience: Patience) -> (Held, AnyBody) {
    let (mut held, mut bytes, start) = (Held::default(), BytesMut::new(), Instant::now());
    while bytes.len() <= most && held.trailers.is_none() {
        let wait = match patience {
            Patience::ForAll => LONGEST_PAUSE,
            Patience::Only(span) => span.saturating_sub(start.elapsed()),
        };
        match (tokio::time::timeout(wait, body.frame()).await, patience) {
            (Ok(Some(Ok(frame))), _) => match frame.into_data() {
                Ok(data) => bytes.extend_from_slice(&data),
                Err(frame) => held.trailers = frame.into_trailers().ok(),
            },
            (Ok(None), _) => break,
            (Err(_), Patience::Only(_)) => {
                held.has_more = true;
                break;
            }
            (Ok(Some(Err(_))) | Err(_), _) => {
                held.is_cut_short = true;
                break;
            }
        }
    }
    held.has_more |= bytes.len() > most;
    (Held { bytes: bytes.freeze(), ..held }, body)
}

fn resume(held: Held, rest: AnyBody, share: Share) -> (Held, AnyBody) {
    let held = Held { bytes: keeping(held.bytes, share), ..held };
    let start = Some(held.bytes.clone()).filter(|start| !start.is_empty());
    let again = if held.has_more { Resumed(start, rest).boxed_unsync() } else { held.body() };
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

    fn is_end_stream(&self) -> bool {
        self.0.is_none() && self.1.is_end_stream()
    }
}
