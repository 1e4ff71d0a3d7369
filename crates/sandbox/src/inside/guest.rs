//! A guest's first process. It starts an ordinary init, as the hub would, and stands in for the supervisor there.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use rustix::event::{PollFd, PollFlags};
use rustix::process::{Gid, Pid, Uid, WaitOptions};
use rustix::termios::{Winsize, tcsetwinsize};

use super::init;
use super::steps::confine::Confined;
use super::steps::netlink::Netlink;
use super::steps::root::{self, Mounted};
use super::steps::{id_maps, identity, network, powers};
use super::tiers::protocol::{self, ERRORS, INPUT, ORDERS, OUTPUT, STATUS, Start, TASKS, ToGuest};
use super::tiers::streams::{Line, Outflow};
use super::tiers::threads::{lock, thread};
use super::tiers::{gvisor, vm_boot};
use crate::channel::Channel;
use crate::error::{Setup, SetupError, Step};
use crate::execs::Execs;
use crate::spec::{KILL, Spawn, ToInit};
use crate::sys::SingleThreaded;

struct Guest {
    line: Line,
    init: Mutex<Channel>,
    pid: Pid,
    is_a_vm: bool,
    spawning: Arc<AtomicBool>,
    execs: OnceLock<Arc<Outflow>>,
}

/// Returns only with the host's end.
pub(crate) fn main() -> io::Result<()> {
    let is_a_vm = std::env::args_os().nth(2).is_some();
    let (from, mut to) = if is_a_vm {
        vm_boot::boot().and_then(|port| Ok((port.try_clone()?, port)))?
    } else {
        let own = |fd: std::os::fd::BorrowedFd<'_>| fd.try_clone_to_owned().map(File::from);
        let (ends, null) =
            ((own(io::stdin().as_fd())?, own(io::stdout().as_fd())?), File::open("/dev/null")?);
        rustix::stdio::dup2_stdin(&null).and_then(|()| rustix::stdio::dup2_stdout(&null)).map(|()| ends)?
    };
    to.write_all(&[0])?;
    let (mut from, mut text) = (BufReader::with_capacity(64 << 10, from), String::new());
    from.read_line(&mut text)?;
    let (started, line) = (start_init(&serde_json::from_str(&text)?, is_a_vm), Line::new(to));
    let warden = protocol::requests(&line)?;
    line.listen(from)?;
    let (pid, init) = match started {
        Ok(started) => started,
        Err(error) => return warden.fail(error).and_then(|()| warden.receive::<()>().map(drop)),
    };
    thread(move || {
        std::process::exit(rustix::process::waitpid(Some(pid), WaitOptions::empty()).is_ok().into())
    })?;
    let guest = Arc::new(Guest {
        line,
        init: init.into(),
        pid,
        is_a_vm,
        spawning: Arc::default(),
        execs: OnceLock::new(),
    });
    if !is_a_vm {
        let (counts, sink) = io::pipe()?;
        guest.line.send(TASKS, counts.into())?;
        thread(move || gvisor::count_tasks(sink))?;
    }
    let done = |result: Setup<()>| warden.answer(result.map(|()| ((), vec![])));
    done(Ok(()))?;
    loop {
        match warden.receive()?.0 {
            ToGuest::Spawn(first, spawn) => done(guest.spawn(first, spawn)),
            ToGuest::Execs(stream) => done(guest.execs(stream)),
            ToGuest::Connect(stream, address) => done(guest.connect(stream, address)),
            ToGuest::Listeners { port, udp } => {
                let found = lock(&guest.init).ask::<Vec<IpAddr>, 0>(&ToInit::Listeners { port, udp });
                warden.answer(found.map(|(found, [])| (found, vec![])))
            }
        }?;
    }
}

