//! `run --detach`: starts the keeper, and waits until the agent runs.

use std::io::Read;
use std::process::{Command, Stdio};

use evidence::Status;

use crate::failure::Failure;
use crate::print;

/// The keeper prints this once the agent runs. Anything else that it prints is all that the run has said.
pub(super) const HAS_STARTED: &str = "\0";

/// Gives the exit status: 0, or the run's own if it has ended already.
pub fn start(id: &str, has_an_id: bool, json: bool) -> Result<u8, Failure> {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let flags = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let command = words.split_off(flags);
    words.retain(|word| word != "--detach" && word != "--json");
    words.extend((!has_an_id).then(|| format!("--id={id}").into()));
    let mut keeper = Command::new(std::env::current_exe()?)
        .args(["internal", "keep", id, "--"])
        .args(words.into_iter().chain(command))
        .env(control::TERMINAL_VARIABLE, control::terminal())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut said = String::new();
    keeper.stdout.take().map(|mut output| output.read_to_string(&mut said)).transpose()?;
    if said != HAS_STARTED {
        print::say(said.trim_end());
        return Ok(keeper
            .wait()?
            .code()
            .and_then(|code| u8::try_from(code).ok())
            .unwrap_or(Status::Error.code()));
    }
    match json {
        true => print::out_value(&serde_json::json!({ "run_id": id })),
        false => print::out(id),
    }
    print::say(&format!(
        "It runs on. `proofrange attach {id}` shows it, and {} leaves it again.",
        range::DETACH_KEY
    ));
    Ok(Status::Yes.code())
}
