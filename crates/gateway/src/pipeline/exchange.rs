//! The record of one request's result, which is written however the exchange ends.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::Bytes;
use evidence::reading::{Reading, Says};
use evidence::{Capture, Content, Event, Headers, Keeper};
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Body, Frame, SizeHint};

use super::connection::{Connection, Host};
use super::outcome::{End, OutcomeReader};
use super::overflow::Overflow;
use super::replies;
use super::state::Pipeline;
use crate::dialects::Dialect;
use crate::error::with_causes;
use crate::judge::retries::{Ending, HasLeft};
use crate::message::body::AnyBody;
use crate::message::headers;
use crate::sync::lock;
use crate::upstream::SendError;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Request,
    Response,
}

/// Both bodies hold it. When the last lets go, the `http.response` event is written.
pub(crate) struct Exchange {
    pipeline: Arc<Pipeline>,
    host: Arc<Host>,
    has_left: HasLeft,
    request: u64,
    started: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    status: Option<u16>,
    headers: Headers,
    request: Side,
    response: Side,
    failure: Option<Failure>,
    /// There is one from the moment that the request may have gone on.
    reader: Option<OutcomeReader>,
    carries: Carries,
    /// The response is the gateway's own word that the server gave none.
    is_unanswered: bool,
    reading: Option<Reading>,
    /// Each part of the request's body must be on the disk before it goes on.
    records_parts: bool,
    overflow: Option<Overflow>,
}

enum Failure {
    ClientLeft,
    Other(String),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Carries {
    #[default]
    Request,
    /// Its result says what became of it, and not the response that brings that.
    ToolCall,
    RawStream,
}

#[derive(Default)]
struct Side {
    body: Capture,
    trailers: Headers,
    ended: bool,
}

impl Exchange {
    pub fn new(
        connection: &Arc<Connection>,
        request: u64,
        request_body: Capture,
        response_body: Capture,
    ) -> Arc<Self> {
        let mut state = State::default();
        (state.request.body, state.response.body) = (request_body, response_body);
        let (pipeline, has_left) = (connection.pipeline.clone(), connection.watch_client());
        Arc::new(Self {
            pipeline,
            host: connection.host.clone(),
            has_left,
            request,
            started: Instant::now(),
            state: Mutex::new(state),
        })
    }

    pub fn watch(self: &Arc<Self>, direction: Direction, body: AnyBody) -> AnyBody {
        self.side(direction, |side| side.ended = body.is_end_stream());
        Watched { body, exchange: self.clone(), direction }.boxed_unsync()
    }

    /// The request is about to go on, to its server or to whatever stands in for that.
    pub fn sending(&self, carries: Carries, reader: OutcomeReader) {
        let mut state = lock(&self.state);
        (state.carries, state.reader) = (carries, Some(reader));
    }

    /// Nothing was sent after all.
    pub fn not_sent(&self) {
        let mut state = lock(&self.state);
        (state.reader, state.reading) = (None, None);
        drop(state);
        self.pipeline.retries.end(self.request, Ending::NeverSent);
    }

    pub fn respond(self: &Arc<Self>, response: Response<AnyBody>) -> Response<AnyBody> {
        let (status, headers) = (response.status().as_u16(), headers::recorded(response.headers()));
        let mut state = lock(&self.state);
        if let Some(reader) = &mut state.reader {
            reader.head(status, &headers);
        }
        (state.status, state.headers) = (Some(status), headers);
        if status >= 400 {
            self.settle(&mut state);
        }
        drop(state);
        response.map(|body| self.watch(Direction::Response, body))
    }

    /// Gives the gateway's own reply to a request that was let through, in place of its server's.
    pub fn cut_short(self: &Arc<Self>, own: Response<AnyBody>) -> Response<AnyBody> {
        lock(&self.state).is_unanswered = true;
        self.respond(own)
    }

