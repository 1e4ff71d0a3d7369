//! The warden: stands where a host's init would, runs the guest, and answers the supervisor for it.
//!
//! Whatever breaks out of the guest finds itself in an ordinary host.

use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::mount::{MountFlags, mount_move};
use rustix::termios::{OptionalActions, tcgetattr, tcgetwinsize, tcsetattr};

use super::init;
use super::steps::root::{self, Mounted};
use super::steps::staging::{NEW_ROOT, PLAIN, SPARE, Staging, mount};
use super::steps::{devices, network, shown};
use super::tiers::protocol::{
    self, ERRORS, GUEST_ROOT, INPUT, ORDERS, OUTPUT, STATUS, Start, Started, TASKS, ToGuest,
};
use super::tiers::streams::Line;
use super::tiers::threads::{lock, thread};
use super::tiers::{gvisor, qemu};
use crate::channel::Channel;
use crate::error::{Setup, SetupError, Step};
use crate::spec::{HostSpec, Spawn, ToInit};
use crate::{Ids, Tier, Wall, readable_within};

/// This is shorter than the supervisor's own wait, so that the supervisor hears why the guest did not start.
const BOOT_TIMEOUT: Duration = Duration::from_secs(50);
const RESIZE_INTERVAL: Duration = Duration::from_millis(100);
/// Each connection takes two threads here.
const MAX_CONNECTIONS: usize = 512;

#[derive(Clone)]
struct Warden {
    line: Line,
    guest: Arc<Mutex<Channel>>,
    next: Arc<AtomicU32>,
    tasks: Arc<AtomicU32>,
}

/// Returns when the supervisor has gone, which ends the host.
pub(crate) fn main(
    channel: &Channel,
    host: &HostSpec,
    wall: &Wall,
    staging: &Staging<'_>,
    ids: &Ids,
) -> io::Result<()> {
    crate::sys::reset_signals();
    let (log, printed) = io::pipe()?;
    let warden = match Warden::start(host, wall, staging, ids, printed.into()) {
        Ok(warden) => warden,
        Err(error) => return channel.fail(error.with_more(&runtime_output(&log))),
    };
    thread(move || _ = io::copy(&mut &log, &mut io::sink()))?;
    channel.answer(Ok(((), Vec::new())))?;
    loop {
        match channel.receive()?.0 {
            ToInit::Spawn(spawn) => channel.answer(warden.spawn(spawn).map(|fds| (0, fds))),
            ToInit::Socket { ipv6 } => {
                channel.answer(init::socket(ipv6).map(|fd| ((), vec![fd])).step("make a socket"))
            }
            ToInit::Listeners { port, udp } => channel.answer(
                warden
                    .ask::<Vec<std::net::IpAddr>>(&ToGuest::Listeners { port, udp })
                    .map(|found| (found, vec![])),
            ),
            ToInit::Execs => channel.answer(warden.execs().map(|fd| ((), vec![fd]))),
            ToInit::WayTo(address) => channel
                .answer(warden.way_to(address).map(|way| (way, vec![])).step("make a way into the guest")),
            ToInit::GuestTasks => channel.answer(Ok((warden.tasks.load(Ordering::SeqCst), vec![]))),
            ToInit::Pause(is_paused) => {
                crate::sys::pause_all(is_paused);
                channel.answer(Ok(((), vec![])))
            }
            ToInit::Kill(_) => channel.fail(SetupError::new("kill a command", "that takes its orders")),
        }?;
    }
}

/// The first lines that runsc or QEMU has printed, for an error message.
fn runtime_output(mut log: &PipeReader) -> String {
    let mut bytes = vec![0; 64 << 10];
    let length =
        readable_within(log.as_fd(), Some(Duration::ZERO)).then(|| log.read(&mut bytes).ok()).flatten();
    bytes.truncate(length.unwrap_or(0));
    String::from_utf8_lossy(&bytes).lines().take(8).map(|line| format!("\n    {}", line.trim())).collect()
}

