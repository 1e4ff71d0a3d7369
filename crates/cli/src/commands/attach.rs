//! `attach`: joins this terminal to a run that was started with `--detach`.

use std::io::{self, IsTerminal, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};

use clap::Args;
use control::{Home, Live};
use evidence::Status;
use range::{DETACH_KEY, Sink, TIDY_SCREEN};
use rustix::stdio::{stdin, stdout};
use rustix::termios::tcgetwinsize;
use signal_hook::iterator::Signals;
use terminal::Keyboard;

use crate::detached::wire::Message;
use crate::failure::Failure;
use crate::flags::RUN_HELP;
use crate::print;
use crate::raw_mode::RawMode;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
}

/// Gives the run's exit status if it ends meanwhile, and 0 if it runs on.
pub fn run(home: &Home, Arguments { run }: &Arguments) -> Result<u8, Failure> {
    let failed = |cause: &str| Failure::new(format!("cannot attach to {run}: {cause}"));
    let live = Live::with_bundle(home, &home.resolve(run)?)
        .ok_or_else(|| failed("it has ended; `show` has its summary"))?;
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Err(failed("this is no terminal; `events --follow` needs none"));
    }
    let keeper = live
        .reach_terminal()
        .map_err(|_| failed("it was not started with --detach; `exec` gives a shell in it"))?;
    let raw = RawMode::begin()?;
    send_input(keeper.try_clone()?)?;
    let mut screen = Sink::new(stdout().try_clone_to_owned()?, Keyboard::Shared);
    loop {
        match Message::receive(&keeper) {
            Ok(Message::Bytes(bytes)) => screen.write_all(&bytes)?,
            Ok(Message::Exit(status)) => return Ok(status),
            _ => break,
        }
    }
    drop(screen);
    io::stdout().write_all(TIDY_SCREEN.as_bytes()).and_then(|()| io::stdout().flush())?;
    drop(raw);
    let id = &live.description.run_id;
    print::say(&match live.is_alive() {
        true => format!("{id} runs on. `proofrange attach {id}` comes back, and {DETACH_KEY} leaves again."),
        false => format!("{id} has ended."),
    });
    Ok(Status::Yes.code())
}

/// Sends the terminal's size now and whenever it changes, and each key until the one that detaches.
fn send_input(keeper: UnixStream) -> io::Result<()> {
    let keeper = Arc::new(Mutex::new(keeper));
    let own = keeper.clone();
    let send_size = move || {
        let size = tcgetwinsize(stdin())?;
        Message::Size(size.ws_row, size.ws_col).send(&own.lock().unwrap_or_else(PoisonError::into_inner))
    };
    let mut resizes = Signals::new([signal_hook::consts::SIGWINCH])?;
    send_size()?;
    std::thread::Builder::new().spawn(move || resizes.forever().try_for_each(|_| send_size()))?;
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        loop {
            let length = io::stdin().read(&mut buffer).unwrap_or(0);
            let (keys, keeper) = (
                buffer.get(..length).unwrap_or_default(),
                keeper.lock().unwrap_or_else(PoisonError::into_inner),
            );
            if keys.is_empty()
                || range::has_detach_key(keys)
                || Message::Bytes(keys.to_vec()).send(&keeper).is_err()
            {
                return keeper.shutdown(Shutdown::Both);
            }
        }
    })?;
    Ok(())
}
