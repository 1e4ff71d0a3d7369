//! The control socket: one line of JSON each way. It lies in the run's folder, which no host can see.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::claim::Claim;
use crate::live::Live;
use crate::messages::{Exec, ExecRequest, ExecResult, Order, Request, Stopping};

/// A supervisor answers from a thread that does nothing else, so silence this long means that it is stuck.
const MESSAGE_TIMEOUT: Duration = Duration::from_secs(2);
/// A reply that holds a request's body may take longer, since a large body must be read and unpacked first.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_LINE: u64 = 256 << 20;
const CONTROL: &str = "control.sock";
/// A detached run has this socket too.
const TERMINAL: &str = "terminal.sock";

/// A socket's path may be only 107 bytes long, so the folder goes by its descriptor.
fn in_folder<T>(folder: &Path, name: &str, act: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(folder)?;
    act(format!("/proc/self/fd/{}/{name}", folder.as_raw_fd()))
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

/// The two sides take turns, so nothing lies behind the line that is read.
fn receive<T: DeserializeOwned>(stream: &UnixStream, timeout: Option<Duration>) -> io::Result<T> {
    stream.set_read_timeout(timeout)?;
    let mut line = String::new();
    BufReader::new(stream.take(MAX_LINE)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

impl Claim {
    /// Answers on the control socket from a thread of its own, for as long as this process lives. Each
    /// command and each question gets another thread, so that none holds up a stop. The orders that change
    /// something share one, since the first answer to an approval request must be the one that stands.
    pub fn serve(
        &self,
        stop: impl Fn(Option<String>) -> Stopping + Send + 'static,
        run_command: impl Fn(ExecRequest) -> ExecResult + Send + Sync + 'static,
        obey: impl Fn(Order) -> serde_json::Value + Send + Sync + 'static,
    ) -> io::Result<()> {
        let listener = in_folder(self.folder(), CONTROL, UnixListener::bind)?;
        let (run_command, obey) = (Arc::new(run_command), Arc::new(obey));
        let (changes, queued) = std::sync::mpsc::channel::<(UnixStream, Order)>();
        let mut queued = Some(queued);
        let serve = move || {
            for stream in listener.incoming().map_while(Result::ok) {
                match receive(&stream, Some(MESSAGE_TIMEOUT)) {
                    Ok(Request::Stop) => _ = send(&stream, &stop(None)),
                    Ok(Request::StopBy(name)) => _ = send(&stream, &stop(Some(name))),
                    Ok(Request::Exec(exec)) => {
                        let run_command = run_command.clone();
                        _ = std::thread::Builder::new().spawn(move || {
                            let streams = take_streams(&stream)?;
                            send(
                                &stream,
                                &run_command(ExecRequest { exec, streams, operator: stream.try_clone()? }),
                            )
                        });
                    }
                    Ok(Request::Order(order @ (Order::Answer(_) | Order::Shadow { .. }))) => {
                        _ = changes.send((stream, order));
                        // Most runs get no such order, and so need no thread for them.
                        if let Some(queued) = queued.take() {
                            let obey = obey.clone();
                            _ = std::thread::Builder::new().spawn(move || {
                                for (stream, order) in queued {
                                    _ = send(&stream, &obey(order));
                                }
                            });
                        }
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
    /// Makes the socket at which terminals attach to a detached run.
    pub fn listen_for_terminals(&self) -> io::Result<UnixListener> {
        in_folder(&self.folder, TERMINAL, UnixListener::bind)
    }

    /// Connects to that socket.
    pub fn reach_terminal(&self) -> io::Result<UnixStream> {
        in_folder(&self.folder, TERMINAL, UnixStream::connect)
    }

    pub(crate) fn ask_to_stop(&self, by: Option<&str>) -> io::Result<Stopping> {
        let stream = in_folder(&self.folder, CONTROL, UnixStream::connect)?;
        send(&stream, &by.map_or(Request::Stop, |name| Request::StopBy(name.to_owned())))?;
        receive(&stream, Some(MESSAGE_TIMEOUT))
    }

    /// Sends an order. The reply is `None` if the run has nothing for the order to act on. After `WouldBlock`
    /// the order lies in the socket, and a supervisor that was suspended carries it out when it goes on.
    pub fn order<T: DeserializeOwned>(&self, order: Order) -> io::Result<Option<T>> {
        let timeout = match order {
            // It takes as long as the files are large.
            Order::Snapshot { .. } => None,
            Order::Outgoing { .. } | Order::Sync { .. } => Some(BODY_TIMEOUT),
            _ => Some(MESSAGE_TIMEOUT),
        };
        let stream = in_folder(&self.folder, CONTROL, UnixStream::connect)?;
        send(&stream, &Request::Order(order))?;
        receive(&stream, timeout)
    }

    /// Runs a command in a host, on these three pipes, and waits for it. `begun` gets the
    /// stream on which to tell of a new size.
    pub fn exec(
        &self,
        exec: Exec,
        streams: [OwnedFd; 3],
        begun: impl FnOnce(UnixStream) -> io::Result<()>,
    ) -> io::Result<ExecResult> {
        let stream = in_folder(&self.folder, CONTROL, UnixStream::connect)?;
        send(&stream, &Request::Exec(exec))?;
        receive::<bool>(&stream, Some(MESSAGE_TIMEOUT))?;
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
