//! Sends the gateway's frames, and matches the supervisor's acknowledgements to the requests that wait for them.
//!
//! While any request waits, a frame that is not urgent stays here, and goes with the next one that is, or at
//! the last acknowledgement. So many requests at once cost fewer system calls.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use tokio::io::{AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::{Semaphore, oneshot};

use super::channel::Frame;
use super::messages::NOT_RECORDED;
use crate::sync::lock;

/// The acknowledgements of this many fit in the smallest pipe, so the supervisor never waits to write one.
const MAX_AWAITED: usize = 512;
const MAX_GATHERED: usize = 64 << 10;

pub(super) struct Outbox {
    state: Mutex<State>,
    turns: Semaphore,
}

struct State {
    socket: UnixStream,
    gathered: Vec<u8>,
    /// In the order of their events.
    waiters: VecDeque<oneshot::Sender<u64>>,
}

impl Outbox {
    pub fn new(socket: UnixStream) -> Self {
        let state = State { socket, gathered: Vec::new(), waiters: VecDeque::new() };
        Self { state: state.into(), turns: Semaphore::new(MAX_AWAITED) }
    }

    /// Sends the frame now, after all that came before it.
    pub fn send(&self, frame: Frame) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.flush()?;
        frame.send(&state.socket)
    }

    /// Sends the frame now, unless a request waits for an acknowledgement.
    pub fn send_soon(&self, frame: &Frame) -> io::Result<()> {
        let mut state = lock(&self.state);
        state.gathered.extend_from_slice(frame.bytes());
        if state.waiters.is_empty() || state.gathered.len() > MAX_GATHERED { state.flush() } else { Ok(()) }
    }

    /// Sends an event that the supervisor acknowledges, and gives its `seq`.
    pub async fn record(&self, frame: Frame) -> Option<u64> {
        let (_turn, (waiter, seq)) = (self.turns.acquire().await.ok()?, oneshot::channel());
        {
            let mut state = lock(&self.state);
            state.waiters.push_back(waiter);
            state.gathered.extend_from_slice(frame.bytes());
            state.flush().ok()?;
        }
        seq.await.ok().filter(|seq| *seq != NOT_RECORDED)
    }

    /// Hands each acknowledgement to its waiter, until the supervisor has gone.
    pub async fn take_acknowledgements(&self, from: pipe::Receiver) {
        let mut from = BufReader::new(from);
        while let Ok(seq) = from.read_u64_le().await {
            let mut state = lock(&self.state);
            let waiter = state.waiters.pop_front();
            if state.waiters.is_empty() {
                _ = state.flush();
            }
            drop(state);
            if let Some(waiter) = waiter {
                _ = waiter.send(seq);
            }
        }
        self.turns.close();
        lock(&self.state).waiters.clear();
    }
}

impl State {
    fn flush(&mut self) -> io::Result<()> {
        let written = self.socket.write_all(&self.gathered);
        self.gathered.clear();
        self.gathered.shrink_to(2 * MAX_GATHERED);
        written
    }
}
