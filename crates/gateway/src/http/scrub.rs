//! Keeps real secrets out of a response, before the range or the evidence sees it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use hyper::{HeaderMap, Response};

use super::AnyBody;
use super::upstream::SendError;
use crate::coding::{Coding, Decoder, PIECE};
use crate::mask::Masker;

/// With `unpack`, a compressed body is passed on decompressed, and one that cannot be is refused.
pub(super) fn scrub(
    mut response: Response<Incoming>,
    masker: Option<Masker>,
    unpack: bool,
) -> Result<Response<AnyBody>, SendError> {
    let Some(masker) = masker else {
        return Ok(response.map(|body| body.map_err(io::Error::other).boxed_unsync()));
    };
    response.extensions_mut().remove::<hyper::ext::ReasonPhrase>();
    mask_headers(&masker, response.headers_mut());
    let decoder = match Coding::of(response.headers()) {
        _ if !unpack || response.body().is_end_stream() => None,
        coding => {
            let coding = coding.map_err(|_| SendError::Unreadable)?;
            coding.map(Coding::decoder).transpose().map_err(|_| SendError::Unreadable)?
        }
    };
    if decoder.is_some() {
        response.headers_mut().remove(CONTENT_ENCODING);
        response.headers_mut().remove(CONTENT_LENGTH);
    }
    Ok(response.map(|body| {
        Scrubbed { ended: body.is_end_stream(), body, masker, decoder, waiting: Bytes::new(), trailers: None }
            .boxed_unsync()
    }))
}

fn mask_headers(masker: &Masker, headers: &mut HeaderMap) {
    for value in headers.values_mut() {
        let mut bytes = value.as_bytes().to_vec();
        if masker.mask(&mut bytes) {
            *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static("*"));
        }
    }
}

struct Scrubbed {
    body: Incoming,
    masker: Masker,
    decoder: Option<Decoder>,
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
                match ready!(Pin::new(&mut this.body).poll_frame(cx))
                    .transpose()
                    .map_err(io::Error::other)?
                    .map(Frame::into_data)
                {
                    Some(Ok(data)) => this.waiting = data,
                    Some(Err(frame)) => (this.ended, this.trailers) = (true, frame.into_trailers().ok()),
                    None => this.ended = true,
                }
            }
            let mut ready = match &mut this.decoder {
                Some(decoder) => {
                    this.masker.push(&decoder.decode(&this.waiting.split_to(this.waiting.len().min(PIECE)))?)
                }
                None => this.masker.push(&std::mem::take(&mut this.waiting)),
            };
            this.ended |= this.waiting.is_empty() && this.body.is_end_stream();
            if this.ended {
                ready.extend(this.masker.finish());
            }
            if !ready.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(ready.into()))));
            }
        }
        this.trailers.iter_mut().for_each(|trailers| mask_headers(&this.masker, trailers));
        Poll::Ready(this.trailers.take().map(|trailers| Ok(Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.ended && self.trailers.is_none()
    }
}
