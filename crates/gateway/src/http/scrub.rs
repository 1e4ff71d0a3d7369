//! Keeps real secrets out of a response, before the range or the evidence sees it.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue, TRANSFER_ENCODING};
use hyper::{HeaderMap, Response};

use super::upstream::SendError;
use super::{AnyBody, headers};
use crate::mask::Masker;

/// Compressed input is taken in pieces this small, since each can grow a thousandfold.
const PIECE: usize = 4096;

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
    let codings = headers::tokens(response.headers(), &CONTENT_ENCODING)
        .chain(headers::tokens(response.headers(), &TRANSFER_ENCODING));
    let codings: Vec<String> =
        codings.filter(|coding| !matches!(coding.as_str(), "identity" | "chunked")).collect();
    let decoder = match codings.join(",").as_str() {
        _ if !unpack || response.body().is_end_stream() => None,
        "" => None,
        "gzip" | "x-gzip" => Some(Decoder::Gzip(MultiGzDecoder::new(Vec::new()))),
        "deflate" => Some(Decoder::Zlib(ZlibDecoder::new(Vec::new()))),
        _ => return Err(SendError::Unreadable),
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

enum Decoder {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
}

impl Decoder {
    fn decode(&mut self, piece: &[u8]) -> io::Result<Vec<u8>> {
        Ok(std::mem::take(match self {
            Self::Gzip(decoder) => {
                decoder.write_all(piece).and_then(|()| decoder.flush()).map(|()| decoder.get_mut())?
            }
            Self::Zlib(decoder) => {
                decoder.write_all(piece).and_then(|()| decoder.flush()).map(|()| decoder.get_mut())?
            }
        }))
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
