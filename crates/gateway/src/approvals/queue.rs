//! Holds each approval request from the moment that it opens until its answer has been used.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use contract::Approvals;
use evidence::{
    Answer, Answered, ApprovalOutcome, ApprovalRequest, Client, ClientTimeout, Content, Event, Intent,
    Outgoing, Renewed,
};
use hyper::HeaderMap;
use hyper::header::{HeaderValue, USER_AGENT};
use jiff::Timestamp;
use policy::{ApprovalAnswer, Decision, Request};

use super::{client_timeout, draft, outgoing};
use crate::judge::retries::HasLeft;
use crate::judge::sameness;
use crate::link::Supervisor;
use crate::message::headers::recorded;
use crate::sync::lock;

const MAX_OPEN: usize = 100;
/// Each client that waits has its body in memory.
const MAX_HELD: usize = 256 << 20;

pub(crate) struct Queue {
    settings: Approvals,
    supervisor: Arc<Supervisor>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Vec<Open>,
    /// How each approval request ended, by its id.
    closed: HashMap<String, ApprovalAnswer>,
    /// The latest approval request that was rejected or used, and when, by its digest.
    past: HashMap<String, (String, ApprovalAnswer, Instant)>,
    held: usize,
    /// After how long each program last left a request that had no answer.
    left_after: HashMap<String, Duration>,
}

struct Open {
    approval: ApprovalRequest,
    /// Its host, method and path.
    place: String,
    first: First,
    /// The digest of the first request's body, with what a retry renews in it.
    first_body: String,
    /// The idempotency keys of the first request, and of the latest.
    keys: [Vec<HeaderValue>; 2],
    is_outside_write: bool,
    asked: Instant,
    /// For an answer, and once it is approved, for its use.
    deadline: Instant,
    is_approved: bool,
    /// Those that hold a ticket, by the `seq` of their requests.
    clients: HashMap<u64, HasLeft>,
    /// The latest client, and when it came.
    client: (Client, Instant),
    run_ends: Option<Instant>,
}

/// The client's request that opened an approval request. It is what is shown and sent, whichever retry is
/// there for the answer.
#[derive(Clone)]
pub(crate) struct First {
    pub headers: HeaderMap,
    /// It is read from the bundle, so that an approval request whose client has left takes no memory.
    pub body: Content,
    trailers: HeaderMap,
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
    /// The body, without what a retry renews in it.
    pub bound: &'a [u8],
    pub trailers: Option<&'a HeaderMap>,
    pub run_left: Option<Duration>,
    pub has_left: HasLeft,
}

/// One client's place at the queue.
pub(crate) struct Ticket<'a> {
    queue: &'a Queue,
    pub id: String,
    /// If this client opened the approval request.
    pub opened: Option<(ApprovalRequest, Client)>,
    seq: u64,
    size: usize,
    /// Its host and its `User-Agent`.
    program: String,
    came: Instant,
}

impl Asking<'_> {
    /// Under the usual name, and under the one that its rule gives.
    fn keys(&self) -> Vec<HeaderValue> {
        let names = ["idempotency-key"].into_iter().chain(self.decision.about().idempotency.as_deref());
        names.flat_map(|name| self.headers.get_all(name)).cloned().collect()
    }
}

fn after(span: Duration) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + span.as_secs() as i64).unwrap_or(Timestamp::MAX)
}

impl Queue {
    pub fn new(settings: Approvals, supervisor: Arc<Supervisor>) -> Self {
        Self { settings, supervisor, state: Mutex::default() }
    }