/// Lays the host's files at [`GUEST_ROOT`] of a root that has what the runtime needs.
fn enter(host: &HostSpec, wall: &Wall, staging: &Staging<'_>, ids: &Ids) -> Setup<Vec<PathBuf>> {
    let other = host.image.as_ref().filter(|image| ids.count() > 1 && (image.uid, image.gid) != (0, 0));
    let writable = root::assemble(
        host,
        staging,
        other.map(|image| (wall.first_id() + image.uid, wall.first_id() + image.gid)),
    )?;
    let (root, spare) = (Path::new(NEW_ROOT), Path::new(SPARE));
    let wrap = || {
        if host.image.is_none() {
            rustix::mount::mount_remount(root, PLAIN | MountFlags::BIND | MountFlags::RDONLY, "")?;
        }
        mount("tmpfs", spare, PLAIN, "mode=755,size=4m,nr_inodes=4096")?;
        ["guest", "dev", "tmp"].into_iter().try_for_each(|folder| fs::create_dir(spare.join(folder)))?;
        mount_move(root, spare.join("guest"))?;
        mount_move(spare, root)?;
        devices::make()?;
        if wall.tier == Tier::Kvm {
            File::create(root.join("dev/kvm"))?;
            rustix::mount::mount_bind(crate::spec::KVM, root.join("dev/kvm"))?;
        }
        root::proc(root, &root::MASKED)?;
        if wall.tier == Tier::Gvisor {
            // runsc can mount a /proc of its own only while some other has no part covered.
            fs::create_dir(root.join("sys/proc"))?;
            root::proc(&root.join("sys"), &[])?;
            // It takes a network namespace with these settings for the machine's own, and newer kernels show them in all.
            mount("tmpfs", &root.join("proc/sys/net/core"), PLAIN | MountFlags::RDONLY, "")?;
        }
        Ok::<_, io::Error>(())
    };
    wrap().step("mount the warden's root")?;
    shown::show(&wall.view, staging)?;
    root::pivot(false).step("enter the warden's root")?;
    Ok(writable)
}

impl Warden {
    fn start(host: &HostSpec, wall: &Wall, staging: &Staging<'_>, ids: &Ids, log: OwnedFd) -> Setup<Self> {
        let wire = match wall.tier {
            Tier::Gvisor => network::configure_for_gvisor(host).map(|()| None),
            _ => network::configure_for_vm(host),
        };
        let wire = wire.step("set up a host's network")?;
        let writable = enter(host, wall, staging, ids)?;
        let own = writable
            .iter()
            .map(|folder| Path::new(GUEST_ROOT).join(folder.strip_prefix("/").unwrap_or(folder)));
        let (mounted, step) =
            (Mounted { writable: own.collect() }, format!("start {}", wall.program.display()));
        let greeted = |mut started: Started| {
            let has_spoken = readable_within(started.from.as_fd(), Some(BOOT_TIMEOUT))
                && started.from.read_exact(&mut [0]).is_ok();
            has_spoken.then_some(started).ok_or_else(|| SetupError::new(&step, "its guest did not answer"))
        };
        let Started { from, mut to } = if wall.tier == Tier::Gvisor {
            // runsc needs to mount, and then confines each of its own processes.
            let started = greeted(gvisor::start(host, wall, &writable, log).step(&step)?)?;
            mounted.confine_as(false).map(|_| started)?
        } else {
            mounted.confine_as(host.image.is_some() || host.user == crate::User::Root)?;
            greeted(qemu::start(wall, wire, log).step(&step)?)?
        };
        let tasks = Arc::<AtomicU32>::default();
        let connect = || {
            let start = Start { host: host.clone(), ids: ids.clone(), writable };
            to.write_all(&[serde_json::to_vec(&start)?, vec![b'\n']].concat())?;
            let line = Line::new(to);
            let guest = protocol::requests(&line)?;
            let ((mut counts, sink), tasks, mut count) = (io::pipe()?, tasks.clone(), [0; 4]);
            line.receive(TASKS, sink.into())?;
            thread(move || {
                while counts.read_exact(&mut count).is_ok() {
                    tasks.store(u32::from_le_bytes(count), Ordering::SeqCst);
                }
            })?;
            line.listen(io::BufReader::new(from)).map(|()| (line, guest))
        };
        let (line, guest) = connect().step(&step)?;
        let ((), []) = guest.reply()?;
        Ok(Self { line, guest: Arc::new(Mutex::new(guest)), next: Arc::new((TASKS + 1).into()), tasks })
    }

