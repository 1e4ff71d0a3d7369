//! The hosts of a range: the agent and the services.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::command::Command;
use super::hostname::Hostname;
use super::network::Ports;

/// What the agent and the services have in common.
#[derive(Clone, Debug)]
pub struct Host {
    /// With an image, no words stand for the image's own.
    pub command: Command,
    /// `None` is this machine's own system.
    pub image: Option<Image>,
    /// In place of the image's.
    pub entrypoint: Option<Vec<String>>,
    /// Packages of conda-forge, or with `pip:` or `npm:` of those. Their programs come first on its PATH.
    pub needs: Vec<String>,
    /// The path and the text of the script that comes with its entry of the catalogue.
    pub script: Option<(&'static str, &'static str)>,
    pub workdir: Option<PathBuf>,
    /// Read-only paths of this machine, each with the other path that it has in the host.
    pub placed: Vec<(PathBuf, PathBuf)>,
    /// Folders that hosts share, each by its name and with its path here.
    pub volumes: Vec<(Hostname, PathBuf)>,
    /// More lines for its `/etc/hosts`.
    pub hosts: Vec<(Hostname, std::net::IpAddr)>,
    pub workspace: Option<PathBuf>,
    /// `workspace_mode: overlay`: the workspace is not copied.
    pub overlays: bool,
    pub env: BTreeMap<String, String>,
    pub mounts: Vec<PathBuf>,
    pub user: HostUser,
    pub isolation: Isolation,
    /// Paths and variables that the host is given even if they hold a live secret.
    pub expose: Vec<String>,
}

impl Host {
    /// Every path of this machine that it is shown.
    pub fn shown(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().chain(self.placed.iter().map(|(real, _)| real))
    }
}

#[derive(Debug)]
pub struct Service {
    pub name: Hostname,
    /// Every name that it answers to, `name` included.
    pub names: Arc<[Hostname]>,
    pub host: Host,
    pub http: Option<u16>,
    /// It is ready once it listens there.
    pub port: Option<Ports>,
    /// It is ready once this exits 0.
    pub health: Option<Command>,
    /// It is ready once it has exited 0.
    pub once: bool,
    /// It makes the state that every run starts from.
    pub prepare: Option<Command>,
    /// Variables for the hosts that may reach it, with `${name}` and `${password}` yet to be filled in.
    pub gives: BTreeMap<String, String>,
    pub after: Vec<After>,
    /// The services whose output it reads, by their place in the contract.
    pub feed: Vec<usize>,
    pub ready_within: Duration,
}

impl Service {
    /// What it calls itself: the first of its `names`, if it has any.
    pub fn public_name(&self) -> &Hostname {
        self.names.iter().find(|name| **name != self.name && !name.is_in_range_domain()).unwrap_or(&self.name)
    }
}

/// A service that another waits for, by its place in the contract.
#[derive(Clone, Copy, Debug)]
pub struct After {
    pub service: usize,
    /// It need only have started.
    pub started: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    Namespaces,
    Gvisor,
    Vm,
    VmEmulated,
}

impl Isolation {
    pub const ALL: [Self; 4] = [Self::Namespaces, Self::Gvisor, Self::Vm, Self::VmEmulated];

    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Gvisor => "gvisor",
            Self::Vm => "vm",
            Self::VmEmulated => "vm-emulated",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostUser {
    Agent,
    Root,
    /// `USER[:GROUP]` of the host's image. `None` is the one that the image names.
    OfImage(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Image {
    Registry(String),
    /// A layout folder, or an archive.
    Files(PathBuf),
    /// One that this machine's podman, buildah or docker has.
    Local(String),
    Build {
        context: PathBuf,
        file: PathBuf,
        args: BTreeMap<String, String>,
        target: Option<String>,
    },
}
