//! A host's init: builds the host, confines itself, then starts commands and reaps them.

use std::collections::HashMap;
use std::io::{self, PipeWriter, Write};
use std::os::fd::OwnedFd;
use std::process::Command;

use rustix::event::{PollFd, PollFlags};
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions};
use rustix::pty::OpenptFlags;
use rustix::termios::Winsize;

use super::steps::confine::Confined;
use super::steps::root::{self, is_another};
use super::steps::staging::Staging;
use super::steps::{network, powers, seccomp};
use crate::channel::Channel;
use crate::error::{Setup, SetupError, Step};
use crate::spec::{HostSpec, ImageRoot, Spawn, Terminal, ToInit};
use crate::{Account, sys};

struct Init<'a> {
    host: &'a HostSpec,
    confined: Confined,
    /// Where to report each command's end.
    commands: HashMap<Pid, PipeWriter>,
}

/// Returns when the supervisor has gone, which ends the host.
pub(super) fn main(channel: &Channel, host: &HostSpec, staging: &Staging<'_>) -> io::Result<()> {
    serve(channel, host, || build(host, staging).map_err(SetupError::in_namespaces))
}

/// Has `build` make and confine the host, and then answers the supervisor's requests.
pub(super) fn serve(
    channel: &Channel,
    host: &HostSpec,
    build: impl FnOnce() -> Setup<Confined>,
) -> io::Result<()> {
    // PID 1 gets only the signals that it handles. With no handler, nothing in the host can signal it.
    sys::reset_signals();
    let exits = sys::child_signals()?;
    let mut init = match build() {
        Ok(confined) => Init { host, confined, commands: HashMap::new() },
        Err(error) => return channel.fail(error),
    };
    channel.answer(Ok(((), Vec::new())))?;
    loop {
        let mut fds = [PollFd::new(channel, PollFlags::IN), PollFd::new(&exits, PollFlags::IN)];
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, None))?;
        _ = rustix::io::read(&exits, &mut [0; 1024]);
        init.reap();
        if !fds[0].revents().is_empty() {
            match channel.receive()?.0 {
                ToInit::Spawn(spawn) => channel.answer(init.spawn(&spawn)),
                ToInit::WayTo(address) => channel.answer(Ok((address, vec![]))),
                ToInit::GuestTasks => channel.answer(Ok((0, vec![]))),
                ToInit::Pause(is_paused) => {
                    sys::pause_all(is_paused);
                    channel.answer(Ok(((), vec![])))
                }
                ToInit::Kill(pid) => {
                    let pid = Pid::from_raw(pid).filter(|pid| init.commands.contains_key(pid));
                    if let Some(pid) = pid {
                        _ = rustix::process::kill_process_group(pid, Signal::KILL);
                    }
                    channel.answer(Ok(((), vec![])))
                }
                ToInit::Socket { ipv6 } => {
                    channel.answer(socket(ipv6).map(|fd| ((), vec![fd])).step("make a socket"))
                }
                ToInit::Execs => {
                    channel.answer(seccomp::report_execs().map(|fd| ((), vec![fd])).step("listen for execs"))
                }
                ToInit::Listeners { port, udp } => {
                    channel.answer(Ok((network::listeners(port, udp), vec![])))
                }
            }?;
        }
    }
}

fn build(host: &HostSpec, staging: &Staging<'_>) -> Setup<Confined> {
    rustix::system::sethostname(host.hostname.as_bytes()).step("name a host")?;
    network::configure_host(host).step("set up a host's network")?;
    powers::tune(host)?;
    root::enter(host, staging)?.confine(host)
}