    fn ask<T: serde::de::DeserializeOwned>(&self, request: &ToGuest) -> Setup<T> {
        lock(&self.guest).ask(request).map(|(answer, [])| answer)
    }

    fn numbers(&self) -> u32 {
        self.next.fetch_add(ORDERS + 1, Ordering::SeqCst)
    }

    /// The supervisor gets pipes, or a terminal, that behave as an ordinary init's do.
    fn spawn(&self, spawn: Spawn) -> Setup<Vec<OwnedFd>> {
        let (first, line, step) = (self.numbers(), &self.line, "make a command's streams");
        let ([input, output, errors], ours) = init::streams(spawn.terminal).step(step)?;
        let ((status, report), (orders, give_orders)) = (io::pipe().step(step)?, io::pipe().step(step)?);
        let terminal = spawn.terminal.map(|_| input.try_clone()).transpose().step(step)?;
        let prepare = || {
            if let Some(terminal) = &terminal {
                // The guest's own terminal does the echoing.
                let mut settings = tcgetattr(terminal)?;
                settings.make_raw();
                tcsetattr(terminal, OptionalActions::Now, &settings)?;
            }
            line.receive(first + OUTPUT, output)?;
            line.receive(first + ERRORS, errors)?;
            line.receive(first + STATUS, report.into())
        };
        let running = prepare().step(step)?;
        self.ask::<()>(&ToGuest::Spawn(first, spawn))
            .inspect_err(|_| (OUTPUT..=STATUS).for_each(|one| line.forget(first + one)))?;
        let connect = || {
            line.send(first + INPUT, input)?;
            line.send(first + ORDERS, orders.into())?;
            let (Some(terminal), mut give_orders) = (terminal, give_orders.try_clone()?) else {
                return Ok(());
            };
            let watch = move || {
                let mut known = None;
                while let Some(size) = tcgetwinsize(&terminal).ok().filter(|_| !running.is_finished()) {
                    let order =
                        [size.ws_row.min(u16::MAX - 1).to_le_bytes(), size.ws_col.to_le_bytes()].concat();
                    if known.replace(order.clone()).as_ref() != Some(&order) {
                        _ = give_orders.write_all(&order);
                    }
                    std::thread::sleep(RESIZE_INTERVAL);
                }
            };
            thread(watch).map(drop)
        };
        connect().step(step)?;
        Ok([give_orders.into(), status.into()].into_iter().chain(ours).collect())
    }

    fn execs(&self) -> Setup<OwnedFd> {
        let (stream, (lines, sink)) = (self.numbers(), io::pipe().step("make a pipe")?);
        self.line.receive(stream, sink.into()).step("listen for execs")?;
        self.ask::<()>(&ToGuest::Execs(stream)).inspect_err(|_| self.line.forget(stream))?;
        Ok(lines.into())
    }

    /// A port of the warden's loopback, whose connections the guest makes again to `address`.
    fn way_to(&self, address: SocketAddr) -> io::Result<SocketAddr> {
        let (listener, own) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?, self.clone());
        let way = listener.local_addr()?;
        thread(move || {
            let mut open: Vec<std::thread::JoinHandle<()>> = Vec::new();
            for client in listener.incoming().flatten() {
                open.retain(|connection| !connection.is_finished());
                let (stream, client) = (own.numbers(), (client.set_nodelay(true), OwnedFd::from(client)).1);
                let sink = client.try_clone().ok().filter(|_| open.len() < MAX_CONNECTIONS);
                let Some(receiving) = sink.and_then(|sink| own.line.receive(stream, sink).ok()) else {
                    continue;
                };
                open.push(receiving);
                if own.ask::<()>(&ToGuest::Connect(stream, address)).is_err()
                    || own.line.send(stream, client).is_err()
                {
                    own.line.forget(stream);
                }
            }
        })?;
        Ok(way)
    }
}
