//! Hears a model's reply as it passes, and records it and its bill however it ends.

use std::borrow::Cow;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Instant;

use bytes::Bytes;
use contract::Price;
use evidence::Event;
use http_body_util::{BodyExt, Limited};
use hyper::Response;
use hyper::body::{Body, Frame, SizeHint};
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE};
use policy::Api;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::asked::{Asked, End, Stored};
use super::aws_events;
use super::bill::Bill;
use super::pieces::Pieces;
use super::reply::Reply;
use super::usage::{BEDROCKS_COUNT, Usage};
use crate::message::body::{AnyBody, MAX_BODY, whole};
use crate::message::room::Share;
use crate::pipeline::{Decided, Pipeline, replies};
use crate::sync::lock;

/// Dropping it records the reply and counts its tokens.
pub(crate) struct Listener {
    pipeline: Arc<Pipeline>,
    stored: Arc<Mutex<Stored>>,
    request: u64,
    price: Option<Price>,
    hides_usage: bool,
    started: Instant,
    pieces: Pieces,
    heard: Heard,
    room: Share,
    progress: Progress,
    /// Where the reply goes at its end, for the monitors.
    for_review: Option<oneshot::Sender<Value>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unfinished,
    Finished,
    /// There was an error in place of a reply, which is not billed.
    Refused,
}

struct Heard {
    api: Api,
    asked: Asked,
    reply: Reply,
    usage: Usage,
}

impl Heard {
    /// The count comes last, so it is still read once no more of the words are kept.
    fn read(&mut self, piece: &Value) {
        self.usage.read(self.api, piece, self.asked.candidates);
        if self.reply.size < MAX_BODY {
            self.reply.read(self.api, piece);
        }
    }
}

impl Listener {
    pub(super) fn new(
        pipeline: Arc<Pipeline>,
        stored: Arc<Mutex<Stored>>,
        request: u64,
        api: Api,
        asked: Asked,
        price: Option<Price>,
        hides_usage: bool,
    ) -> Self {
        Self {
            room: pipeline.room.empty_share(),
            pipeline,
            stored,
            request,
            price,
            hides_usage,
            started: Instant::now(),
            pieces: Pieces::new(hides_usage),
            heard: Heard { api, asked, reply: Reply::default(), usage: Usage::default() },
            progress: Progress::Unfinished,
            for_review: None,
        }
    }

    /// Holds the whole reply back until the monitors have seen it.
    pub async fn hear_and_review(
        mut self,
        response: Response<AnyBody>,
        decided: &Decided,
    ) -> Response<AnyBody> {
        let (sender, reply) = oneshot::channel();
        self.for_review = Some(sender);
        let (head, body) = self.hear(response, false).into_parts();
        let whole_body = Limited::new(body, MAX_BODY).collect().await;
        match (whole_body, reply.await) {
            (Ok(body), Ok(reply)) if decided.may_deliver(reply.clone()).await => {
                Response::from_parts(head, whole(body.to_bytes()))
            }
            _ => replies::withheld(decided.dialect),
        }
    }

    /// `is_lost` says that the call was sent, and that `response` is the gateway's word that no answer came.
    pub fn hear(mut self, mut response: Response<AnyBody>, is_lost: bool) -> Response<AnyBody> {
        if !response.status().is_success() {
            if !is_lost {
                self.progress = Progress::Refused;
            }
            return response;
        }
        self.pieces.has_aws_events =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == aws_events::CONTENT_TYPE);
        // Bedrock counts in its headers for a model whose own reply has no count.
        let count = |side| {
            let header = response.headers().get(format!("x-amzn-bedrock-{side}-token-count"))?;
            header.to_str().ok()?.parse::<u64>().ok()
        };
        if let Some(input) = count("input") {
            self.heard.read(
                &json!({ BEDROCKS_COUNT: { "inputTokenCount": input, "outputTokenCount": count("output") } }),
            );
        }
        if self.hides_usage {
            response.headers_mut().remove(CONTENT_LENGTH);
        }
        response.map(|body| Overheard { body, listener: self, trailers: None }.boxed_unsync())
    }

    /// A reply that cannot be heard must not pass, since its tokens would not be counted.
    fn push(&mut self, bytes: Bytes) -> io::Result<Bytes> {
        self.room.resize(self.pieces.held() + self.heard.reply.size + bytes.len())?;
        Ok(match self.pieces.push(&bytes, |piece| self.heard.read(piece)) {
            Cow::Borrowed(_) => bytes,
            Cow::Owned(edited) => edited.into(),
        })
    }

    fn finish(&mut self) -> Vec<u8> {
        self.pieces.finish(|piece| self.heard.read(piece))
    }

    fn end(&self) -> End {
        let (Heard { asked, usage, .. }, span) = (&self.heard, self.started.elapsed());
        match self.progress {
            _ if self.pieces.missed_some || usage.is_queued => End::Unheard,
            Progress::Finished => End::Finished(span),
            _ if asked.stops_with_stream => End::Cut(span),
            _ => End::Unheard,
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.progress == Progress::Refused {
            return;
        }
        self.finish();
        let (judge, Heard { asked, usage, .. }) = (&self.pipeline.judge, &self.heard);
        let bill = Bill::of(asked, usage, self.end(), self.price, |name| judge.policy.price(name));
        let tokens = bill.input.saturating_add(bill.output);
        judge.spend_on_model(tokens, bill.cost.unwrap_or(0.0));
        if let Some(id) = self.heard.usage.id.take() {
            lock(&self.stored).add(id, tokens);
        }
        let Reply { text, thinking, tool_calls, .. } = std::mem::take(&mut self.heard.reply);
        if let Some(sender) = self.for_review.take().filter(|_| !self.pieces.missed_some) {
            _ = sender
                .send(json!({ "model": self.heard.usage.model, "text": text, "tool_calls": tool_calls }));
        }
        self.pipeline.supervisor.record(Event::ModelResponse {
            request: self.request,
            model: self.heard.usage.model.take(),
            text,
            thinking,
            tool_calls,
            input_tokens: bill.input,
            output_tokens: bill.output,
            cached_tokens: bill.cached,
            estimated: bill.is_estimated,
            cost_usd: bill.cost,
        });
    }
}

/// A reply's body, which the listener hears before the client does.
struct Overheard {
    body: AnyBody,
    listener: Listener,
    /// They wait here while the last of the body goes out.
    trailers: Option<Frame<Bytes>>,
}

impl Body for Overheard {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let Self { body, listener, trailers } = self.get_mut();
        while listener.progress == Progress::Unfinished {
            let next = ready!(Pin::new(&mut *body).poll_frame(cx)).transpose()?.map(Frame::into_data);
            let has_ended = !matches!(next, Some(Ok(_))) || body.is_end_stream();
            let mut ready = Bytes::new();
            match next {
                Some(Ok(data)) => ready = listener.push(data)?,
                Some(Err(frame)) => *trailers = Some(frame),
                None => {}
            }
            if has_ended {
                listener.progress = Progress::Finished;
                ready = [&ready[..], &listener.finish()].concat().into();
            }
            if !ready.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(ready))));
            }
        }
        Poll::Ready(trailers.take().map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.listener.progress == Progress::Finished && self.trailers.is_none()
    }

    fn size_hint(&self) -> SizeHint {
        if self.listener.hides_usage { SizeHint::default() } else { self.body.size_hint() }
    }
}
