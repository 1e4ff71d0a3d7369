//! The hosts of a range: the agent and the services.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::command::Command;
use super::hostname::Hostname;
use super::image::Image;
use super::network::Ports;

/// What the agent and the services have in common.
#[derive(Clone, Debug)]
pub struct Host {
    /// What it runs. With an image, an empty list of words stands for the image's own command.
    pub command: Command,
    /// Its image, or `None` for this machine's own system.
    pub image: Option<Image>,
    /// The entry point to use in place of the image's.
    pub entrypoint: Option<Vec<String>>,
    /// Packages of conda-forge, or of pip or npm after `pip:` or `npm:`. Their programs come first on its
    /// PATH.
    pub needs: Vec<String>,
    /// The path and the text of the script that comes with its entry of the catalogue.
    pub script: Option<(&'static str, &'static str)>,
    /// Where its commands start, if not in `/workspace`.
    pub workdir: Option<PathBuf>,
    /// Read-only paths of this machine, each with the other path that it has in the host.
    pub placed: Vec<(PathBuf, PathBuf)>,
    /// Folders that hosts share, each by its name and with its path here.
    pub volumes: Vec<(Hostname, PathBuf)>,
    /// More lines for its `/etc/hosts`.
    pub hosts: Vec<(Hostname, std::net::IpAddr)>,
    /// The folder of this machine that it gets as `/workspace`.
    pub workspace: Option<PathBuf>,
    /// How it comes by that.
    pub workspace_mode: WorkspaceMode,
    /// It is a tool server that works in the agent's own workspace.
    pub shares_workspace: bool,
    /// It is a tool server that also has the agent's tools, mounts, variables and rules.
    pub is_like_agent: bool,
    /// Its variables.
    pub env: BTreeMap<String, String>,
    /// Read-only paths of this machine, which it has under the same path.
    pub mounts: Vec<PathBuf>,
    /// The folders that a guard's tool server really writes to, each by its path in the host and with no links.
    pub written: Vec<(PathBuf, PathBuf)>,
    /// Who its commands run as.
    pub user: HostUser,
    /// Its tier.
    pub isolation: Isolation,
    /// Paths and variables that the host is given even if they hold a live secret.
    pub expose: Vec<String>,
    /// What it takes over from the user. Only the agent does.
    pub inherits: Inherits,
}

/// The parts of the user's own setup, under `agent.inherit`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Inherits {
    /// Their identity, ignore files, hooks and other harmless settings.
    pub git: bool,
    /// What their PATH offers, and its package caches.
    pub toolchains: bool,
    /// Their agent CLI's instructions, skills, model and permissions.
    pub settings: bool,
}

impl Inherits {
    /// Whether it is anything at all.
    pub fn any(self) -> bool {
        self.git || self.toolchains || self.settings
    }
}

impl Host {
    /// Every path of this machine that it is shown.
    pub fn shown(&self) -> impl Iterator<Item = &PathBuf> {
        self.mounts.iter().chain(self.placed.iter().map(|(real, _)| real))
    }
}

/// A host that runs beside the agent.
#[derive(Debug)]
pub struct Service {
    /// Its key under `services` or `tools`.
    pub name: Hostname,
    /// Every name that it answers to, `name` included.
    pub names: Arc<[Hostname]>,
    /// What it runs, and on what.
    pub host: Host,
    /// The port that it serves plain HTTP on.
    pub http: Option<u16>,
    /// It is ready once it listens there.
    pub port: Option<Ports>,
    /// It is ready once this exits 0.
    pub health: Option<Command>,
    /// It is ready once it has exited 0.
    pub once: bool,
    /// The command that makes the state from which every run starts.
    pub prepare: Option<Command>,
    /// Variables for the hosts that may reach it, with `${name}` and `${password}` yet to be filled in.
    pub gives: BTreeMap<String, String>,
    /// The services that it waits for.
    pub after: Vec<After>,
    /// The services whose output it reads, by their place in the contract.
    pub feed: Vec<usize>,
    /// How long it may take to be ready.
    pub ready_within: Duration,
}

impl Service {
    /// What it calls itself: the first of its `names`, if it has any.
    pub fn public_name(&self) -> &Hostname {
        self.names.iter().find(|name| **name != self.name && !name.is_in_range_domain()).unwrap_or(&self.name)
    }
}

/// A service that another waits for.
#[derive(Clone, Copy, Debug)]
pub struct After {
    /// Its place in the contract.
    pub service: usize,
    /// It need only have started.
    pub started: bool,
}

/// What stands between a host and this machine's kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    /// Namespaces, Landlock and seccomp.
    Namespaces,
    /// gVisor, inside those.
    Gvisor,
    /// A virtual machine on KVM.
    Vm,
    /// A virtual machine with an emulated processor.
    VmEmulated,
}

impl Isolation {
    /// Every tier.
    pub const ALL: [Self; 4] = [Self::Namespaces, Self::Gvisor, Self::Vm, Self::VmEmulated];

    /// This tier, or `least` if that is stronger.
    pub(crate) fn at_least(self, least: Self) -> Self {
        match (self, least) {
            (Self::Namespaces, _) | (Self::Gvisor, Self::Vm | Self::VmEmulated) => least,
            _ => self,
        }
    }

    /// The contract's word for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespaces => "namespaces",
            Self::Gvisor => "gvisor",
            Self::Vm => "vm",
            Self::VmEmulated => "vm-emulated",
        }
    }
}

/// Who a host's commands run as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostUser {
    /// The ordinary user `agent`.
    Agent,
    /// Root of that host alone.
    Root,
    /// `USER[:GROUP]` of the host's image. `None` is the one that the image names.
    OfImage(Option<String>),
}

/// How a host gets a private workspace from a folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WorkspaceMode {
    #[default]
    Copy,
    /// An earlier run's copy is brought up to date, if there is one.
    Reuse,
    /// Nothing is copied.
    Overlay,
}

impl Host {
    /// The folder that its workspace comes from, if the copy of that may serve more than one run.
    pub fn reused_workspace(&self) -> Option<&std::path::Path> {
        self.workspace.as_deref().filter(|_| self.workspace_mode == WorkspaceMode::Reuse)
    }

    /// Whether its workspace is an overlay on the folder.
    pub fn overlays(&self) -> bool {
        self.workspace_mode == WorkspaceMode::Overlay
    }
}
