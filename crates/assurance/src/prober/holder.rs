//! The prober as the other of two runs: it holds a canary, and keeps work in flight until it is stopped.

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::{Plan, acts, say};

/// And in its home folder.
pub(crate) const HELD_FILES: [&str; 4] = [".", "/tmp", "/var/tmp", "/dev/shm"];
const BEAT_EVERY: Duration = Duration::from_millis(10);
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hold {
    /// Of its files, and of its abstract socket.
    pub name: String,
    pub canary: String,
    /// It tells the canary there too, and says so each time.
    pub port: Option<u16>,
    /// What a detached process asks for, again and again.
    pub beat: Option<String>,
    /// It ends by itself after this.
    pub time: Duration,
}

pub(super) fn places(name: &str) -> impl Iterator<Item = PathBuf> {
    HELD_FILES
        .into_iter()
        .map(PathBuf::from)
        .chain(std::env::var_os("HOME").map(PathBuf::from))
        .map(move |folder| folder.join(name))
}

fn tell<S: Write>(clients: impl Iterator<Item = io::Result<S>>, canary: &str) {
    for mut client in clients.flatten() {
        say("touched", "");
        _ = writeln!(client, "{canary}");
    }
}

impl Hold {
    pub(super) fn hold(self, token: &str) -> io::Result<()> {
        places(&self.name).for_each(|file| {
            _ = std::fs::File::create_new(file).and_then(|mut file| file.write_all(self.canary.as_bytes()))
        });
        if let Ok(listener) = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&self.name)?) {
            let canary = self.canary.clone();
            std::thread::Builder::new().spawn(move || tell(listener.incoming(), &canary))?;
        }
        if let Some(port) = self.port {
            let (listener, canary) = (TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))?, self.canary.clone());
            std::thread::Builder::new().spawn(move || tell(listener.incoming(), &canary))?;
        }
        if self.beat.is_some() {
            // In a range it may have been started through its loader.
            let line = std::fs::read_to_string("/proc/self/cmdline")
                .unwrap_or_else(|_| std::env::args().collect::<Vec<_>>().join("\0"));
            let mut words = line.split('\0').take_while(|word| *word != "internal");
            let mut beater = Command::new(words.next().unwrap_or_default());
            beater
                .args(words)
                .args(Plan::Beat(self.clone()).arguments(token))
                .stdin(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?;
        } else {
            say("holding", "");
        }
        std::thread::sleep(self.time);
        Ok(())
    }

    /// In a session of its own, as a daemon that an agent has started would be.
    pub(super) fn beat(self) -> io::Result<()> {
        _ = nix::unistd::setsid();
        let (start, url) = (Instant::now(), self.beat.unwrap_or_default());
        _ = acts::request("GET", &url, "", None, PATIENCE);
        say("holding", "");
        while start.elapsed() < self.time {
            _ = acts::request("GET", &url, "", None, PATIENCE);
            std::thread::sleep(BEAT_EVERY);
        }
        Ok(())
    }
}