impl Init<'_> {
    fn spawn(&mut self, spawn: &Spawn) -> Setup<(i32, Vec<OwnedFd>)> {
        self.confined.finish()?;
        let (program, arguments) =
            spawn.argv.split_first().ok_or_else(|| SetupError::new("run a command", "it is empty"))?;
        let ([stdin, stdout, stderr], ours) = streams(spawn.terminal).step("make a command's streams")?;
        let (status, report) = io::pipe().step("make a pipe")?;
        let mut command = Command::new(program);
        let folder = self.host.workdir.join(spawn.cwd.clone().unwrap_or_default());
        if spawn.cwd.is_some() && !folder.is_dir() {
            return Err(SetupError::new(format_args!("work in {}", folder.display()), "it is no folder"));
        }
        command.args(arguments).env_clear().current_dir(folder);
        let other = match &spawn.user {
            Some(written) => {
                let user = account(written).map_err(|cause| SetupError::of_user(written, cause))?;
                command.envs([("HOME", &user.home), ("USER", &user.name), ("LOGNAME", &user.name)]);
                Some(user).filter(|_| has_other_users())
            }
            // In an image with several users, init is root.
            None => self.host.image.as_ref().filter(|image| is_another(image)).map(ImageRoot::account),
        };
        command.envs(&spawn.env);
        if let Some(user) = &other {
            let give = |stream| std::os::unix::fs::fchown(stream, Some(user.uid), Some(user.gid));
            // gVisor lets nobody change a pipe's owner.
            let given = [&stdin, &stdout, &stderr].into_iter().try_for_each(give);
            given
                .or_else(|error| self.host.wall.as_ref().map(drop).ok_or(error))
                .step("give a command its streams")?;
        }
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        sys::in_own_session(
            &mut command,
            spawn.terminal.is_some(),
            other.map(|user| (user.uid, user.gid, user.groups)),
            powers::limits(self.host),
        );
        let pid = Pid::from_child(&command.spawn().step(format_args!("run `{program}`"))?);
        let process = self.host.wall.is_none().then(|| rustix::process::pidfd_open(pid, PidfdFlags::empty()));
        let process = process.transpose().step("watch a command")?;
        self.commands.insert(pid, report);
        Ok((pid.as_raw_pid(), process.into_iter().chain([status.into()]).chain(ours).collect()))
    }

    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if let Some(mut report) = self.commands.remove(&pid) {
                _ = report.write_all(&status.as_raw().to_le_bytes());
            }
        }
    }
}

/// A host with one id has one line of one id in its map.
fn has_other_users() -> bool {
    let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    rustix::process::geteuid().is_root() && map.split_whitespace().skip(2).ne(["1"])
}

fn account(written: &str) -> Result<Account, String> {
    let user = Account::here(written)?;
    match user.uid == rustix::process::geteuid().as_raw() || has_other_users() {
        true => Ok(user),
        false => {
            Err("this host has one user; several need an `image`, and root or subordinate ids".to_owned())
        }
    }
}

/// The command's three standard streams, and the supervisor's ends. They are made here, so that the
/// host's user owns them and can open them again as `/dev/stdout`.
pub(super) fn streams(terminal: Option<Terminal>) -> io::Result<([OwnedFd; 3], [OwnedFd; 3])> {
    let (errors, stderr) = rustix::pipe::pipe_with(rustix::pipe::PipeFlags::CLOEXEC)?;
    let Some(Terminal { rows, columns, takes_stderr }) = terminal else {
        let ((stdin, input), (output, stdout)) = (io::pipe()?, io::pipe()?);
        return Ok(([stdin.into(), stdout.into(), stderr], [input.into(), output.into(), errors]));
    };
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&master)?;
    rustix::termios::tcsetwinsize(
        &master,
        Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
    )?;
    let peer = rustix::pty::ioctl_tiocgptpeer(&master, flags).or_else(|_| {
        rustix::fs::open(rustix::pty::ptsname(&master, [])?, flags.into(), rustix::fs::Mode::empty())
    })?;
    let stderr = if takes_stderr { peer.try_clone()? } else { stderr };
    Ok(([peer.try_clone()?, peer, stderr], [master.try_clone()?, master, errors]))
}

pub(super) fn socket(ipv6: bool) -> rustix::io::Result<OwnedFd> {
    let family = if ipv6 { AddressFamily::INET6 } else { AddressFamily::INET };
    rustix::net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)
}
