//! Records a process's output, and passes it on to the operator.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use evidence::{Content, Log, Stream, StreamCapture};
use sandbox::readable_within;

use crate::terminal::sink::Sink;
use crate::threads::lock;

const CHUNK: usize = 64 << 10;
/// More than a pipe can hold. It bounds the last read, in case something still writes.
const MAX_TAIL: usize = 2 << 20;

pub(crate) struct Output {
    state: Arc<Mutex<State>>,
    thread: JoinHandle<io::Result<()>>,
}

struct State {
    source: Option<Arc<File>>,
    is_a_terminal: bool,
    capture: Option<StreamCapture>,
    /// Read by [`Output::finish`], and not yet passed on.
    tail: Vec<u8>,
}

impl State {
    /// Gives nothing at the end of the stream. A terminal ends with an error.
    fn read<'a>(&mut self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let (mut source, capture) = (self.source.as_deref()?, self.capture.as_mut()?);
        let length = source.read(buffer).unwrap_or(0);
        let chunk = buffer.get(..length).filter(|chunk| !chunk.is_empty())?;
        if self.is_a_terminal
            && let Ok(size) = rustix::termios::tcgetwinsize(source)
        {
            capture.note_size([size.ws_col, size.ws_row]);
        }
        capture.push(chunk);
        Some(chunk)
    }
}

impl Output {
    /// Each chunk is recorded before it is passed on. A slow `sink` slows the process, as a pipe would.
    pub fn start(source: File, log: &Log, label: &str, mut sink: Option<Sink>) -> io::Result<Self> {
        Self::passing(source, StreamCapture::new(log, label).for_a_verifier(), false, move |bytes| {
            sink.as_mut().map_or(Ok(()), |sink| sink.write_all(bytes))
        })
    }

    /// For a command whose host lives on. What its background jobs write after [`Self::finish`] is thrown away,
    /// since a closed pipe would kill them.
    pub fn of_an_exec(source: File, log: &Log, label: &str, mut sink: Sink) -> io::Result<Self> {
        Self::passing(source, StreamCapture::new(log, label), true, move |bytes| sink.write_all(bytes))
    }

    fn passing(
        source: File,
        capture: StreamCapture,
        lingers: bool,
        mut pass_on: impl FnMut(&[u8]) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Self> {
        let (is_a_terminal, source, capture) = (source.is_terminal(), Arc::new(source), Some(capture));
        let state = Arc::new(Mutex::new(State {
            source: Some(source.clone()),
            is_a_terminal,
            capture,
            tail: Vec::new(),
        }));
        let shared = state.clone();
        let thread = crate::threads::spawn("output", move || {
            let mut buffer = vec![0; CHUNK];
            // A child that outlives the process can keep the pipe open, so look up now and then.
            while lock(&shared).source.is_some() {
                if !readable_within(
                    source.as_fd(),
                    Some(Duration::from_millis(if lingers { 100 } else { 1000 })),
                ) {
                    continue;
                }
                let Some(chunk) = lock(&shared).read(&mut buffer) else { break };
                // If our reader has gone, closing the pipe tells the process so.
                pass_on(chunk).inspect_err(|_| lock(&shared).source = None)?;
            }
            let tail = std::mem::take(&mut lock(&shared).tail);
            let passed = pass_on(&tail);
            drop(pass_on);
            while lingers && (&*source).read(&mut buffer).is_ok_and(|length| length > 0) {
                std::thread::sleep(Duration::from_millis(1));
            }
            passed
        })?;
        Ok(Self { state, thread })
    }

    /// Records a process's output and its errors, and gives their lines to `readers`.
    pub fn of_both(
        output: File,
        errors: Option<File>,
        log: &Log,
        label: &str,
        readers: &[std::sync::mpsc::SyncSender<String>],
    ) -> io::Result<Vec<(Stream, Self)>> {
        let sources =
            [(Stream::Stdout, output)].into_iter().chain(errors.map(|errors| (Stream::Stderr, errors)));
        sources
            .map(|(stream, source)| {
                let mut cutter = (!readers.is_empty())
                    .then(|| crate::host::feed::LineCutter::new(label, stream, readers.to_vec()));
                let pass_on = move |bytes: &[u8]| {
                    if let Some(cutter) = &mut cutter {
                        cutter.push(bytes);
                    }
                    Ok(())
                };
                Ok((
                    stream,
                    Self::passing(
                        source,
                        StreamCapture::new(log, &format!("{label}-{stream}")),
                        false,
                        pass_on,
                    )?,
                ))
            })
            .collect()
    }

    /// Records what the dead process left in the pipe. It does not wait for the sink, which may be stuck.
    pub fn finish(&self) -> Content {
        self.finish_with(|_| ()).0
    }

    /// Also gives what `look` makes of the whole capture.
    pub fn finish_with<T>(&self, look: impl FnOnce(&StreamCapture) -> T) -> (Content, Option<T>) {
        let mut state = lock(&self.state);
        let mut buffer = vec![0; CHUNK];
        let has_more = |state: &State| {
            state.source.as_ref().is_some_and(|s| readable_within(s.as_fd(), Some(Duration::ZERO)))
        };
        while state.tail.len() < MAX_TAIL && has_more(&state) {
            let Some(chunk) = state.read(&mut buffer) else { break };
            state.tail.extend_from_slice(chunk);
        }
        state.source = None;
        let seen = state.capture.as_ref().map(look);
        (state.capture.take().map(StreamCapture::finish).unwrap_or_default(), seen)
    }

    /// Why the sink did not get all of it, unless its reader simply left.
    pub fn delivery_error(self) -> Option<io::Error> {
        let delivered = self.is_delivered().then(|| self.thread.join().ok()).flatten()?;
        delivered.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
    }

    pub fn is_delivered(&self) -> bool {
        self.thread.is_finished()
    }
}

/// The last lines of recorded output that are not blank, each cut to a length that a person reads.
pub(crate) fn last_lines(log: &Log, content: &Content, most: usize) -> Vec<String> {
    let bytes = log.read(content).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().rev().filter(|line| !line.trim().is_empty()).take(most);
    let mut lines: Vec<String> = lines.map(|line| line.chars().take(200).collect()).collect();
    lines.reverse();
    lines
}