    /// Locks the state, and closes what has run out of time.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        let now = Instant::now();
        self.close(&mut state, |open| match open.is_approved {
            _ if now < open.deadline => None,
            true => Some((ApprovalOutcome::Expired, ApprovalAnswer::Silence)),
            false => Some((ApprovalOutcome::Unanswered, ApprovalAnswer::Silence)),
        });
        state
    }

    fn close(&self, state: &mut State, end_of: impl Fn(&Open) -> Option<(ApprovalOutcome, ApprovalAnswer)>) {
        state.open.retain(|open| {
            let Some((outcome, answer)) = end_of(open) else { return true };
            self.record(open, outcome, None);
            state.closed.insert(open.approval.id.clone(), answer);
            false
        });
    }

    fn record(&self, open: &Open, answer: ApprovalOutcome, given: Option<Answer>) -> Option<u64> {
        let (id, waited_ms) = (open.approval.id.clone(), open.asked.elapsed().as_millis() as u64);
        let expires = (answer == ApprovalOutcome::Approved).then(|| after(self.settings.expires));
        let (by, signed_in, note) =
            given.map(|given| (Some(given.by), given.signed_in, given.note)).unwrap_or_default();
        let signed_in = signed_in.map(|person| person.as_far_as(&self.settings.by));
        self.supervisor.record(Event::ApprovalAnswer { id, answer, by, signed_in, note, waited_ms, expires })
    }

    /// Joins the approval request for these bytes, or opens one. An error is an answer that stands already,
    /// with the id of the approval request that got it.
    pub fn join(&self, asking: Asking<'_>) -> Result<Ticket<'_>, (Option<String>, ApprovalAnswer)> {
        let Asking { host, seq, request, headers, body, trailers, .. } = asking;
        let digest = sameness::digest(host, request, headers, asking.bound, trailers);
        let place = format!("{host} {} {} {}", request.method, request.url.authority(), request.url.path());
        let (keys, own_body) = (asking.keys(), evidence::digest(body));
        let mut state = self.state();
        let past = state.past.get(&digest).cloned();
        let is_alike = |open: &Open| open.approval.digest == digest;
        let with_its_key = state.open.iter().position(|open| is_alike(open) && open.keys.contains(&keys));
        if let Some((id, ApprovalAnswer::Rejected, _)) =
            past.clone().filter(|(.., when)| with_its_key.is_none() && when.elapsed() < self.settings.expires)
        {
            return Err((Some(id), ApprovalAnswer::Rejected));
        }
        // Some clients make a new key for each retry, but none tries again while it still waits.
        let known =
            with_its_key.or_else(|| state.open.iter().position(|open| is_alike(open) && open.is_deserted()));
        let is_stranded = |open: &Open| open.is_approved && open.clients.is_empty() && open.place == place;
        if let Some(id) = state
            .open
            .iter()
            .find(|open| known.is_none() && is_stranded(open))
            .map(|open| open.approval.id.clone())
        {
            self.close(&mut state, |open| {
                (open.approval.id == id).then_some((ApprovalOutcome::Voided, ApprovalAnswer::Mismatch))
            });
            return Err((Some(id), ApprovalAnswer::Mismatch));
        }
        if state.held + body.len() > MAX_HELD || (known.is_none() && state.open.len() >= MAX_OPEN) {
            return Err((None, ApprovalAnswer::QueueFull));
        }
        state.held += body.len();
        let (program, came) = (format!("{host} {:?}", headers.get(USER_AGENT)), Instant::now());
        let seen = state.left_after.get(&program).copied().map(ClientTimeout::Seen);
        let patience = client_timeout::stated(headers).map(ClientTimeout::Stated).or(seen);
        let client = Client {
            waits: true,
            waited: Duration::ZERO,
            patience,
            run_left: asking.run_left,
            renewed: None,
        };
        let ticket = |id, opened| Ticket { queue: self, id, opened, seq, size: body.len(), program, came };
        if let Some(open) = known.and_then(|at| state.open.get_mut(at)) {
            let renewed = open.renewed_by(headers, &own_body).or(open.client.0.renewed);
            open.clients.insert(seq, asking.has_left);
            open.client = (Client { renewed, ..client }, came);
            open.keys[1] = keys;
            return Ok(ticket(open.approval.id.clone(), None));
        }
        let mut approval = draft::draft(host, request, asking.decision, asking.intent);
        approval.id =
            evidence::digest(format!("{digest} {}", Timestamp::now()).as_bytes()).chars().take(10).collect();
        approval.risk.extend(past.map(|(id, answer, _)| match answer {
            ApprovalAnswer::Used => {
                format!("the same request was approved as {id}, so it may be already sent")
            }
            _ => format!("the same request was rejected, as {id}"),
        }));
        approval.risk.extend(state.open.iter().find(|open| is_alike(open)).map(|open| {
            format!("the same request waits as {}, with another idempotency key", open.approval.id)
        }));
        (approval.digest, approval.headers) = (digest, recorded(headers));
        // A guard's latest steps are those of all its clients, and would mislead.
        approval.trace = match request.tool.as_ref().and_then(|ask| ask.task.as_deref()) {
            Some("") => vec!["its client has stated no task".to_owned()],
            Some(task) => vec![format!("its task: {task:.2000}")],
            None => self.supervisor.latest_steps(),
        };
        approval.expires = after(self.settings.wait);
        approval.approvers.clone_from(&self.settings.by);
        approval.message = request.tool.is_some().then(|| self.supervisor.keep(body, body.len()));
        // A call to a model has no body in its intent, since the bundle may have to leave the conversation out.
        let in_memory = || Content { unmasked: Some(body.into()), ..Content::default() };
        let kept = approval.message.clone().or(approval.intent.body.clone()).unwrap_or_else(in_memory);
        self.supervisor.record(Event::ApprovalRequest { request: seq, approval: approval.clone().into() });
        let trailers = trailers.cloned().unwrap_or_default();
        state.open.push(Open {
            approval: approval.clone(),
            place,
            first: First { headers: headers.clone(), body: kept, trailers },
            first_body: own_body,
            keys: [keys.clone(), keys],
            is_outside_write: asking.decision.about().is_outside_write,
            asked: Instant::now(),
            deadline: Instant::now() + self.settings.wait,
            is_approved: false,
            clients: HashMap::from([(seq, asking.has_left)]),
            client: (client, came),
            run_ends: asking.run_left.and_then(|left| came.checked_add(left)),
        });
        Ok(ticket(approval.id.clone(), Some((approval, client))))
    }

    /// The approval requests that have no answer yet, oldest first.
    pub fn pending(&self) -> Vec<(ApprovalRequest, Client)> {
        let state = self.state();
        let pending = state.open.iter().filter(|open| !open.is_approved);
        pending.map(|open| (open.approval.clone(), open.client_now())).collect()
    }

    /// What an open approval request would send.
    pub fn outgoing(&self, id: &str) -> Option<Outgoing> {
        let state = self.state();
        let open = state.open.iter().find(|open| open.approval.id == id)?;
        let (first, ApprovalRequest { action, target, risk, .. }) =
            (open.first.clone(), open.approval.clone());
        drop(state);
        let request =
            outgoing::made_of(action, target, first.headers, self.read(&first.body)?, &first.trailers);
        Some(Outgoing { effects: risk, ..request })
    }

    /// A mask keeps data out of the bundle, and not from the person who decides whether it leaves.
    pub fn read(&self, body: &Content) -> Option<Vec<u8>> {
        body.unmasked.as_deref().map(Vec::from).or_else(|| self.supervisor.read(body))
    }

    /// `None` if no such approval request is pending. Anyone who can answer at all can reject.
    pub fn answer(&self, answer: Answer) -> Option<Answered> {
        let (state, approves) = (&mut *self.state(), answer.approves);
        let at = state.open.iter().position(|open| open.approval.id == answer.id && !open.is_approved)?;
        let open = state.open.get_mut(at)?;
        let is_named = answer.signed_in.as_ref().is_some_and(|person| person.is_among(&self.settings.by));
        if approves && !self.settings.by.is_empty() && !is_named {
            return Some(Answered::NotAllowed);
        }
        let outcome = if approves { ApprovalOutcome::Approved } else { ApprovalOutcome::Rejected };
        self.record(open, outcome, Some(answer))?;
        let client_waits = !open.clients.is_empty();
        (open.is_approved, open.deadline) = (approves, Instant::now() + self.settings.expires);
        if !approves {
            state.settle(at, ApprovalAnswer::Rejected);
        }
        Some(Answered::Taken { client_waits })
    }

    /// Closes every approval request, or only those for a write that leaves the range.
    pub fn withdraw(&self, all: bool) {
        let end = (ApprovalOutcome::Withdrawn, ApprovalAnswer::Withdrawn);
        self.close(&mut self.state(), |open| (all || open.is_outside_write).then_some(end));
    }
}

