//! Keeps real secrets out of a response, before the range or the evidence sees it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use hyper::{HeaderMap, Response, StatusCode};

use super::mask::Masker;
use super::packed::{Stop, Watch};
use crate::message::body::AnyBody;
use crate::message::buffer::buffer_start_of_reply;
use crate::message::coding::{Decoder, PIECE, coding_of};
use crate::message::headers::is_an_event_stream;
use crate::message::room::Room;

/// What becomes of a compressed body. One that should be searched, and cannot be, is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfPacked {
    PassUnread,
    /// It is unpacked only if a secret must be masked in it.
    Search,
    /// The gateway itself reads it.
    Unpack,
}

/// The response is compressed in a way that cannot be searched for secrets.
pub(crate) struct Unsearchable;

/// Masks every secret in the response. With no `masker`, there is none to look for.
pub(crate) async fn scrub(
    response: Response<Incoming>,
    masker: Option<Masker>,
    if_packed: IfPacked,
    room: &Room,
) -> Result<Response<AnyBody>, Unsearchable> {
    let (mut head, body) = response.into_parts();
    let mut body = body.map_err(io::Error::other).boxed_unsync();
    let Some(masker) = masker else { return Ok(Response::from_parts(head, body)) };
    head.extensions.remove::<hyper::ext::ReasonPhrase>();
    mask_headers(&masker, &mut head.headers);
    let coding = match coding_of(&head.headers) {
        _ if if_packed == IfPacked::PassUnread || body.is_end_stream() => None,
        coding => coding.map_err(|_| Unsearchable)?,
    };
    let mut passage = Passage::Plain;
    if let Some(coding) = coding {
        let is_a_range = head.status == StatusCode::PARTIAL_CONTENT;
        let watch = || Watch::new(coding, masker.clone(), is_a_range).map_err(|_| Unsearchable);
        let mut unpacks = !is_a_range && (if_packed == IfPacked::Unpack || is_an_event_stream(&head.headers));
        if !unpacks {
            let (start, mut trial);
            ((start, body), trial) = (buffer_start_of_reply(room, body).await, watch()?);
            match start.inspect(&head.headers, || trial.push(&start.bytes)) {
                Ok(_) => {}
                Err(Stop::Secret) if !is_a_range => unpacks = true,
                Err(_) => return Err(Unsearchable),
            }
        }
        passage = if unpacks {
            head.headers.remove(CONTENT_ENCODING);
            head.headers.remove(CONTENT_LENGTH);
            Passage::Unpacked(Decoder::new(coding).map_err(|_| Unsearchable)?)
        } else {
            Passage::Packed(watch()?)
        };
    }
    let (ended, waiting) = (body.is_end_stream(), Bytes::new());
    Ok(Response::from_parts(
        head,
        Scrubbed { ended, body, masker, passage, waiting, trailers: None }.boxed_unsync(),
    ))
}

fn mask_headers(masker: &Masker, headers: &mut HeaderMap) {
    for value in headers.values_mut() {
        let mut bytes = value.as_bytes().to_vec();
        if masker.mask(&mut bytes) {
            *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static("*"));
        }
    }
}

enum Passage {
    Plain,
    Unpacked(Decoder),
    Packed(Watch),
}

struct Scrubbed {
    body: AnyBody,
    masker: Masker,
    passage: Passage,
    waiting: Bytes,
    trailers: Option<HeaderMap>,
    ended: bool,
}

impl Body for Scrubbed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let this = &mut *self;
        while !this.ended {
            if this.waiting.is_empty() {
                match ready!(Pin::new(&mut this.body).poll_frame(cx)).transpose()?.map(Frame::into_data) {
                    Some(Ok(data)) => this.waiting = data,
                    Some(Err(frame)) => (this.ended, this.trailers) = (true, frame.into_trailers().ok()),
                    None => this.ended = true,
                }
            }
            let most = if matches!(this.passage, Passage::Unpacked(_)) { PIECE } else { usize::MAX };
            let piece = this.waiting.split_to(this.waiting.len().min(most));
            let mut ready = match &mut this.passage {
                Passage::Plain => this.masker.push(&piece),
                Passage::Unpacked(decoder) => this.masker.push(&decoder.decode(&piece)?),
                Passage::Packed(watch) => this.masker.push(&watch.push(&piece).map_err(io::Error::other)?),
            };
            this.ended |= this.waiting.is_empty() && this.body.is_end_stream();
            if this.ended {
                if let Passage::Packed(watch) = &mut this.passage {
                    ready.extend(this.masker.push(&watch.finish()));
                }
                ready.extend(this.masker.finish());
            }
            if !ready.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(ready.into()))));
            }
        }
        if let Some(trailers) = &mut this.trailers {
            mask_headers(&this.masker, trailers);
        }
        Poll::Ready(this.trailers.take().map(|trailers| Ok(Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.ended && self.trailers.is_none()
    }
}
