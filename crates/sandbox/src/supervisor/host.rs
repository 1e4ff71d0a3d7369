//! The supervisor's handle on a host and on the commands in it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::channel::Channel;
use crate::error::Setup;
use crate::execs::Execs;
use crate::pidfd::{PidFd, readable_within};
use crate::spec::{HostSpec, KILL, Spawn, ToInit};

/// A host that is built and confined. Dropping it ends every process in the host.
pub struct Host {
    pub(super) init: PidFd,
    /// The init's number, as the meter knows it.
    pub(super) number_in_range: i32,
    pub(super) folder: String,
    channel: Mutex<Channel>,
    spawning: Arc<AtomicBool>,
    is_walled: bool,
}

/// A host whose init is still building it.
pub struct UnreadyHost(Host);

impl UnreadyHost {
    pub(crate) fn new(init: PidFd, number_in_range: i32, channel: Channel, spec: &HostSpec) -> Self {
        let (folder, is_walled) = (spec.folder.clone(), spec.wall.is_some());
        Self(Host {
            init,
            number_in_range,
            folder,
            channel: Mutex::new(channel),
            spawning: Arc::default(),
            is_walled,
        })
    }

    /// Waits until it is built and confined.
    pub fn ready(self) -> Setup<Host> {
        let ((), []) = self.0.channel.lock().unwrap_or_else(PoisonError::into_inner).reply()?;
        Ok(self.0)
    }
}

impl Host {
    /// Starts a command in the host.
    pub fn spawn(&self, spawn: &Spawn) -> Setup<Process> {
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        self.spawning.store(true, Ordering::SeqCst);
        let reply = channel.ask(&ToInit::Spawn(spawn.clone()));
        self.spawning.store(false, Ordering::SeqCst);
        let (pid, [process, status, input, output, errors]): (i32, _) = reply?;
        let process =
            if self.is_walled { Handle::Orders(process.into()) } else { Handle::Process(PidFd(process)) };
        let errors =
            Some(errors.into()).filter(|_| !spawn.terminal.is_some_and(|terminal| terminal.takes_stderr));
        Ok(Process {
            streams: Streams { input: input.into(), output: output.into(), errors },
            waiter: Waiter { pid, process, status: status.into() },
        })
    }

    /// Kills one of its commands, and the rest of that process group.
    pub fn kill_group(&self, command: &Waiter) {
        if self.is_walled || self.ask::<0>(&ToInit::Kill(command.pid)).is_err() {
            command.kill();
        }
    }

    /// Starts to report the host's programs. Call it once, before the first command. From then on, no program
    /// starts unless the result is being read.
    pub fn execs(&self) -> Setup<Execs> {
        let ((), [listener]) = self.ask(&ToInit::Execs)?;
        Ok(Execs {
            listener,
            is_relayed: self.is_walled,
            init: self.init.number(),
            spawning: self.spawning.clone(),
        })
    }

    /// An unconnected TCP socket in the host's own network namespace.
    pub fn socket(&self, ipv6: bool) -> io::Result<OwnedFd> {
        self.ask(&ToInit::Socket { ipv6 }).map(|((), [socket])| socket).map_err(io::Error::other)
    }

    /// Where such a socket must connect, to reach one of the host's [`Self::listeners`].
    pub fn way_to(&self, address: SocketAddr) -> Setup<SocketAddr> {
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        channel.ask(&ToInit::WayTo(address)).map(|(address, [])| address)
    }

    /// The addresses on which the host listens on `port`. Asking makes no connection to it.
    pub fn listeners(&self, port: u16, udp: bool) -> Setup<Vec<IpAddr>> {
        let channel = self.channel.lock().unwrap_or_else(PoisonError::into_inner);
        channel.ask(&ToInit::Listeners { port, udp }).map(|(addresses, [])| addresses)
    }

    fn ask<const N: usize>(&self, request: &ToInit) -> Setup<((), [OwnedFd; N])> {
        self.channel.lock().unwrap_or_else(PoisonError::into_inner).ask(request)
    }

    /// The processes and threads that gVisor last had, which the machine does not see. It waits for nothing.
    pub fn guest_tasks(&self) -> u64 {
        let channel = self.channel.try_lock().ok().filter(|_| self.is_walled);
        channel
            .and_then(|channel| channel.ask(&ToInit::GuestTasks).ok())
            .map_or(0, |(count, []): (u32, _)| count.into())
    }

    /// Whether some process in the host is at work now, or waits for the disk or for its `exec` to be recorded.
    pub fn is_busy(&self) -> bool {
        let mut left = Vec::from_iter(self.init.number().map(|init| init.to_string()));
        while let Some(process) = left.pop() {
            let read =
                |file: &str| std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap_or_default();
            let works =
                read("stat").rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']));
            if works || read("wchan").starts_with("seccomp") {
                return true;
            }
            left.extend(read(&format!("task/{process}/children")).split_whitespace().map(str::to_owned));
        }
        false
    }

    /// Stops every process in the host, or lets them all go on.
    pub fn pause(&self, is_paused: bool) -> Setup<()> {
        self.ask::<0>(&ToInit::Pause(is_paused)).map(drop)
    }

    /// Kills every process in the host, without waiting.
    pub fn kill(&self) {
        _ = self.init.kill();
    }

    /// True once none of the host's processes is left.
    pub fn ended_within(&self, timeout: Duration) -> bool {
        self.init.ended_within(timeout)
    }
}

/// A command that has been started.
pub struct Process {
    pub streams: Streams,
    pub waiter: Waiter,
}

/// The supervisor's ends of a command's streams. With a terminal, `input` and `output` are both its master.
pub struct Streams {
    pub input: File,
    pub output: File,
    pub errors: Option<File>,
}

enum Handle {
    Process(PidFd),
    /// A pipe for orders to a guest's init.
    Orders(File),
}

/// Waits for a command, or kills it.
pub struct Waiter {
    /// The process's number as the host's init knows it.
    pid: i32,
    process: Handle,
    /// The host's init writes the wait status here.
    status: File,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Status(u8),
    Signal(i32),
    /// The host's init died first, and the kernel killed the process with it.
    WithHost,
}

impl Waiter {
    /// Waits for the command to end, and says whether it has.
    pub fn ends_within(&self, timeout: Duration) -> bool {
        readable_within(self.status.as_fd(), Some(timeout))
    }

    /// Kills the command, without waiting.
    pub fn kill(&self) {
        _ = match &self.process {
            Handle::Process(process) => process.kill(),
            Handle::Orders(orders) => { orders }.write_all(&KILL),
        };
    }

    /// Waits for the command to end.
    pub fn wait(mut self) -> Exit {
        let mut bytes = [0; 4];
        match self.status.read_exact(&mut bytes).map(|()| i32::from_le_bytes(bytes)) {
            Ok(status) if libc::WIFEXITED(status) => Exit::Status(libc::WEXITSTATUS(status) as u8),
            Ok(status) => Exit::Signal(libc::WTERMSIG(status)),
            Err(_) => Exit::WithHost,
        }
    }
}