impl Open {
    /// A retry can come before the client that has left has given back its ticket.
    fn is_deserted(&self) -> bool {
        self.clients.values().all(|has_left| has_left())
    }

    fn renewed_by(&self, headers: &HeaderMap, body: &str) -> Option<Renewed> {
        let call = (self.first_body != body).then_some(Renewed::Call);
        call.or((self.first.headers != *headers).then_some(Renewed::Headers))
    }

    fn client_now(&self) -> Client {
        let ((client, came), waits) = (self.client, !self.clients.is_empty());
        let run_left = self.run_ends.map(|end| end.saturating_duration_since(Instant::now()));
        Client { waits, waited: if waits { came.elapsed() } else { client.waited }, run_left, ..client }
    }
}

impl State {
    fn settle(&mut self, at: usize, answer: ApprovalAnswer) -> Open {
        let open = self.open.remove(at);
        self.closed.insert(open.approval.id.clone(), answer);
        self.past.insert(open.approval.digest.clone(), (open.approval.id.clone(), answer, Instant::now()));
        open
    }
}

impl Ticket<'_> {
    /// The answer, once there is one. An approval is used up by this, and comes with what to send.
    pub fn claim(&self) -> Option<(ApprovalAnswer, Option<First>)> {
        let mut state = self.queue.state();
        match state.open.iter().position(|open| open.approval.id == self.id && open.is_approved) {
            Some(at) => Some((ApprovalAnswer::Approved, Some(state.settle(at, ApprovalAnswer::Used).first))),
            None => state.closed.get(&self.id).map(|answer| (*answer, None)),
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let state = &mut *lock(&self.queue.state);
        state.held -= self.size;
        if let Some(open) = state.open.iter_mut().find(|open| open.approval.id == self.id) {
            open.clients.remove(&self.seq);
            open.client.0.waited = self.came.elapsed();
            if state.left_after.len() >= MAX_OPEN {
                state.left_after.clear();
            }
            state.left_after.insert(std::mem::take(&mut self.program), self.came.elapsed());
        }
    }
}