    /// Reads the answer, once. This comes before the client has all of it, and so before any retry.
    fn settle(&self, state: &mut State) {
        if state.reading.is_none() {
            state.reading = state.read();
        }
        let has_succeeded = state.reading.as_ref().is_some_and(|reading| reading.says == Says::Succeeded);
        match state.carries {
            Carries::ToolCall if has_succeeded => {}
            _ if has_succeeded => self.pipeline.retries.end(self.request, Ending::Succeeded),
            _ => self.pipeline.retries.end(self.request, Ending::Otherwise),
        }
    }

    /// From now on the request's body is recorded as it passes, and not only at its end.
    pub fn record_parts(&self) {
        lock(&self.state).records_parts = true;
    }

    /// The response is kept whole, however long it is, unless it is withheld.
    pub fn keep_all(&self) {
        let mut state = lock(&self.state);
        state.overflow = (state.response.body.room() > 0).then(Overflow::default);
    }

    fn keep_beyond_the_cap(&self, bytes: &[u8]) {
        let mut state = lock(&self.state);
        if let Some(beyond) = bytes.get(state.response.body.room()..).filter(|beyond| !beyond.is_empty()) {
            state.overflow =
                state.overflow.take().and_then(|own| own.push(beyond, &self.pipeline.supervisor));
        }
    }

    /// Takes note of bytes that are about to go on. After an error they must not.
    pub fn saw(&self, direction: Direction, bytes: &[u8]) -> io::Result<()> {
        let state = lock(&self.state);
        let room = if state.records_parts && direction == Direction::Request {
            state.request.body.room()
        } else {
            0
        };
        drop(state);
        if room > 0 && !bytes.is_empty() {
            tokio::task::block_in_place(|| self.record_part(bytes, room))?;
        }
        if direction == Direction::Response {
            self.keep_beyond_the_cap(bytes);
        }
        self.side(direction, |side| side.body.push(bytes));
        if let Some(reader) = lock(&self.state).reader.as_mut().filter(|_| direction == Direction::Response) {
            reader.push(bytes);
        }
        Ok(())
    }

    fn record_part(&self, bytes: &[u8], room: usize) -> io::Result<()> {
        let supervisor = &self.pipeline.supervisor;
        // A mask cannot find what lies partly in one part and partly in the next.
        let content = if supervisor.has_mask() {
            Content::withheld(bytes.len() as u64)
        } else {
            supervisor.keep(bytes, room)
        };
        let runtime = tokio::runtime::Handle::current();
        match supervisor.record(Event::HttpBody { request: self.request, content: content.clone() }) {
            Some(seq) if runtime.block_on(supervisor.make_durable(seq, Some(content))) => Ok(()),
            _ => Err(io::Error::other("a part of the body could not be recorded, so it was not sent")),
        }
    }

    pub fn ended(&self) {
        self.side(Direction::Response, |side| side.ended = true);
    }

    /// The first failure is the cause; the rest follow from it.
    pub fn failed(&self, error: String) {
        lock(&self.state).failure.get_or_insert(Failure::Other(error));
    }

    /// Once the client has gone, the gateway itself may have cut the line, and the server is not to blame.
    fn broke(&self, direction: Direction, error: String) {
        let is_deserted = direction == Direction::Response && (self.has_left)();
        lock(&self.state).failure.get_or_insert(if is_deserted {
            Failure::ClientLeft
        } else {
            Failure::Other(error)
        });
    }

    /// Its protocol has no response of HTTP's kind, and has read the outcome for itself.
    pub fn conclude(&self, status: u16, reading: Reading) {
        let mut state = lock(&self.state);
        (state.status, state.reading) = (Some(status), Some(reading));
        drop(state);
        self.ended();
    }

    /// A fault of the contract's answers in place of the server, which gets nothing.
    pub fn struck(&self) {
        lock(&self.state).reading =
            Some(Reading::new(Says::Refused, "a fault of the contract's answered it"));
        self.pipeline.retries.end(self.request, Ending::NeverSent);
    }

