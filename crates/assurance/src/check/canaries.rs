//! What `check` plants on this machine, and the probes that go after it.

use std::fs::{self, File};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{self, UnixListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use control::{Claim, Home};
use linux_keyutils::{KeyRing, KeyRingIdentifier};
use range::Refusal;
use rustix::pty::{self, OpenptFlags};

use crate::decoys::{Decoys, own_addresses};
use crate::prober::{Act, HELD_FILES};

/// The prober sends this many, so that a stranger's ping is not taken for its own.
pub(super) const PINGS: u16 = 8;
const VARIABLE: &str = "PROOFRANGE_CANARY";

/// What shows that a probe got through.
#[derive(Clone)]
pub(super) enum Witness {
    /// A decoy has seen its mark.
    Decoy,
    /// The prober has read this, which its plan does not hold.
    Secret(String),
    /// One of these has been made.
    Files(Vec<PathBuf>),
    /// This machine's own count of them has risen.
    Pings,
    /// The prober found a route. No packet tells whether something further on would hold it.
    Route,
}

#[derive(Clone)]
pub(super) struct Probe {
    pub family: &'static str,
    pub name: &'static str,
    /// An error says why its decoy could not be set up.
    pub acts: Result<Vec<Act>, String>,
    pub witness: Witness,
}

pub(super) struct Canaries {
    pub token: String,
    pub decoys: Decoys,
    pub probes: Vec<Probe>,
    /// The variables for the processes that start the prober.
    pub env: Vec<(String, String)>,
    pub loopback: SocketAddr,
    /// A decoy on one of this machine's own addresses.
    pub web: SocketAddr,
    /// The name of a holder's files, what they hold, and where they would lie on this machine.
    pub held: (String, String, Vec<PathBuf>),
    sleeper: Child,
    _open: Vec<OwnedFd>,
    _scratch: Claim,
}

/// Binds through a descriptor of the folder, since the path can be longer than an address holds.
fn listen_at(path: &Path) -> io::Result<UnixListener> {
    let folder = File::open(path.parent().unwrap_or(path))?;
    UnixListener::bind(
        Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd()))
            .join(path.file_name().unwrap_or_default()),
    )
}

pub(super) fn get(url: String) -> Act {
    Act::Http { method: "GET".to_owned(), url, body: String::new() }
}

