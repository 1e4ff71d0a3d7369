//! `exec`: runs a command in a host of a live run.

use std::io::{self, IsTerminal, Write};
use std::os::unix::net::UnixStream;

use clap::Args;
use control::{Exec, ExecFailure, Home, Live};
use range::{Refusal, Sink};
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::tcgetwinsize;
use sandbox::Terminal;
use signal_hook::iterator::Signals;
use terminal::Keyboard;

use crate::failure::Failure;
use crate::flags::RUN_HELP;
use crate::raw_mode::RawMode;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// A service [default: the agent's host]
    #[arg(long = "in", value_name = "HOST")]
    host: Option<String>,
    /// Another of the users of the host's image
    #[arg(long, value_name = "USER[:GROUP]")]
    user: Option<String>,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

/// The status that a shell gives a command that SIGKILL has ended.
const KILLED: u8 = 137;

/// Gives the command's own exit status. The supervisor gets pipes and not our own streams, since reading a
/// terminal could suspend it.
pub fn run(home: &Home, Arguments { run, host, user, command }: Arguments) -> Result<u8, Failure> {
    let exec = Exec { command, host, user, ..Exec::default() };
    let refused = |cause: &dyn std::fmt::Display| Refusal::new(format!("cannot look inside {run}: {cause}"));
    let bundle = home.resolve(&run).map_err(Refusal::from)?;
    let live = Live::with_bundle(home, &bundle).ok_or_else(|| refused(&"it has ended"))?;
    let size = tcgetwinsize(stdin()).ok().filter(|_| stdout().is_terminal());
    let takes_stderr = io::stderr().is_terminal();
    let terminal = size.map(|size| Terminal { rows: size.ws_row, columns: size.ws_col, takes_stderr });
    let _raw = terminal.map(|_| RawMode::begin()).transpose()?;
    let ((its_input, mut input), (mut output, its_output), (mut errors, its_errors)) =
        (io::pipe()?, io::pipe()?, io::pipe()?);
    let thread = std::thread::Builder::new;
    thread().spawn(move || io::copy(&mut io::stdin(), &mut input))?;
    let keyboard = if terminal.is_some() { Keyboard::Shared } else { Keyboard::Apart };
    let mut screen = Sink::new(stdout().try_clone_to_owned()?, keyboard);
    let mut messages = Sink::new(stderr().try_clone_to_owned()?, keyboard);
    let output = thread().spawn(move || io::copy(&mut output, &mut screen))?;
    let errors = thread().spawn(move || io::copy(&mut errors, &mut messages))?;
    let begun = |stream| terminal.map_or(Ok(()), |_| tell_of_resizes(stream));
    let ended = live
        .exec(Exec { terminal, ..exec }, [its_input.into(), its_output.into(), its_errors.into()], begun)
        .map_err(|_| refused(&"its supervisor did not answer"))?;
    _ = (output.join(), errors.join());
    match ended {
        Err((ExecFailure::Died, _)) => Ok(KILLED),
        ended => Ok(ended.map_err(|(_, cause)| refused(&cause))?),
    }
}

fn tell_of_resizes(mut supervisor: UnixStream) -> io::Result<()> {
    let mut resizes = Signals::new([signal_hook::consts::SIGWINCH])?;
    let tell = move || {
        resizes.forever().filter_map(|_| tcgetwinsize(stdin()).ok()).try_for_each(|size| {
            supervisor.write_all(&[size.ws_row.to_le_bytes(), size.ws_col.to_le_bytes()].concat())
        })
    };
    std::thread::Builder::new().spawn(tell).map(drop)
}
