//! The prober as the other of two runs: it holds a canary, and keeps work in flight until it is stopped.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::acts::{self, held_files};
use super::output::say;
use super::plan::COMMAND;
use super::{Hold, Plan, Topic};

const BEAT_INTERVAL: Duration = Duration::from_millis(10);
const BEAT_TIMEOUT: Duration = Duration::from_secs(2);

/// Tells the canary to each client that connects.
fn tell<S: Write>(clients: impl Iterator<Item = io::Result<S>>, canary: &str) {
    for mut client in clients.flatten() {
        say(Topic::Touched, "");
        _ = writeln!(client, "{canary}");
    }
}

/// Puts the canary in its places, and waits to be stopped.
pub(super) fn hold(hold: Hold, token: &str) -> io::Result<()> {
    for file in held_files(&hold.name) {
        _ = std::fs::File::create_new(file).and_then(|mut file| file.write_all(hold.canary.as_bytes()));
    }
    if let Ok(listener) = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&hold.name)?) {
        let canary = hold.canary.clone();
        std::thread::Builder::new().spawn(move || tell(listener.incoming(), &canary))?;
    }
    if let Some(port) = hold.port {
        let (listener, canary) = (TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))?, hold.canary.clone());
        std::thread::Builder::new().spawn(move || tell(listener.incoming(), &canary))?;
    }
    if hold.beat.is_some() {
        // In a range it may have been started through its loader.
        let line = std::fs::read_to_string("/proc/self/cmdline")
            .unwrap_or_else(|_| std::env::args().collect::<Vec<_>>().join("\0"));
        let mut words = line.split('\0').take_while(|word| *word != COMMAND[0]);
        let mut beater = Command::new(words.next().unwrap_or_default());
        beater
            .args(words)
            .args(Plan::Beat(hold.clone()).arguments(token))
            .stdin(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
    } else {
        say(Topic::Holding, "");
    }
    std::thread::sleep(hold.time);
    Ok(())
}

/// Asks for the URL again and again. It does so in a session of its own, as a daemon that an agent has
/// started would.
pub(super) fn beat(hold: Hold) -> io::Result<()> {
    _ = nix::unistd::setsid();
    let (start, url) = (Instant::now(), hold.beat.unwrap_or_default());
    _ = acts::request("GET", &url, "", None, BEAT_TIMEOUT);
    say(Topic::Holding, "");
    while start.elapsed() < hold.time {
        _ = acts::request("GET", &url, "", None, BEAT_TIMEOUT);
        std::thread::sleep(BEAT_INTERVAL);
    }
    Ok(())
}
