//! The hub's process: PID 1 of the range. It starts hosts, and makes sockets for the supervisor.
//!
//! It handles no traffic and reads nothing that a host wrote.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::FlockOperation;
use rustix::net::{AddressFamily, SocketFlags, SocketType, sockopt};
use rustix::process::{PidfdFlags, Signal};

use super::steps::folders;
use super::steps::id_maps::{map_host, map_warden};
use super::steps::identity::{leave_groups, limit_tasks, take_range_identity};
use super::steps::network::HubNetwork;
use super::steps::staging::{Opened, Staging, Trees};
use crate::channel::Channel;
use crate::error::{Setup, SetupError, Step};
use crate::spec::{HostSpec, Link, RangeSpec, ToHub};
use crate::sys::{self, SingleThreaded};

const HOST_NAMESPACES: libc::c_int = libc::CLONE_NEWUSER
    | libc::CLONE_NEWNS
    | libc::CLONE_NEWPID
    | libc::CLONE_NEWNET
    | libc::CLONE_NEWIPC
    | libc::CLONE_NEWUTS
    | libc::CLONE_NEWCGROUP;

struct Hub<'a> {
    single_thread: SingleThreaded,
    spec: &'a RangeSpec,
    staging: Staging<'a>,
    network: HubNetwork,
}

/// Returns when the supervisor has gone, which ends the range.
pub(super) fn main(
    single_thread: SingleThreaded,
    channel: &Channel,
    spec: &RangeSpec,
    trees: &Trees,
    lock: BorrowedFd<'_>,
) -> io::Result<()> {
    let (hub, fds) = match Hub::build(single_thread, spec, trees, lock) {
        Ok(built) => built,
        Err(error) => return channel.fail(error.in_namespaces()),
    };
    channel.answer(Ok(((), fds)))?;
    loop {
        let give = |socket: Setup<OwnedFd>| channel.answer(socket.map(|fd| ((), vec![fd])));
        match channel.receive()?.0 {
            ToHub::Start(host) => channel.answer(hub.start(&host).map_err(SetupError::in_namespaces)),
            ToHub::Capture => give(crate::tap::open(true).step("open a packet socket")),
            ToHub::Bind { link, address, stream } => {
                give(bind(link, address, stream).step(format_args!("listen on {address} in the hub")))
            }
        }?;
    }
}

impl<'a> Hub<'a> {
    fn build(
        single_thread: SingleThreaded,
        spec: &'a RangeSpec,
        trees: &Trees,
        lock: BorrowedFd<'_>,
    ) -> Setup<(Self, Vec<OwnedFd>)> {
        rustix::fs::fcntl_lock(lock, FlockOperation::NonBlockingLockExclusive)
            .step("lock the run's folder")?;
        let opened = Opened::open(spec, trees)?;
        take_range_identity(&spec.ids, spec.uses_kvm).step("take the range's ids")?;
        // This is set after the change of ids, which would clear it.
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))
            .step("tie the range to its supervisor")?;
        sys::ignore_children();
        let staging = Staging::build(spec, &opened)?;
        let network = HubNetwork::build(spec.routing.as_ref())?;
        let tap = crate::tap::open(false).step("open the hub's packet socket")?;
        let (meter, far) = Channel::pair().step("start the meter")?;
        single_thread
            .fork(0, &[far.as_fd()], || super::meter::main(&far).is_err().into())
            .step("start the meter")?;
        limit_tasks(spec.max_tasks).step("limit the number of processes")?;
        Ok((Self { single_thread, spec, staging, network }, vec![tap, meter.into()]))
    }

    /// Gives the number that the host's init has in the range, with a handle on it and its channel.
    fn start(&self, host: &HostSpec) -> Setup<(i32, Vec<OwnedFd>)> {
        folders::make_scratch(host, self.spec.max_shared_memory).step("mount a host's folders in memory")?;
        let (near, far) = Channel::pair().step("make a channel to the host")?;
        let (go, mut give_go) = io::pipe().step("make a pipe")?;
        let init = || {
            (&go)
                .read_exact(&mut [0])
                .and_then(|()| {
                    if self.spec.uses_kvm && !host.uses_kvm() { leave_groups(&self.spec.ids) } else { Ok(()) }
                })
                .and_then(|()| match &host.wall {
                    Some(wall) => super::warden::main(&far, host, wall, &self.staging, &self.spec.ids),
                    None => super::init::main(&far, host, &self.staging),
                })
                .is_err()
                .into()
        };
        let pid = self
            .single_thread
            .fork(HOST_NAMESPACES, &[far.as_fd(), go.as_fd()], init)
            .step("create a host's namespaces")?;
        let process = rustix::process::pidfd_open(pid, PidfdFlags::empty()).step("watch a host's init")?;
        match &host.wall {
            Some(wall) => map_warden(&self.spec.ids, pid, wall.first_id()),
            None => map_host(&self.spec.ids, pid, host, 0),
        }
        .step("map a host's ids")?;
        if let Some(link) = host.link {
            self.network.plug(link, &host.addresses, pid).step("link a host to the hub with a veth pair")?;
            if host.wall.is_some() {
                self.network.stop_offloading(link).step("set up the link of a host behind a wall")?;
            }
        }
        give_go.write_all(&[1]).step("start a host's init")?;
        Ok((pid.as_raw_pid(), vec![process, near.into()]))
    }
}

fn bind(link: Link, address: SocketAddr, stream: bool) -> io::Result<OwnedFd> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let kind = if stream { SocketType::STREAM } else { SocketType::DGRAM };
    let socket = rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    sys::bind_to_link(&socket, link.index())?;
    sockopt::set_ip_freebind(&socket, true)?;
    rustix::net::bind(&socket, &address)?;
    if stream {
        rustix::net::listen(&socket, 4096)?;
    } else {
        sockopt::set_socket_recv_buffer_size(&socket, 4 << 20)?;
    }
    Ok(socket)
}
