//! Sends to the gateway's process, and never waits for it without end.

use std::collections::HashMap;
use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::link::channel::{Attached, Frame};
use crate::link::messages::{FromSupervisor, Order, START};
use crate::sync::lock;

/// The slowest order waits 12 seconds for a server. A gateway that takes much longer is stuck.
const ORDER_TIMEOUT: Duration = Duration::from_secs(30);
const LOOKS: u32 = 60;

pub(super) struct Orders {
    /// A thread of its own writes these, so that a gateway that reads nothing holds up nobody else.
    queue: mpsc::Sender<Frame>,
    /// `None` once the gateway has gone.
    awaited: Mutex<Option<HashMap<u64, mpsc::Sender<Value>>>>,
    next: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unanswered {
    #[error("the gateway's process has ended")]
    Gone,
    #[error("the gateway's process did not answer within {} seconds", ORDER_TIMEOUT.as_secs())]
    Stuck,
    #[error("the gateway's process was suspended")]
    Suspended,
}

/// The result of an order that has been sent.
pub(super) struct Awaited(mpsc::Receiver<Value>);

impl Awaited {
    pub fn wait<T: DeserializeOwned>(self) -> Result<T, Unanswered> {
        self.wait_unless(|| false)
    }

    /// Time in which this process is itself suspended does not count against the gateway.
    pub fn wait_unless<T: DeserializeOwned>(self, is_suspended: impl Fn() -> bool) -> Result<T, Unanswered> {
        for _ in 0..LOOKS {
            match self.0.recv_timeout(ORDER_TIMEOUT / LOOKS) {
                Ok(result) => return serde_json::from_value(result).map_err(|_| Unanswered::Stuck),
                Err(RecvTimeoutError::Timeout) if is_suspended() => return Err(Unanswered::Suspended),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(Unanswered::Gone),
            }
        }
        Err(Unanswered::Stuck)
    }
}

impl Orders {
    /// Also gives the gateway's word on its start.
    pub fn new(socket: UnixStream) -> io::Result<(Self, Awaited)> {
        let (queue, frames) = mpsc::channel::<Frame>();
        let write = move || frames.into_iter().try_for_each(|frame| frame.send(&socket));
        std::thread::Builder::new().name("orders".to_owned()).spawn(write)?;
        let (sender, started) = mpsc::channel();
        let awaited = Mutex::new(Some(HashMap::from([(START, sender)])));
        Ok((Self { queue, awaited, next: AtomicU64::new(START + 1) }, Awaited(started)))
    }

    pub fn tell(&self, message: &FromSupervisor, attached: Attached) {
        if let Ok(frame) = Frame::new(message, attached) {
            _ = self.queue.send(frame);
        }
    }

    pub fn job_is_done(&self, id: u64, result: impl Serialize, attached: Attached) {
        self.tell(&FromSupervisor::Done(id, json!(result)), attached);
    }

    pub fn give(&self, order: Order) -> Awaited {
        let (id, (sender, result)) = (self.next.fetch_add(1, Ordering::Relaxed), mpsc::channel());
        if let Some(awaited) = &mut *lock(&self.awaited) {
            awaited.insert(id, sender);
        }
        self.tell(&FromSupervisor::Order(id, order), Attached::default());
        Awaited(result)
    }

    pub fn was_obeyed(&self, id: u64, result: Value) {
        if let Some(waiter) = lock(&self.awaited).as_mut().and_then(|awaited| awaited.remove(&id)) {
            _ = waiter.send(result);
        }
    }

    pub fn has_the_gateway_gone(&self) -> bool {
        lock(&self.awaited).is_none()
    }

    /// Nobody waits for the gateway any longer.
    pub fn gateway_has_gone(&self) {
        *lock(&self.awaited) = None;
    }
}
