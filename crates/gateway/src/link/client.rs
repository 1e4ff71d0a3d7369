//! The gateway's end of the link. Its process can open no file and no socket, so all that it does outside
//! its own memory is one of these calls.

use std::collections::HashMap;
use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use evidence::{Capture, Content, Event, Keeper, Mask, StopReason, Waiting};
use policy::{ApprovalAnswer, Permit};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;

use super::channel::{Attached, Frame, Receiver};
use super::front::{Gauges, Readout};
use super::messages::{self, Acknowledge, FromGateway, Job, Renewal};
use super::outbox::Outbox;
use crate::credentials::oauth::Manner;
use crate::credentials::ssh::PublicKeys;
use crate::recording::{Question, Recorded};
use crate::sync::lock;
use crate::upstream::{Certificates, Dial, DialError, Line};

pub(crate) struct Supervisor {
    outbox: Outbox,
    /// Whoever asks holds this until the answer has come, so that no answer goes to another.
    answers: Mutex<Receiver>,
    jobs: Mutex<HashMap<u64, oneshot::Sender<(Value, Attached)>>>,
    next_job: AtomicU64,
    mask: OnceLock<Arc<dyn Mask>>,
    this: Weak<Self>,
}

impl Supervisor {
    pub fn new(socket: UnixStream, answers: Receiver) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            outbox: Outbox::new(socket),
            answers: answers.into(),
            jobs: Mutex::default(),
            next_job: AtomicU64::new(0),
            mask: OnceLock::new(),
            this: this.clone(),
        })
    }

    /// If this fails the supervisor has gone, and the kernel is about to kill this process.
    pub fn tell(&self, message: &FromGateway) {
        _ = self.send(message, Attached::default());
    }

    fn send(&self, message: &FromGateway, attached: Attached) -> io::Result<()> {
        self.outbox.send(Frame::new(message, attached)?)
    }

    fn ask<T: DeserializeOwned>(
        &self,
        message: &FromGateway,
        attached: Attached,
    ) -> io::Result<(T, Attached)> {
        let frame = Frame::new(message, attached)?;
        let mut answers = lock(&self.answers);
        self.outbox.send(frame)?;
        answers.receive()
    }

    fn begin<T: DeserializeOwned>(
        &self,
        job: Job,
    ) -> (u64, impl Future<Output = io::Result<(T, Attached)>> + use<T>) {
        let (id, (sender, receiver)) = (self.next_job.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        lock(&self.jobs).insert(id, sender);
        let sent = self.send(&FromGateway::Begin(id, job), Attached::default());
        let result = async move {
            sent?;
            let (result, attached) = receiver.await.map_err(io::Error::other)?;
            Ok((serde_json::from_value(result)?, attached))
        };
        (id, result)
    }

    /// Hands the result of a job to whoever waits for it.
    pub fn job_is_done(&self, id: u64, result: Value, attached: Attached) {
        if let Some(waiter) = lock(&self.jobs).remove(&id) {
            _ = waiter.send((result, attached));
        }
    }

    /// Gives the event's `seq` once it is in the log, or `None` if it could not be recorded.
    pub fn record(&self, event: Event) -> Option<u64> {
        self.ask(&FromGateway::Record(Acknowledge::AtOnce), attach(event).ok()?).ok()?.0
    }

    /// The same, while this thread serves other requests.
    pub async fn record_in_turn(&self, event: Event) -> Option<u64> {
        self.outbox.record(frame_of(event, Acknowledge::InTurn).ok()?).await
    }

    /// Must run for as long as [`Self::record_in_turn`] is called.
    pub async fn take_acknowledgements(self: Arc<Self>, from: pipe::Receiver) {
        self.outbox.take_acknowledgements(from).await;
    }

    /// Records an event on which nothing waits. It still comes before every later one.
    pub fn record_later(&self, event: Event) {
        _ = frame_of(event, Acknowledge::Never).and_then(|frame| self.outbox.send_soon(&frame));
    }

    /// Waits until the event `seq` is on the disk, and so is `body`. False if they cannot be.
    pub async fn make_durable(&self, seq: u64, body: Option<Content>) -> bool {
        let (_, result) = self.begin(Job::MakeDurable(seq, body));
        matches!(result.await, Ok((true, _)))
    }

    /// What `mask` finds is kept out of every later body.
    pub fn mask_with(&self, mask: Arc<dyn Mask>) {
        self.mask.get_or_init(|| mask);
    }

    /// Whether the model's conversation is left out of the evidence.
    pub fn withholds_conversation(&self) -> bool {
        self.mask.get().is_some_and(|mask| mask.withholds_conversation())
    }

    /// Keeps up to `cap` of these bytes in the bundle.
    pub fn keep(&self, bytes: &[u8], cap: usize) -> Content {
        let mut capture = Capture::keeping(cap);
        capture.push(bytes);
        capture.finish(self)
    }

    /// What the bundle has kept of `content`.
    pub fn read(&self, content: &Content) -> Option<Vec<u8>> {
        self.ask::<()>(&FromGateway::Read(content.clone()), Attached::default()).ok()?.1.parts.pop()
    }

    pub fn latest_steps(&self) -> Vec<String> {
        self.ask(&FromGateway::LatestSteps, Attached::default())
            .map_or_else(|_| Vec::new(), |(steps, _)| steps)
    }

    pub fn listen(&self, host: usize, address: SocketAddr) -> io::Result<TcpListener> {
        self.socket_for(&FromGateway::Listen { host, address }).map(Into::into)
    }

    pub fn bind_udp(&self, host: usize, address: SocketAddr) -> io::Result<UdpSocket> {
        self.socket_for(&FromGateway::BindUdp { host, address }).map(Into::into)
    }

    pub fn front_listener(&self) -> io::Result<TcpListener> {
        self.socket_for(&FromGateway::FrontListener).map(Into::into)
    }

    pub fn readout(&self, gauges: Gauges) -> Option<Readout> {
        self.ask(&FromGateway::Readout(gauges), Attached::default()).ok()?.0
    }

    fn socket_for(&self, message: &FromGateway) -> io::Result<OwnedFd> {
        let (result, mut attached): (Result<(), String>, _) = self.ask(message, Attached::default())?;
        result.map_err(io::Error::other)?;
        attached.take_descriptor()
    }

    /// With none, no certificate is trusted.
    pub fn system_certificates(&self) -> Certificates {
        self.ask::<()>(&FromGateway::SystemCertificates, Attached::default())
            .map_or_else(|_| Vec::new(), |(_, attached)| attached.parts)
    }

    /// What a person answered to this request in the run that is replayed, and its response with its body.
    pub fn replay(&self, question: Question) -> (ApprovalAnswer, Option<(Recorded, Vec<u8>)>) {
        match self
            .ask::<(ApprovalAnswer, Option<Recorded>)>(&FromGateway::Replay(question), Attached::default())
        {
            Ok(((answer, head), mut attached)) => (answer, head.zip(attached.parts.pop())),
            Err(_) => (ApprovalAnswer::Silence, None),
        }
    }

    pub fn replay_part(&self, name: String) -> Option<Vec<u8>> {
        self.ask::<()>(&FromGateway::ReplayPart(name), Attached::default()).ok()?.1.parts.pop()
    }

    /// Gives the name of the blob, unless there is no room for it.
    pub fn store_part(&self, bytes: Vec<u8>) -> Option<String> {
        let name = evidence::digest(&bytes);
        let (is_stored, _): (bool, _) =
            self.ask(&FromGateway::StorePart(name.clone()), Attached::bytes([bytes])).ok()?;
        is_stored.then_some(name)
    }

    pub async fn renew(&self, credential: usize, manner: Manner) -> Renewal {
        match self.begin(Job::Renew(credential, manner)).1.await {
            Ok((renewal, _)) => renewal,
            Err(error) => Renewal { tokens: None, rotated: Err(error.to_string()) },
        }
    }

    /// What the monitors have against the step. With no answer, it must not go on.
    pub async fn review(&self, step: crate::review::Step) -> Option<policy::Objection> {
        self.begin(Job::Review(step)).1.await.map_or(Some(policy::Objection::Stop), |(said, _)| said)
    }

    pub async fn public_keys(&self, credential: usize, url: &contract::Url) -> std::io::Result<PublicKeys> {
        Ok(self.begin(Job::ListKeys(credential, url.host.bare(), url.endpoint.port)).1.await?.0)
    }

    pub async fn sign_login(
        &self,
        credential: usize,
        key: String,
        request: Vec<u8>,
    ) -> std::io::Result<Vec<u8>> {
        let (signed, _): (Result<Vec<u8>, String>, _) =
            self.begin(Job::Sign(credential, key, request)).1.await?;
        signed.map_err(std::io::Error::other)
    }

    pub fn waits(&self, Waiting { approval, client, request }: Waiting) {
        self.tell(&FromGateway::Waits { approval: approval.into(), client, request });
    }

    /// Tells the operator that an allowed request got no answer from its server.
    pub fn failed(&self, origin: &str, cause: &str) {
        self.tell(&FromGateway::Failed { origin: origin.to_owned(), cause: cause.to_owned() });
    }

    /// The dialler has ended every write before the supervisor takes the next message.
    pub fn end_writes(&self) {
        self.tell(&FromGateway::EndWrites);
    }

    /// Returns once the run has been stopped.
    pub fn stop(&self, reason: StopReason, detail: String) {
        _ = self.ask::<()>(&FromGateway::Stop(reason, detail), Attached::default());
    }
}

