//! The control socket: one line of JSON each way. It lies in the run's folder, which no host can see.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::live::{Claim, Live};

/// A supervisor answers from a thread that does nothing else, so silence this long means that it is stuck.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
enum Request {
    Stop,
}

/// The network is cut, and the agent has been sent SIGKILL.
#[derive(Serialize, Deserialize)]
pub struct Stopping {
    /// Nothing was spared for the verifiers, so the supervisor has only to seal and exit.
    pub everything: bool,
}

/// A socket's path may be only 107 bytes long, so the folder goes by its descriptor.
fn in_folder<T>(folder: &Path, act: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(folder)?;
    act(format!("/proc/self/fd/{}/control.sock", folder.as_raw_fd()))
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut line = String::new();
    BufReader::new(stream.take(1 << 16)).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}

impl Claim {
    /// Answers `stop` from a thread of its own, for as long as this process lives.
    pub fn serve(&self, stop: impl Fn() -> Stopping + Send + 'static) -> io::Result<()> {
        let listener = in_folder(self.folder(), UnixListener::bind)?;
        let serve = move || {
            for stream in listener.incoming().map_while(Result::ok) {
                if let Ok(Request::Stop) = receive(&stream) {
                    _ = send(&stream, &stop());
                }
            }
        };
        std::thread::Builder::new().name("control".to_owned()).spawn(serve).map(drop)
    }
}

impl Live {
    pub(crate) fn ask_to_stop(&self) -> io::Result<Stopping> {
        let stream = in_folder(&self.folder, UnixStream::connect)?;
        send(&stream, &Request::Stop)?;
        receive(&stream)
    }
}