fn start_init(start: &Start, is_a_vm: bool) -> Setup<(Pid, Channel)> {
    let (Start { host, ids, .. }, step) = (start, "start the guest's init");
    let wall = host.wall.as_ref().ok_or_else(|| SetupError::new(step, "it has no wall"))?;
    if is_a_vm {
        vm_boot::enter(start).step("mount the host's files in the VM")?;
        rustix::system::sethostname(host.hostname.as_bytes()).step("name a host")?;
        identity::limit_tasks(wall.tasks).step("limit the number of processes")?;
    }
    let single_thread = SingleThreaded::check().step(step)?;
    let build = || {
        if !is_a_vm {
            gvisor::enter(single_thread, start).step("give the host its processes and its users")?;
            return Confined::under_gvisor(host);
        }
        let (uid, gid) = if host.image.is_some() && ids.count() > 1 { (0, 0) } else { host.ids() };
        let (uid, gid) = (Uid::from_raw(uid), Gid::from_raw(gid));
        rustix::thread::set_thread_res_gid(gid, gid, gid)
            .and_then(|()| rustix::thread::set_thread_res_uid(uid, uid, uid))
            .step("take the host's ids")?;
        root::proc(Path::new("/"), &[]).step("mount a private /proc")?;
        network::configure_host(host).step("set up a host's network")?;
        powers::tune(host)?;
        Mounted { writable: vec!["/".into()] }.confine(host)
    };
    let flags = libc::CLONE_NEWPID
        | if is_a_vm { libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWNET } else { 0 };
    let ((near, far), (go, mut give_go)) = (Channel::pair().step(step)?, io::pipe().step(step)?);
    let init = || (&go).read_exact(&mut [0]).and_then(|()| init::serve(&far, host, build)).is_err().into();
    let pid = single_thread.fork(flags, &[far.as_fd(), go.as_fd()], init).step(step)?;
    drop(far);
    if is_a_vm {
        id_maps::map_host(ids, pid, host, wall.first_id()).step("map a host's ids")?;
    }
    if is_a_vm && host.link.is_some() {
        Netlink::open()
            .and_then(|netlink| netlink.hand_over(network::HOST_END, pid))
            .step("give the host its link")?;
    }
    give_go.write_all(&[1]).step(step)?;
    let ((), []) = near.reply()?;
    Ok((pid, near))
}

impl Guest {
    fn spawn(self: &Arc<Self>, first: u32, spawn: Spawn) -> Setup<()> {
        self.spawning.store(true, Ordering::SeqCst);
        let reply = lock(&self.init).ask(&ToInit::Spawn(spawn.clone()));
        self.spawning.store(false, Ordering::SeqCst);
        let (pid, [status, input, output, errors]): (i32, _) = reply?;
        let connect = || {
            let (line, own, terminal) =
                (&self.line, self.clone(), spawn.terminal.map(|_| input.try_clone()).transpose()?);
            let ((orders, new_orders), (reported, mut report)) = (io::pipe()?, io::pipe()?);
            line.receive(first + INPUT, input)?;
            line.receive(first + ORDERS, new_orders.into())?;
            line.send(first + STATUS, reported.into())?;
            let flows = [line.send(first + OUTPUT, output)?, line.send(first + ERRORS, errors)?];
            thread(move || {
                own.obey(pid, &status, orders, terminal);
                // Once it has the status, the supervisor may end the host.
                for flow in flows.iter().chain(own.execs.get()) {
                    flow.drain();
                }
                if own.is_a_vm {
                    rustix::fs::sync();
                }
                _ = io::copy(&mut File::from(status), &mut report);
            })
        };
        connect().map(drop).step("pass on a command's streams")
    }

    /// Carries out the warden's orders about a command, until the command has ended.
    fn obey(&self, pid: i32, status: &OwnedFd, mut orders: io::PipeReader, terminal: Option<OwnedFd>) {
        loop {
            let (mut fds, mut order) =
                ([PollFd::new(status, PollFlags::IN), PollFd::new(&orders, PollFlags::IN)], [0; 4]);
            _ = rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, None));
            if !fds[0].revents().is_empty() || orders.read_exact(&mut order).is_err() {
                crate::readable_within(status.as_fd(), None);
                return;
            }
            match (order, &terminal) {
                (KILL, _) => _ = lock(&self.init).ask::<(), 0>(&ToInit::Kill(pid)),
                ([a, b, c, d], Some(terminal)) => {
                    let (ws_row, ws_col) = (u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]));
                    _ = tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 });
                }
                _ => {}
            }
        }
    }

    fn execs(&self, stream: u32) -> Setup<()> {
        let step = "listen for execs";
        if !self.is_a_vm {
            return Err(SetupError::new(step, "gVisor does not report them"));
        }
        let ((), [listener]) = lock(&self.init).ask(&ToInit::Execs)?;
        let execs = Execs {
            listener,
            is_relayed: false,
            init: Some(self.pid.as_raw_pid() as u32),
            spawning: self.spawning.clone(),
        };
        let ((lines, mut sink), never_done) = (io::pipe().step(step)?, io::pipe().step(step)?);
        _ = self.execs.set(self.line.send(stream, lines.into()).step(step)?);
        let relay = move || {
            let (done, _open) = never_done;
            _ = execs.read_until(&done, |exec| {
                _ = sink.write_all(format!("{}\n", serde_json::json!(exec)).as_bytes())
            });
        };
        thread(relay).map(drop).step(step)
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "within the host, for a connection that the dialler has made"
    )]
    fn connect(&self, stream: u32, address: SocketAddr) -> Setup<()> {
        let ((), [socket]) = lock(&self.init).ask(&ToInit::Socket { ipv6: address.is_ipv6() })?;
        let connect = || {
            rustix::io::ioctl_fionbio(&socket, false)?;
            rustix::net::sockopt::set_tcp_nodelay(&socket, true)?;
            rustix::net::connect(&socket, &address)?;
            self.line.join(stream, socket)
        };
        connect().step("connect to the service")
    }
}
