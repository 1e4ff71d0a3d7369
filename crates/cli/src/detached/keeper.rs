//! The process that holds a detached run's terminal. It ends when the run does.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use control::{Home, Live};
use evidence::Status;
use rustix::pty::OpenptFlags;
use rustix::termios::{Winsize, tcsetwinsize};

use super::screen::Screen;
use super::starter::HAS_STARTED;
use super::wire::Message;
use crate::failure::Failure;

const FIRST_SIZE: (u16, u16) = (40, 120);
const LOOK_EVERY: Duration = Duration::from_millis(10);
/// A terminal that takes nothing for this long is let go, so that it does not hold the agent up.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);

struct Keeper {
    master: File,
    state: Mutex<State>,
}

struct State {
    screen: Screen,
    /// The one terminal that is attached.
    client: Option<Arc<UnixStream>>,
}

/// Runs Proofrange with these arguments, and gives its exit status.
pub fn keep(home: &Home, id: &str, arguments: &[OsString]) -> Result<u8, Failure> {
    let (master, mut run) = start(arguments)?;
    let state = State { screen: Screen::new(FIRST_SIZE)?, client: None };
    let keeper = Arc::new(Keeper { master, state: state.into() });
    let own = keeper.clone();
    let drawing = std::thread::Builder::new().spawn(move || own.pass_output())?;
    let is_ours =
        |live: &Live, run: &Child| live.supervisor_pid() == Some(rustix::process::Pid::from_child(run));
    let mut has_started = false;
    while !has_started && run.try_wait()?.is_none() {
        std::thread::sleep(LOOK_EVERY);
        let Some(live) = Live::named(home, id).filter(|live| is_ours(live, &run)) else { continue };
        if home.resolve("last").is_ok_and(|last| last == live.description.bundle)
            && let Ok(listener) = live.listen_for_terminals()
        {
            let own = keeper.clone();
            std::thread::Builder::new().spawn(move || own.serve(&listener))?;
            io::stdout().write_all(HAS_STARTED.as_bytes()).and_then(|()| io::stdout().flush())?;
            rustix::stdio::dup2_stdout(File::open("/dev/null")?).map_err(io::Error::from)?;
            has_started = true;
        }
    }
    let status = run.wait()?.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(Status::Error.code());
    _ = drawing.join();
    let state = keeper.state();
    match &state.client {
        Some(client) => _ = Message::Exit(status).send(client),
        None if !has_started => io::stdout().write_all(state.screen.text().as_bytes())?,
        None => {}
    }
    Ok(status)
}

/// The run is in this process's new session, so it gets a SIGHUP and stops if this process dies.
fn start(arguments: &[OsString]) -> io::Result<(File, Child)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = File::from(rustix::pty::openpt(flags)?);
    rustix::pty::unlockpt(&master)?;
    resize(&master, FIRST_SIZE);
    let peer = rustix::pty::ioctl_tiocgptpeer(&master, flags)?;
    rustix::process::setsid()?;
    rustix::process::ioctl_tiocsctty(&peer)?;
    // The keys that send these are meant for the run.
    for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGQUIT, signal_hook::consts::SIGHUP] {
        signal_hook::flag::register(signal, Arc::default())?;
    }
    let mut run = Command::new(std::env::current_exe()?);
    run.args(arguments).stdin(peer.try_clone()?).stdout(peer.try_clone()?).stderr(peer);
    Ok((master, run.spawn()?))
}

fn resize(master: &File, (ws_row, ws_col): (u16, u16)) {
    _ = tcsetwinsize(master, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 });
}

impl Keeper {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pass_output(&self) {
        let mut buffer = vec![0; 64 << 10];
        while let Some(chunk) = (&self.master).read(&mut buffer).ok().and_then(|length| buffer.get(..length))
        {
            let mut state = self.state();
            let answers = state.screen.draw(chunk);
            if state.client.as_ref().is_none_or(|client| Message::Bytes(chunk.to_vec()).send(client).is_err())
            {
                state.let_go();
                drop(state);
                _ = (&self.master).write_all(answers.as_bytes());
            }
            if chunk.is_empty() {
                return;
            }
        }
    }

    fn serve(self: &Arc<Self>, listener: &UnixListener) {
        for client in listener.incoming().map_while(Result::ok) {
            let (own, client) = (self.clone(), Arc::new(client));
            _ = std::thread::Builder::new().spawn(move || {
                _ = own.attend(&client);
                own.state().client.take_if(|own| Arc::ptr_eq(own, &client));
            });
        }
    }

    /// A terminal says its size first. It then takes the place of any other, and gets the screen as it is.
    fn attend(&self, client: &Arc<UnixStream>) -> io::Result<()> {
        client.set_write_timeout(Some(SEND_TIMEOUT))?;
        let mut is_new = true;
        loop {
            match Message::receive(client)? {
                Message::Bytes(keys) => (&self.master).write_all(&keys)?,
                Message::Size(rows, columns) => {
                    let mut state = self.state();
                    state.screen.resize((rows, columns));
                    if std::mem::take(&mut is_new) {
                        state.let_go();
                        Message::Bytes(state.screen.again().into_bytes()).send(client)?;
                        state.client = Some(client.clone());
                    }
                    resize(&self.master, (rows, columns));
                }
                Message::Exit(_) => return Ok(()),
            }
        }
    }
}

impl State {
    fn let_go(&mut self) {
        if let Some(client) = self.client.take() {
            _ = client.shutdown(Shutdown::Both);
        }
    }
}
