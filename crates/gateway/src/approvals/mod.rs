//! The requests that wait for a person. An approval is for one use of exactly those bytes.

mod packet;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use contract::Approvals;
use evidence::{Answer as Outcome, Event, Intent, Log, Packet};
use hyper::HeaderMap;
use jiff::Timestamp;
pub(crate) use packet::parameters;
use policy::{Answer, Decision, Request};

use crate::lock;

const MAX_OPEN: usize = 100;
/// Each client that waits has its body in memory.
const MAX_HELD: usize = 256 << 20;
const TRACE: usize = 5;

pub(crate) struct Desk {
    settings: Approvals,
    log: Log,
    trace: Arc<Mutex<VecDeque<String>>>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Vec<Open>,
    /// How each packet ended, by its id.
    closed: HashMap<String, Answer>,
    /// The latest packet that was rejected or used, and when, by its digest.
    past: HashMap<String, (String, Answer, Instant)>,
    held: usize,
}

struct Open {
    packet: Packet,
    /// Its host, method and path.
    place: String,
    /// What is sent, whichever retry is there for the answer.
    headers: HeaderMap,
    is_outside_write: bool,
    asked: Instant,
    /// For an answer, and once it is approved, for its use.
    deadline: Instant,
    is_approved: bool,
    clients: usize,
}

/// A request that is to wait.
pub(crate) struct Asking<'a> {
    pub host: &'a str,
    pub seq: u64,
    pub request: &'a Request,
    pub decision: &'a Decision,
    pub intent: Intent,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub trailers: Option<&'a HeaderMap>,
}

/// One client's place at the desk.
pub(crate) struct Ticket<'a> {
    desk: &'a Desk,
    pub id: String,
    /// If this client opened the packet.
    pub opened: Option<Packet>,
    size: usize,
}

fn after(span: Duration) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + span.as_secs() as i64).unwrap_or(Timestamp::MAX)
}

impl Desk {
    pub fn new(settings: Approvals, log: Log, may_ask: bool) -> Self {
        let trace = Arc::<Mutex<VecDeque<String>>>::default();
        let own = trace.clone();
        if may_ask {
            log.watch(move |_, event| {
                let mut trace = lock(&own);
                trace.extend(packet::step(event));
                if trace.len() > TRACE {
                    trace.pop_front();
                }
            });
        }
        Self { settings, log, trace, state: Mutex::default() }
    }

