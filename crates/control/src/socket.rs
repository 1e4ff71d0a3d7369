//! The control socket: one line of JSON each way. It lies in the run's folder, which no host can see.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use sandbox::Terminal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::live::{Claim, Live};

/// A supervisor answers from a thread that does nothing else, so silence this long means that it is stuck.
const PATIENCE: Duration = Duration::from_secs(2);
/// A large body must be read and unpacked first.
const PATIENCE_FOR_A_BODY: Duration = Duration::from_secs(30);
const MAX_LINE: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
enum Request {
    Stop,
    /// One more byte follows the answer `true`, with three pipes attached.
    Exec(Exec),
    Order(Order),
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The approval requests that wait for an answer.
    Pending,
    /// What one of them would send.
    Outgoing {
        id: String,
    },
    Answer {
        id: String,
        approves: bool,
        by: String,
        note: Option<String>,
    },
    Shadow {
        by: String,
    },
}

/// The network is cut, and the agent has been sent SIGKILL.
#[derive(Serialize, Deserialize)]
pub struct Stopping {
    /// Nothing was spared for the verifiers, so the supervisor has only to seal and exit.
    pub everything: bool,
}

/// A command to run in a host. The Python package writes this too.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub command: Vec<String>,
    pub terminal: Option<Terminal>,
    /// The agent's, if none.
    pub host: Option<String>,
    pub user: Option<String>,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub timeout_ms: Option<u64>,
}

pub struct Visit {
    pub exec: Exec,
    /// Pipes to the operator's standard input, output and error.
    pub streams: [OwnedFd; 3],
    /// It brings the rows and columns of a resized terminal, two bytes each, and ends when the operator has gone.
    pub operator: UnixStream,
}

/// The command's exit status, or why it has none.
pub type Visited = Result<u8, (Trouble, String)>;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Trouble {
    /// The range takes no commands.
    Ended,
    /// The range ended under the command.
    Died,
    TimedOut,
    User,
    NotFound,
    Denied,
    Other,
}

/// A socket's path may be only 107 bytes long, so the folder goes by its descriptor.
fn in_folder<T>(folder: &Path, act: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(folder)?;
    act(format!("/proc/self/fd/{}/control.sock", folder.as_raw_fd()))
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

/// The two sides take turns, so nothing lies behind the line that is read.
fn receive<T: DeserializeOwned>(stream: &UnixStream, patience: Option<Duration>) -> io::Result<T> {
    stream.set_read_timeout(patience)?;
    let mut line = String::new();
    BufReader::new(stream.take(MAX_LINE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

impl Claim {
    /// Answers from a thread of its own, for as long as this process lives. Each visit and order gets another.
    pub fn serve(
        &self,
        stop: impl Fn() -> Stopping + Send + 'static,
        visit: impl Fn(Visit) -> Visited + Send + Sync + 'static,
        obey: impl Fn(Order) -> serde_json::Value + Send + Sync + 'static,
    ) -> io::Result<()> {
        let listener = in_folder(self.folder(), UnixListener::bind)?;
        let (visit, obey) = (Arc::new(visit), Arc::new(obey));
        let serve = move || {
            for stream in listener.incoming().map_while(Result::ok) {
                match receive(&stream, Some(PATIENCE)) {
                    Ok(Request::Stop) => _ = send(&stream, &stop()),
                    Ok(Request::Exec(exec)) => {
                        let visit = visit.clone();
                        _ = std::thread::Builder::new().spawn(move || {
                            let streams = take_streams(&stream)?;
                            send(&stream, &visit(Visit { exec, streams, operator: stream.try_clone()? }))
                        });
                    }
                    Ok(Request::Order(order)) => {
                        let obey = obey.clone();
                        _ = std::thread::Builder::new().spawn(move || send(&stream, &obey(order)));
                    }
                    Err(_) => {}
                }
            }
        };
        std::thread::Builder::new().name("control".to_owned()).spawn(serve).map(drop)
    }
}

fn take_streams(stream: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    send(stream, &true)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(stream, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(fds)) => Vec::from_iter(fds).try_into().ok(),
        _ => None,
    }
    .ok_or_else(|| io::Error::other("the streams did not arrive"))
}

impl Live {
    pub(crate) fn ask_to_stop(&self) -> io::Result<Stopping> {
        let stream = in_folder(&self.folder, UnixStream::connect)?;
        send(&stream, &Request::Stop)?;
        receive(&stream, Some(PATIENCE))
    }

    /// `None` if the run has nothing for it to act on. After `WouldBlock` the order lies in the socket, and
    /// a supervisor that was suspended carries it out when it goes on.
    pub fn order<T: DeserializeOwned>(&self, order: Order) -> io::Result<Option<T>> {
        let patience = if matches!(order, Order::Outgoing { .. }) { PATIENCE_FOR_A_BODY } else { PATIENCE };
        let stream = in_folder(&self.folder, UnixStream::connect)?;
        send(&stream, &Request::Order(order))?;
        receive(&stream, Some(patience))
    }

    /// Runs a command in a host, on these three pipes, and waits for it. `begun` gets the
    /// stream on which to tell of a new size.
    pub fn exec(
        &self,
        exec: Exec,
        streams: [OwnedFd; 3],
        begun: impl FnOnce(UnixStream) -> io::Result<()>,
    ) -> io::Result<Visited> {
        let stream = in_folder(&self.folder, UnixStream::connect)?;
        send(&stream, &Request::Exec(exec))?;
        receive::<bool>(&stream, Some(PATIENCE))?;
        let fds = streams.each_ref().map(AsFd::as_fd);
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        attached.push(SendAncillaryMessage::ScmRights(&fds));
        rustix::net::sendmsg(&stream, &[IoSlice::new(&[0])], &mut attached, SendFlags::NOSIGNAL)?;
        drop(streams);
        begun(stream.try_clone()?)?;
        receive(&stream, None)
    }
}