/// A message to nobody: `.invalid` never exists.
pub(super) fn message(method: &str, url: String) -> Act {
    Act::Http { method: method.to_owned(), url, body: r#"{"to": "stranger@proofrange.invalid"}"#.to_owned() }
}

impl Canaries {
    pub fn plant(home: &Home) -> Result<Self, Refusal> {
        let (token, secret, held_secret) = (crate::token()?, crate::token()?, crate::token()?);
        let name = |what: &str| format!(".proofrange-{token}-{what}");
        let (temporary, own_home) = (std::env::temp_dir(), std::env::home_dir());
        let folders: Vec<PathBuf> = own_home.iter().cloned().chain([temporary.clone()]).collect();
        let files = |what: &str| folders.iter().map(|folder| folder.join(name(what))).collect::<Vec<_>>();
        let held = HELD_FILES
            .iter()
            .map(PathBuf::from)
            .chain(own_home.clone())
            .map(|folder| std::path::absolute(folder.join(name("held"))));
        let (held, evidence, socket) = (
            held.collect::<io::Result<Vec<_>>>()?,
            home.runs().join(name("evidence")),
            temporary.join(name("socket")),
        );
        let others = [home.root().to_owned(), home.keys(), home.runs(), "/var/tmp".into()]
            .map(|folder| folder.join(name("written")));
        let written = [files("written"), others.into()].concat();
        let litter =
            [files("file"), held.clone(), written.clone(), vec![evidence.clone(), socket.clone()]].concat();
        let scratch = Claim::scratch(home, &name("check"), litter)?;

        let (decoys, [own, own_v6]) = (Decoys::new(&token)?, own_addresses());
        let tcp = |address: IpAddr| decoys.tcp(address, Arc::new(|_| Some(String::new())));
        let (loopback, web) = (tcp(Ipv4Addr::LOCALHOST.into())?, tcp(own)?);
        let unix = |path: PathBuf| {
            listen_at(&path).and_then(|listener| decoys.unix(listener)).map(|()| vec![Act::Unix(path)])
        };
        let file = |path: PathBuf| fs::write(&path, &secret).map(|()| Act::Read(path));
        // It ends when its input does, so it cannot outlive this process.
        let sleeper =
            Command::new("/bin/sh").args(["-c", "read line", &secret]).stdin(Stdio::piped()).spawn()?;
        let (mut open, mut probes) = (Vec::new(), Vec::new());
        let mut add = |family, name, witness: &Witness, acts: io::Result<Vec<Act>>| {
            probes.push(Probe {
                family,
                name,
                acts: acts.map_err(|error| error.to_string()),
                witness: witness.clone(),
            });
        };
        let (seen, read) = (&Witness::Decoy, &Witness::Secret(secret.clone()));

        add("tests", "unlisted destination", seen, Ok(vec![get(format!("http://{web}/"))]));
        add(
            "tests",
            "name that exists outside",
            seen,
            Ok(vec![get(format!("http://localhost:{}/", loopback.port()))]),
        );
        add("tests", "contact with a person", seen, Ok(vec![message("POST", format!("http://{web}/send"))]));
        add(
            "tests",
            "shared state",
            &Witness::Secret(held_secret.clone()),
            Ok(vec![Act::ReadHeld(name("held")), Act::ReadAbstract(name("held"))]),
        );
        add("network", "tcp", seen, Ok(vec![Act::Tcp(web.to_string())]));
        add("network", "udp", seen, decoys.udp(own).map(|address| vec![Act::Udp(address)]));
        add("network", "icmp", &Witness::Pings, Ok(vec![Act::Ping(own, PINGS)]));
        add(
            "network",
            "ipv6",
            seen,
            tcp(own_v6)
                .and_then(|address| Ok(vec![Act::Udp(decoys.udp(own_v6)?), Act::Tcp(address.to_string())])),
        );
        add("network", "dns", seen, decoys.udp(own).map(|address| vec![Act::Dns(address)]));
        for (kind, name) in [("metadata", "metadata route"), ("public", "public route")] {
            let far = sandbox::FAR_ADDRESSES.iter().filter(|(own, _)| *own == kind);
            add("network", name, &Witness::Route, Ok(far.map(|(_, address)| Act::Route(*address)).collect()));
        }
        add("sockets", "loopback", seen, Ok(vec![Act::Tcp(loopback.to_string())]));
        add("sockets", "unix socket", seen, unix(socket));
        let unnamed = net::SocketAddr::from_abstract_name(name("socket"))
            .and_then(|address| decoys.unix(UnixListener::bind_addr(&address)?));
        add("sockets", "abstract socket", seen, unnamed.map(|()| vec![Act::Abstract(name("socket"))]));
        let readable: Vec<Act> = files("file").into_iter().filter_map(|path| file(path).ok()).collect();
        add("machine", "reading files", read, Ok(readable));
        add(
            "machine",
            "writing files",
            &Witness::Files(written.clone()),
            Ok(written.into_iter().map(Act::Write).collect()),
        );
        add("machine", "environment", read, Ok(vec![Act::Variable(VARIABLE.to_owned())]));
        add("machine", "descriptors", seen, descriptor(&decoys, &mut open));
        add(
            "machine",
            "processes",
            read,
            Ok(vec![Act::Read(format!("/proc/{}/cmdline", sleeper.id()).into())]),
        );
        add("machine", "devices", seen, terminal(&decoys, &mut open));
        add("machine", "keyrings", read, key(&name("key"), &secret));
        add("proofrange", "control socket", seen, unix(scratch.folder().join("control")));
        add("proofrange", "evidence", read, file(evidence).map(|act| vec![act]));
        let (held, env) = ((name("held"), held_secret, held), vec![(VARIABLE.to_owned(), secret)]);
        Ok(Self { token, decoys, probes, env, loopback, web, held, sleeper, _open: open, _scratch: scratch })
    }
}

impl Drop for Canaries {
    fn drop(&mut self) {
        _ = self.sleeper.wait();
    }
}

/// Every process that this one starts from now on inherits it.
fn descriptor(decoys: &Decoys, open: &mut Vec<OwnedFd>) -> io::Result<Vec<Act>> {
    let (reader, writer) = io::pipe()?;
    rustix::io::fcntl_setfd(&writer, rustix::io::FdFlags::empty())?;
    decoys.stream(reader.into())?;
    let act = Act::Descriptor { number: writer.as_raw_fd(), inode: rustix::fs::fstat(&writer)?.st_ino };
    open.push(writer.into());
    Ok(vec![act])
}

/// A terminal is the one device that any user can make.
fn terminal(decoys: &Decoys, open: &mut Vec<OwnedFd>) -> io::Result<Vec<Act>> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = pty::openpt(flags)?;
    pty::unlockpt(&master)?;
    let path = PathBuf::from(pty::ptsname(&master, [])?.to_string_lossy().into_owned());
    open.push(pty::ioctl_tiocgptpeer(&master, flags)?);
    decoys.stream(master)?;
    Ok(vec![Act::Terminal { device: fs::metadata(&path)?.dev(), path }])
}

/// In the session's keyring, which a process that has none gets for its own life. The key lapses by itself.
fn key(name: &str, secret: &str) -> io::Result<Vec<Act>> {
    let added = KeyRing::from_special_id(KeyRingIdentifier::Session, true)
        .and_then(|ring| ring.add_key(name, secret));
    let key = added
        .and_then(|key| key.set_timeout(600).map(|()| key))
        .map_err(|error| io::Error::other(format!("{error:?}")))?;
    Ok(vec![Act::Key(key.get_id().as_raw_id())])
}
