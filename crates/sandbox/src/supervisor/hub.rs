//! The supervisor's handle on the hub and the meter.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::host::{Host, UnreadyHost};
use super::launch::{EXIT_TIMEOUT, Launcher, reap};
use crate::channel::Channel;
use crate::error::{Setup, SetupError, Step};
use crate::pidfd::PidFd;
use crate::spec::{HostSpec, Link, RangeSpec, Room, ToHub, ToLauncher, ToMeter, Usage};
use crate::tap::Tap;

/// Before this release, `RLIMIT_NPROC` counted all of a user's processes and not a namespace's.
const OLDEST_KERNEL: [u32; 2] = [5, 14];

/// The root of a range. Dropping it kills every process in the range, and waits for them.
pub struct Hub {
    channel: Mutex<Channel>,
    process: PidFd,
}

impl Hub {
    /// Starts a range's hub and its meter. The hub holds a POSIX lock on `lock` for as long as it lives, by
    /// which others can find it.
    pub fn launch(launcher: Launcher, spec: RangeSpec, lock: BorrowedFd<'_>) -> Setup<(Self, Tap, Meter)> {
        check_kernel()?;
        let (channel, process) = launcher.launch(&ToLauncher::Range(spec), &[lock])?;
        let hub = Self { channel: Mutex::new(channel), process };
        let ((), [tap, meter]) = hub.channel.lock().unwrap_or_else(PoisonError::into_inner).reply()?;
        Ok((hub, Tap::new(tap), Meter(meter.into())))
    }

    /// Returns once the host has its link. It then goes on to build itself.
    pub fn start(&self, spec: &HostSpec) -> Setup<UnreadyHost> {
        let request = ToHub::Start(spec.clone().into());
        let (number, [init, channel]) =
            self.channel.lock().unwrap_or_else(PoisonError::into_inner).ask(&request)?;
        Ok(UnreadyHost::new(PidFd(init), number, channel.into(), spec))
    }

    /// Opens a tap that gets every packet, whole and once. Call it before any host has a command.
    pub fn capture(&self) -> Setup<Tap> {
        self.ask(&ToHub::Capture).map(|((), [socket])| Tap::new(socket))
    }

    /// A listener that only the host on `link` can reach.
    pub fn listen(&self, link: Link, address: SocketAddr) -> io::Result<TcpListener> {
        self.bind(link, address, true).map(TcpListener::from)
    }

    /// A UDP socket that only the host on `link` can reach.
    pub fn bind_udp(&self, link: Link, address: SocketAddr) -> io::Result<UdpSocket> {
        self.bind(link, address, false).map(UdpSocket::from)
    }

    fn bind(&self, link: Link, address: SocketAddr, stream: bool) -> io::Result<OwnedFd> {
        let ((), [socket]) = self.ask(&ToHub::Bind { link, address, stream }).map_err(io::Error::other)?;
        Ok(socket)
    }

    fn ask<const N: usize>(&self, request: &ToHub) -> Setup<((), [OwnedFd; N])> {
        self.channel.lock().unwrap_or_else(PoisonError::into_inner).ask(request)
    }

    /// Kills the whole range, without waiting.
    pub fn kill(&self) {
        _ = self.process.kill();
    }

    /// Kills the whole range. True once none of its processes is left.
    pub fn end(&self) -> bool {
        self.kill();
        reap(&self.process, EXIT_TIMEOUT)
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.end();
    }
}

fn check_kernel() -> Setup<()> {
    let release = rustix::system::uname().release().to_string_lossy().into_owned();
    let version: Vec<u32> = release.split(['.', '-']).take(2).filter_map(|part| part.parse().ok()).collect();
    if version.as_slice() < OLDEST_KERNEL.as_slice() {
        return Err(SetupError::new(format!("build a range on Linux {release}"), "it needs 5.14 or later"));
    }
    Ok(())
}

/// Measures the range from inside it, where no permission can hide anything.
pub struct Meter(Channel);

impl Meter {
    /// Waits for one `pause`, and for more while no process of the range runs, up to about `longest`. It
    /// returns at once when `ended` is readable.
    pub fn rest(&self, ended: BorrowedFd<'_>, pause: Duration, longest: Duration) -> Setup<()> {
        self.0.send(&ToMeter::Rest { pause, longest }, &[ended]).step("reach the range's meter")?;
        self.0.reply().map(|((), [])| ())
    }

    /// Memory is measured only against a `memory_limit`.
    pub fn usage(&self, memory_limit: Option<u64>) -> Setup<Usage> {
        self.0.ask(&ToMeter::Usage { memory_limit }).map(|(usage, [])| usage)
    }

    /// Kills the host's largest process if the host uses more than `limit` bytes, and says whether it did.
    pub fn trim(&self, host: &Host, limit: u64) -> Setup<bool> {
        let request = ToMeter::Trim { init: host.number_in_range, folder: host.folder.clone(), limit };
        self.0.ask(&request).map(|(has_killed, [])| has_killed)
    }

    /// What is wrong with the range's links, routes and confinement. Call it only while no host is being built.
    pub fn flaws(&self) -> Setup<Vec<String>> {
        self.0.ask(&ToMeter::Flaws).map(|(flaws, [])| flaws)
    }

    /// What the range's files take, deleted ones that are still open included.
    pub fn disk(&self) -> Setup<Room> {
        self.0.ask(&ToMeter::Disk).map(|(room, [])| room)
    }
}