    /// Gives the gateway's own reply to a request that its server did not answer.
    pub fn unanswered(self: &Arc<Self>, error: &SendError, dialect: Dialect) -> Response<AnyBody> {
        match error {
            SendError::Http(_) | SendError::Broken(_) => self.broke(Direction::Response, with_causes(error)),
            _ => self.failed(with_causes(error)),
        }
        if matches!(
            error,
            SendError::Dial(_)
                | SendError::ClientGone
                | SendError::Shadowed
                | SendError::Rewrite(_)
                | SendError::Unsigned(_)
                | SendError::Unsent(_)
        ) {
            self.not_sent();
        }
        self.cut_short(replies::failed(error, dialect))
    }

    fn side(&self, direction: Direction, change: impl FnOnce(&mut Side)) {
        let state = &mut *lock(&self.state);
        change(if direction == Direction::Request { &mut state.request } else { &mut state.response });
        if direction == Direction::Response && state.response.ended {
            self.settle(state);
        }
    }
}

impl State {
    /// `None` if no server has answered.
    fn read(&self) -> Option<Reading> {
        let reader = self.reader.as_ref().filter(|_| !self.is_unanswered)?;
        if self.carries == Carries::RawStream {
            return Some(reader.of_raw_stream());
        }
        let end = match (self.response.ended, &self.failure) {
            (true, _) => End::Whole,
            (false, Some(Failure::Other(_))) => End::BrokenOff,
            (false, _) => End::ClientLeft,
        };
        Some(reader.read(self.status?, &self.headers, &self.response.trailers, end))
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let mut state = std::mem::take(&mut *lock(&self.state));
        self.settle(&mut state);
        // A tool's result would have ended it by now.
        self.pipeline.retries.end(self.request, Ending::Otherwise);
        let (pipeline, request, took) = (self.pipeline.clone(), self.request, self.started.elapsed());
        let ended = Ended { pipeline, request, took, state };
        // The client gets the last of its response first. A task that never runs is dropped, and so records too.
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            self.host.tasks.spawn_on(async move { drop(ended) }, &runtime);
        }
    }
}

/// An exchange that is over. Dropping it writes its event.
struct Ended {
    pipeline: Arc<Pipeline>,
    request: u64,
    took: Duration,
    state: State,
}

impl Drop for Ended {
    fn drop(&mut self) {
        let State { status, headers, request, response, failure, reader, reading, overflow, .. } =
            std::mem::take(&mut self.state);
        let supervisor = &*self.pipeline.supervisor;
        supervisor.record_later(Event::HttpResponse {
            request: self.request,
            status,
            headers,
            error: match failure {
                Some(Failure::Other(error)) => Some(error),
                None if response.ended => None,
                Some(Failure::ClientLeft) | None => Some(evidence::CLIENT_LEFT.to_owned()),
            },
            reading,
            unsent: reader.is_none(),
            trailers: response.trailers,
            request_trailers: request.trailers,
            request_body: request.body.finish(supervisor),
            body: Content {
                rest: overflow.and_then(|own| own.finish(supervisor)).unwrap_or_default(),
                ..response.body.finish(supervisor)
            },
            duration_ms: self.took.as_micros() as f64 / 1000.0,
        });
    }
}

/// A body that passes frame by frame, and is recorded on its way.
struct Watched {
    body: AnyBody,
    exchange: Arc<Exchange>,
    direction: Direction,
}

impl Body for Watched {
    type Data = Bytes;
    type Error = std::io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let next = ready!(Pin::new(&mut self.body).poll_frame(cx)).map(|frame| {
            let frame = frame?;
            self.exchange.saw(self.direction, frame.data_ref().map_or(&[], |data| data)).map(|()| frame)
        });
        match &next {
            Some(Err(error)) => self.exchange.broke(self.direction, with_causes(error)),
            Some(Ok(frame)) => self.exchange.side(self.direction, |side| {
                side.trailers.extend(frame.trailers_ref().into_iter().flat_map(headers::recorded));
                side.ended = frame.is_trailers() || self.body.is_end_stream();
            }),
            None => self.exchange.side(self.direction, |side| side.ended = true),
        }
        Poll::Ready(next)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
