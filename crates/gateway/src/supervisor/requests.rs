//! Takes the messages of the gateway's process, in order. That process parses the agent's bytes, so nothing
//! that it says is trusted.

use std::collections::VecDeque;
use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use evidence::{Event, Keeper, Log, Waiting};
use serde::Serialize;

use super::jobs::Jobs;
use super::orders::Orders;
use super::wiring::Wiring;
use crate::approvals;
use crate::dialler::{Dialler, certificates};
use crate::inspect::Inspector;
use crate::link::channel::{Attached, Frame, Receiver};
use crate::link::messages::{self, Acknowledge, FromGateway, NOT_RECORDED};
use crate::recording::Recording;
use crate::sync::lock;

/// How many of the agent's latest steps an approval request shows.
const STEPS: usize = 5;
const MAX_AT_ONCE: usize = 32;

pub(super) struct Requests {
    pub link: UnixStream,
    pub acknowledgements: PipeWriter,
    pub log: Log,
    pub wiring: Arc<dyn Wiring>,
    pub inspector: Arc<Inspector>,
    pub recording: Option<Arc<Recording>>,
    /// How many bytes the rest of all long responses may take.
    pub room_for_parts: u64,
    pub dialler: Arc<Dialler>,
    pub orders: Arc<Orders>,
    pub jobs: Jobs,
    pub steps: Arc<Mutex<VecDeque<String>>>,
}

/// From now on, keeps the agent's latest steps in `steps`.
pub(super) fn watch_steps(log: &Log, steps: Arc<Mutex<VecDeque<String>>>) {
    log.watch(move |_, event| {
        let mut steps = lock(&steps);
        steps.extend(approvals::step(event));
        if steps.len() > STEPS {
            steps.pop_front();
        }
    });
}

impl Requests {
    /// Gives the error that ended it: the gateway has gone, or has said what it must not.
    pub fn serve(&mut self, mut receiver: Receiver) -> io::Error {
        loop {
            if let Err(error) = self.take_some(&mut receiver) {
                return error;
            }
        }
    }

    /// Takes the messages that have come together, and then acknowledges their events together.
    fn take_some(&mut self, receiver: &mut Receiver) -> io::Result<()> {
        let mut seqs = Vec::new();
        for _ in 0..MAX_AT_ONCE {
            let (message, attached) = receiver.receive()?;
            self.take(message, attached, &mut seqs)?;
            if receiver.is_drained() {
                break;
            }
        }
        self.acknowledgements.write_all(&seqs)
    }

    fn take(&mut self, message: FromGateway, mut attached: Attached, seqs: &mut Vec<u8>) -> io::Result<()> {
        match message {
            FromGateway::Record(acknowledge) => {
                let event = event_in(attached)?;
                self.wiring.saw(&event);
                let seq = self.log.append(event);
                match acknowledge {
                    Acknowledge::Never => {}
                    Acknowledge::AtOnce => self.answer(seq, Attached::default())?,
                    Acknowledge::InTurn => seqs.extend(seq.unwrap_or(NOT_RECORDED).to_le_bytes()),
                }
            }
            FromGateway::Store(name) => {
                let bytes = attached.parts.pop().filter(|_| is_a_digest(&name));
                self.log.store(&name, &bytes.ok_or_else(|| refused("a blob with no proper name"))?);
            }
            FromGateway::StorePart(name) => {
                let bytes = attached.parts.pop().filter(|_| is_a_digest(&name));
                let bytes = bytes.ok_or_else(|| refused("a blob with no proper name"))?;
                self.answer(self.log.store_aside(&name, &bytes, self.room_for_parts), Attached::default())?;
            }
            FromGateway::ReplayPart(name) => {
                self.answer(
                    (),
                    Attached::bytes(self.recording.as_ref().and_then(|recording| recording.part(&name))),
                )?;
            }
            FromGateway::MaskName(name) => self.inspector.note_name(&name),
            FromGateway::Read(content) => self.answer((), Attached::bytes(self.log.read(&content)))?,
            FromGateway::LatestSteps => self.answer(lock(&self.steps).clone(), Attached::default())?,
            FromGateway::Listen { host, address } => self.hand_over(self.wiring.listen(host, address))?,
            FromGateway::BindUdp { host, address } => self.hand_over(self.wiring.bind_udp(host, address))?,
            FromGateway::FrontListener => self.hand_over(self.wiring.front_listener())?,
            FromGateway::Readout(gauges) => self.answer(self.wiring.readout(&gauges), Attached::default())?,
            FromGateway::SystemCertificates => {
                self.answer((), Attached::bytes(certificates::of_the_system()))?
            }
            FromGateway::Replay(question) => {
                let recording = self.recording.as_ref().ok_or_else(|| refused("a replay in a live run"))?;
                let (head, body) = recording.take(&question).unzip();
                self.answer((recording.take_answer(&question), head), Attached::bytes(body))?;
            }
            FromGateway::Waits { approval, client, request } => {
                self.wiring.waits(Waiting { approval: *approval, client, request });
            }
            FromGateway::Failed { origin, cause } => self.wiring.failed(&origin, &cause),
            FromGateway::Stop(reason, detail) => {
                self.wiring.stop(reason, detail);
                self.answer((), Attached::default())?;
            }
            FromGateway::EndWrites => self.dialler.end_writes(),
            FromGateway::Begin(id, job) => self.jobs.begin(id, job)?,
            FromGateway::Release(id) => self.jobs.release(id),
            FromGateway::Obeyed(id, result) => self.orders.was_obeyed(id, result),
        }
        Ok(())
    }

    fn answer(&self, answer: impl Serialize, attached: Attached) -> io::Result<()> {
        Frame::new(&answer, attached)?.send(&self.link)
    }

    fn hand_over(&self, socket: io::Result<impl Into<OwnedFd>>) -> io::Result<()> {
        match socket {
            Ok(socket) => self.answer(Ok::<_, String>(()), Attached::descriptor(socket)),
            Err(error) => self.answer(Err::<(), _>(error.to_string()), Attached::default()),
        }
    }
}

fn event_in(attached: Attached) -> io::Result<Event> {
    let mut parts = attached.parts.into_iter();
    let mut event: Event = serde_json::from_slice(&parts.next().ok_or_else(|| refused("no event"))?)?;
    if !gateway_may_record(&event) {
        return Err(refused("an event of a kind that is not its own"));
    }
    for (body, unmasked) in messages::bodies(&mut event).into_iter().zip(parts) {
        body.unmasked = Some(unmasked).filter(|bytes| !bytes.is_empty()).map(Into::into);
    }
    Ok(event)
}

/// The gateway records traffic. It has no say in how a run began or ended, or in what a verifier found.
fn gateway_may_record(event: &Event) -> bool {
    use Event::*;
    matches!(
        event,
        DnsQuery { .. }
            | NetConnection { .. }
            | NetError { .. }
            | NetFlow(_)
            | NetRefused(_)
            | NetRepeats { .. }
            | HttpRequest { .. }
            | HttpBody { .. }
            | HttpResponse { .. }
            | HttpInvalid { .. }
            | HttpRefresh { .. }
            | HttpRefreshed { .. }
            | ApprovalRequest { .. }
            | ApprovalAnswer { .. }
            | ApprovalUse { .. }
            | ModelRequest { .. }
            | ModelResponse { .. }
            | ToolCall { .. }
            | ToolResult { .. }
            | ToolPinned { .. }
            | ToolChanged { .. }
            | RunInjection { .. }
            | RunStage { .. }
            | RunGap { .. }
    )
}

fn is_a_digest(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn refused(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it sent {what}"))
}