    /// With what has run out of time closed.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        let now = Instant::now();
        self.close(&mut state, |open| match open.is_approved {
            _ if now < open.deadline => None,
            true => Some((Outcome::Expired, Answer::Silence)),
            false => Some((Outcome::Unanswered, Answer::Silence)),
        });
        state
    }

    fn close(&self, state: &mut State, end_of: impl Fn(&Open) -> Option<(Outcome, Answer)>) {
        state.open.retain(|open| {
            let Some((outcome, answer)) = end_of(open) else { return true };
            self.record(open, outcome, None, None);
            state.closed.insert(open.packet.id.clone(), answer);
            false
        });
    }

    fn record(&self, open: &Open, answer: Outcome, by: Option<String>, note: Option<String>) -> Option<u64> {
        let (id, waited_ms) = (open.packet.id.clone(), open.asked.elapsed().as_millis() as u64);
        let expires = (answer == Outcome::Approved).then(|| after(self.settings.expires));
        self.log.append(Event::ApprovalAnswer { id, answer, by, note, waited_ms, expires })
    }

    /// Joins the packet for these bytes, or opens one. An error is the answer, and the packet that gives it.
    pub fn join(&self, asking: Asking<'_>) -> Result<Ticket<'_>, (Option<String>, Answer)> {
        let Asking { host, request, headers, body, trailers, .. } = asking;
        let digest = packet::digest(host, request, headers, body, trailers);
        let place = format!("{host} {} {} {}", request.method, request.url.authority(), request.url.path());
        let mut state = self.state();
        let past = state.past.get(&digest).cloned();
        if let Some((id, Answer::Rejected, _)) =
            past.clone().filter(|(.., when)| when.elapsed() < self.settings.expires)
        {
            return Err((Some(id), Answer::Rejected));
        }
        let known = state.open.iter().position(|open| open.packet.digest == digest);
        let is_stranded = |open: &Open| open.is_approved && open.clients == 0 && open.place == place;
        if let Some(id) = state
            .open
            .iter()
            .find(|open| known.is_none() && is_stranded(open))
            .map(|open| open.packet.id.clone())
        {
            self.close(&mut state, |open| {
                (open.packet.id == id).then_some((Outcome::Voided, Answer::Mismatch))
            });
            return Err((Some(id), Answer::Mismatch));
        }
        if state.held + body.len() > MAX_HELD || (known.is_none() && state.open.len() >= MAX_OPEN) {
            return Err((None, Answer::QueueFull));
        }
        state.held += body.len();
        if let Some(open) = known.and_then(|at| state.open.get_mut(at)) {
            open.clients += 1;
            return Ok(Ticket { desk: self, id: open.packet.id.clone(), opened: None, size: body.len() });
        }
        let mut packet = packet::draft(host, request, asking.decision, asking.intent);
        packet.id =
            evidence::digest(format!("{digest} {}", Timestamp::now()).as_bytes()).chars().take(10).collect();
        packet.risk.extend(past.map(|(id, answer, _)| match answer {
            Answer::Used => format!("the same request was already sent, as {id}"),
            _ => format!("the same request was rejected, as {id}"),
        }));
        (packet.digest, packet.headers) = (digest, crate::http::recorded(headers));
        (packet.trace, packet.expires) =
            (lock(&self.trace).iter().cloned().collect(), after(self.settings.wait));
        self.log.append(Event::ApprovalRequest { request: asking.seq, packet: packet.clone().into() });
        state.open.push(Open {
            packet: packet.clone(),
            place,
            headers: headers.clone(),
            is_outside_write: asking.decision.about().is_outside_write,
            asked: Instant::now(),
            deadline: Instant::now() + self.settings.wait,
            is_approved: false,
            clients: 1,
        });
        Ok(Ticket { desk: self, id: packet.id.clone(), opened: Some(packet), size: body.len() })
    }

    /// The packets that have no answer yet, oldest first, each with whether a client still waits.
    pub fn pending(&self) -> Vec<(Packet, bool)> {
        let state = self.state();
        state
            .open
            .iter()
            .filter(|open| !open.is_approved)
            .map(|open| (open.packet.clone(), open.clients > 0))
            .collect()
    }

    /// Gives whether a client still waits. `None` if no such packet is pending.
    pub fn answer(&self, id: &str, approves: bool, by: String, note: Option<String>) -> Option<bool> {
        let state = &mut *self.state();
        let at = state.open.iter().position(|open| open.packet.id == id && !open.is_approved)?;
        let open = state.open.get_mut(at)?;
        self.record(open, if approves { Outcome::Approved } else { Outcome::Rejected }, Some(by), note)?;
        let is_awaited = open.clients > 0;
        (open.is_approved, open.deadline) = (approves, Instant::now() + self.settings.expires);
        if !approves {
            state.settle(at, Answer::Rejected);
        }
        Some(is_awaited)
    }

    /// Closes every packet, or only those for a write that leaves the range.
    pub fn withdraw(&self, all: bool) {
        let end = (Outcome::Withdrawn, Answer::Withdrawn);
        self.close(&mut self.state(), |open| (all || open.is_outside_write).then_some(end));
    }
}

impl State {
    fn settle(&mut self, at: usize, answer: Answer) -> Open {
        let open = self.open.remove(at);
        self.closed.insert(open.packet.id.clone(), answer);
        self.past.insert(open.packet.digest.clone(), (open.packet.id.clone(), answer, Instant::now()));
        open
    }
}

impl Ticket<'_> {
    /// The answer, once there is one. An approval is used up by this, and comes with the headers to send.
    pub fn claim(&self) -> Option<(Answer, Option<HeaderMap>)> {
        let mut state = self.desk.state();
        match state.open.iter().position(|open| open.packet.id == self.id && open.is_approved) {
            Some(at) => Some((Answer::Approved, Some(state.settle(at, Answer::Used).headers))),
            None => state.closed.get(&self.id).map(|answer| (*answer, None)),
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.desk.state);
        state.held -= self.size;
        state.open.iter_mut().filter(|open| open.packet.id == self.id).for_each(|open| open.clients -= 1);
    }
}
