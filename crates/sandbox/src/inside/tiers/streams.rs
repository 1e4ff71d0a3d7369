//! Many streams over the one line between a warden and its guest. The warden trusts nothing that comes.
//!
//! A frame is a stream's number, a kind, a length and that many bytes. A sender waits once [`WINDOW`] frames
//! have no receipt, so a stream that nobody reads holds up no other.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::threads::{lock, thread};
use crate::readable_within;

const CHUNK: usize = 32 << 10;
const WINDOW: usize = 8;
/// More frames than a pipe can have held. It bounds the wait for a stream that is still being written.
const LAST_FRAMES: u64 = 64;

const DATA: u8 = 0;
const END: u8 = 1;
const RECEIPT: u8 = 2;
/// The reader has gone.
const REFUSAL: u8 = 3;

#[derive(Clone)]
pub(crate) struct Line(Arc<Shared>);

struct Shared {
    out: Mutex<File>,
    incoming: Mutex<HashMap<u32, SyncSender<Vec<u8>>>>,
    outgoing: Mutex<HashMap<u32, Arc<Outflow>>>,
}

pub(crate) struct Outflow {
    state: Mutex<Progress>,
    changed: Condvar,
}

struct Progress {
    /// `None` once it has ended.
    source: Option<Arc<File>>,
    sent: u64,
    received: u64,
}

impl Outflow {
    fn change(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    /// Waits until the far side has what is in the source now.
    pub fn drain(&self) {
        let state = lock(&self.state);
        let most = state.sent + LAST_FRAMES;
        let has_more = |state: &mut Progress| {
            let is_readable = state
                .source
                .as_ref()
                .is_some_and(|source| readable_within(source.as_fd(), Some(Duration::ZERO)));
            state.received < most && (state.received < state.sent || is_readable)
        };
        drop(self.changed.wait_while(state, has_more));
    }

    /// It is read under the lock, so that [`Self::drain`] sees each byte either there or as sent.
    fn next(&self, buffer: &mut [u8]) -> Option<usize> {
        let is_full = |state: &mut Progress| state.sent >= state.received + WINDOW as u64;
        let source = self
            .changed
            .wait_while(lock(&self.state), is_full)
            .unwrap_or_else(PoisonError::into_inner)
            .source
            .clone()?;
        readable_within(source.as_fd(), None);
        let mut state = lock(&self.state);
        let length = state.source.as_deref()?.read(buffer).ok().filter(|length| *length > 0)?;
        state.sent += 1;
        Some(length)
    }
}

impl Line {
    pub fn new(out: File) -> Self {
        Self(Arc::new(Shared {
            out: Mutex::new(out),
            incoming: Mutex::default(),
            outgoing: Mutex::default(),
        }))
    }

    fn write(&self, stream: u32, kind: u8, bytes: &[u8]) {
        let frame = [&stream.to_le_bytes()[..], &[kind], &(bytes.len() as u16).to_le_bytes(), bytes].concat();
        // If the line is broken, its reader ends this process.
        _ = lock(&self.0.out).write_all(&frame);
    }

    /// The far side must be ready to [`Self::receive`] it.
    pub fn send(&self, stream: u32, source: OwnedFd) -> io::Result<Arc<Outflow>> {
        let state = Mutex::new(Progress { source: Some(Arc::new(source.into())), sent: 0, received: 0 });
        let (flow, line) = (Arc::new(Outflow { state, changed: Condvar::new() }), self.clone());
        lock(&self.0.outgoing).insert(stream, flow.clone());
        let own = flow.clone();
        thread(move || {
            let mut buffer = vec![0; CHUNK];
            while let Some(length) = own.next(&mut buffer) {
                line.write(stream, DATA, buffer.get(..length).unwrap_or_default());
            }
            own.change(|state| state.source = None);
            line.write(stream, END, &[]);
            own.drain();
            lock(&line.0.outgoing).remove(&stream);
        })?;
        Ok(flow)
    }

    pub fn receive(&self, stream: u32, sink: OwnedFd) -> io::Result<JoinHandle<()>> {
        let ((frames, waiting), line, mut sink) =
            (sync_channel::<Vec<u8>>(WINDOW), self.clone(), File::from(sink));
        lock(&self.0.incoming).insert(stream, frames);
        thread(move || {
            for bytes in waiting {
                line.write(stream, if sink.write_all(&bytes).is_ok() { RECEIPT } else { REFUSAL }, &[]);
            }
            _ = rustix::net::shutdown(&sink, rustix::net::Shutdown::Write);
        })
    }

    /// Both ways, under one number.
    pub fn join(&self, stream: u32, socket: OwnedFd) -> io::Result<()> {
        self.receive(stream, socket.try_clone()?)?;
        self.send(stream, socket).map(drop)
    }

    /// For a stream that the far side will not send after all.
    pub fn forget(&self, stream: u32) {
        lock(&self.0.incoming).remove(&stream);
    }

    /// Ends this process when the line ends, or breaks the rules.
    pub fn listen(&self, mut from: impl Read + Send + 'static) -> io::Result<()> {
        let line = self.clone();
        let listen = move || {
            while line.take_frame(&mut from).is_ok() {}
            std::process::exit(1)
        };
        thread(listen).map(drop)
    }

    pub fn take_frame(&self, from: &mut impl Read) -> io::Result<()> {
        let mut head = [0; 7];
        from.read_exact(&mut head)?;
        let [a, b, c, d, kind, low, high] = head;
        let (stream, mut bytes) =
            (u32::from_le_bytes([a, b, c, d]), vec![0; u16::from_le_bytes([low, high]).into()]);
        from.read_exact(&mut bytes)?;
        match kind {
            DATA => lock(&self.0.incoming)
                .get(&stream)
                .map_or(Ok(()), |frames| frames.try_send(bytes))
                .map_err(io::Error::other)?,
            END => self.forget(stream),
            _ => {
                if let Some(flow) = lock(&self.0.outgoing).get(&stream) {
                    flow.change(|state| {
                        state.received += 1;
                        state.source.take_if(|_| kind == REFUSAL);
                    });
                }
            }
        }
        Ok(())
    }
}