fn frame_of(event: Event, acknowledge: Acknowledge) -> io::Result<Frame> {
    Frame::new(&FromGateway::Record(acknowledge), attach(event)?)
}

fn attach(mut event: Event) -> io::Result<Attached> {
    let mut attached = Attached::bytes([serde_json::to_vec(&event)?]);
    for body in messages::bodies(&mut event) {
        attached.parts.push(body.unmasked.as_deref().map_or_else(Vec::new, Vec::from));
    }
    Ok(attached)
}

impl Keeper for Supervisor {
    fn has_mask(&self) -> bool {
        self.mask.get().is_some()
    }

    fn mask(&self, bytes: &mut [u8]) -> bool {
        self.mask.get().is_some_and(|mask| mask.overwrite(bytes))
    }

    /// If the blob cannot be written, neither can the event that names it.
    fn store(&self, name: &str, bytes: &[u8]) -> Option<String> {
        self.send(&FromGateway::Store(name.to_owned()), Attached::bytes([bytes.to_vec()])).ok()?;
        Some(name.to_owned())
    }
}

impl Dial for Supervisor {
    fn dial<'a>(
        &'a self,
        permit: &'a Permit,
    ) -> Pin<Box<dyn Future<Output = Result<Line, DialError>> + Send + 'a>> {
        Box::pin(async move {
            let destination = permit.destination().ok_or_else(|| io::Error::other("it has no server"))?;
            let (id, result) = self.begin::<Result<_, DialError>>(Job::Dial(destination.into()));
            let lease = Box::new(Lease { supervisor: self.this.clone(), id });
            let (way, mut attached) = result.await?;
            Ok(Line { way: way?, socket: attached.take_descriptor()?, lease })
        })
    }
}

/// Dropping it ends a dial that is still under way, or lets the dialler close its copy of the socket.
struct Lease {
    supervisor: Weak<Supervisor>,
    id: u64,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(supervisor) = self.supervisor.upgrade() {
            lock(&supervisor.jobs).remove(&self.id);
            supervisor.tell(&FromGateway::Release(self.id));
        }
    }
}
