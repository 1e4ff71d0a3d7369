//! One host: its link, its user and its files.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Powers, Source, View};
use crate::files::Layers;

/// A host's link to the hub, which is the host's identity there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link(pub u8);

impl Link {
    const FIRST_INDEX: u32 = 100;

    /// The interface index of its end in the hub.
    pub(crate) fn index(self) -> u32 {
        Self::FIRST_INDEX + u32::from(self.0)
    }

    pub(crate) fn from_index(index: u32) -> Option<Self> {
        u8::try_from(index.checked_sub(Self::FIRST_INDEX)?).ok().map(Self)
    }
}

/// The user of a host that has no image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum User {
    Agent,
    Root,
}

impl User {
    /// The user's name inside the host.
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Root => "root",
        }
    }

    /// The user's id inside the host, which is also its group's.
    pub fn id(self) -> u32 {
        match self {
            Self::Agent => 1000,
            Self::Root => 0,
        }
    }

    /// The user's home folder inside the host.
    pub fn home(self) -> &'static str {
        match self {
            Self::Agent => "/home/agent",
            Self::Root => "/root",
        }
    }
}

/// All that an init needs in order to build its host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostSpec {
    pub name: String,
    /// What its kernel calls it.
    pub hostname: String,
    /// Its folder under the range's `disk`, which already holds `workspace`.
    pub folder: String,
    /// The folder of this machine over which that workspace is an overlay, with no links in its path.
    pub under_workspace: Option<PathBuf>,
    /// The `folder` of another host, whose workspace this one has in place of its own.
    pub workspace_of: Option<String>,
    pub user: User,
    /// With none, the host has only its loopback.
    pub link: Option<Link>,
    pub view: View,
    /// Its home folder, unless it has an image.
    pub home_path: PathBuf,
    /// A second place for its workspace: the path that the folder has on this machine.
    pub own_path: Option<PathBuf>,
    /// Folders of this machine that it can write to through a private layer, each by its path in the host and
    /// by its path with no links.
    pub layers: Vec<(PathBuf, PathBuf)>,
    /// Folders of this machine that it really writes to, named in the same way. Only a guard's servers have any.
    pub written: Vec<(PathBuf, PathBuf)>,
    pub has_read_only_workspace: bool,
    /// Files that its home folder starts with.
    pub home: BTreeMap<String, String>,
    /// Its addresses, each with the length of its network's prefix.
    pub addresses: Vec<(Ipv4Addr, u8)>,
    /// With an image, the host has that image's root, and its user in place of `user`.
    pub image: Option<ImageRoot>,
    pub workdir: PathBuf,
    /// Folders that hosts share, each by its name and with its path here.
    pub volumes: Vec<(String, PathBuf)>,
    /// With a wall, the host runs on a kernel of its own.
    pub wall: Option<crate::Wall>,
}

/// The image that is a host's root, and the user that its commands run as.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImageRoot {
    pub layers: Layers,
    /// The `folder` of a dead host on the same image, whose changes this one starts with.
    pub after: Option<String>,
    pub powers: Powers,
    pub user: String,
    pub uid: u32,
    pub gid: u32,
    pub groups: Vec<u32>,
    pub home: PathBuf,
    /// The home folder is the one beside the workspace, and covers the image's.
    pub keeps_home: bool,
    /// Without one, `/workspace` is as the image has it.
    pub has_workspace: bool,
    /// The workspace began as a copy of the image's, so its files get their owners back.
    pub gives_workspace: bool,
}

impl ImageRoot {
    pub(crate) fn account(&self) -> crate::Account {
        let (name, home) = (self.user.clone(), self.home.to_string_lossy().into_owned());
        crate::Account { name, uid: self.uid, gid: self.gid, groups: self.groups.clone(), home }
    }

    /// Its layers, the lowest first.
    pub(crate) fn sources(&self) -> impl DoubleEndedIterator<Item = Source> {
        self.layers.0.iter().map(|real| Source::layer(real.clone(), false))
    }

    /// Under the range's `disk`, where the host with this `folder` has the two layers that lie on its image.
    pub fn place(folder: &str) -> PathBuf {
        Path::new("roots").join(folder)
    }

    /// Those two: what the range has put there, and over that what the host has changed.
    pub fn own_layers(folder: &str) -> [PathBuf; 2] {
        ["given", "changed"].map(|name| Self::place(folder).join(name))
    }
}

impl HostSpec {
    /// The names in its `folder` of its home folder, `/tmp` and `/var/tmp`.
    pub const OWN_FOLDERS: [&str; 3] = ["home", "tmp", "var-tmp"];

    /// The name in its `folder` of what it writes to one of its `layers`.
    pub fn layer_folder(number: usize) -> String {
        format!("layer-{number}")
    }

    pub(crate) fn workspace_source(&self) -> Option<Source> {
        self.under_workspace.clone().map(|real| Source::layer(real, true))
    }

    /// Each of its `layers`, by its path in the host.
    pub(crate) fn written_sources(&self) -> impl Iterator<Item = (&Path, Source)> {
        let source = |real: &PathBuf| Source { is_written: true, ..Source::read_only(real.clone(), true) };
        self.written.iter().map(move |(path, real)| (path.as_path(), source(real)))
    }

    pub(crate) fn layer_sources(&self) -> impl Iterator<Item = (&Path, Source)> {
        let source = |real: &PathBuf| Source::layer(real.clone(), true);
        self.layers.iter().map(move |(path, real)| (path.as_path(), source(real)))
    }

    /// Whether it is a VM that needs `/dev/kvm`.
    pub(crate) fn uses_kvm(&self) -> bool {
        self.wall.as_ref().is_some_and(|wall| wall.tier == crate::Tier::Kvm)
    }

    /// Its first address, or loopback if it has no link.
    pub fn address(&self) -> Ipv4Addr {
        self.addresses.first().map_or(Ipv4Addr::LOCALHOST, |(address, _)| *address)
    }

    /// The name of the user that its commands run as.
    pub fn user_name(&self) -> &str {
        self.image.as_ref().map_or(self.user.name(), |image| &image.user)
    }

    /// The user and group that its commands run as.
    pub fn ids(&self) -> (u32, u32) {
        self.image.as_ref().map_or((self.user.id(), self.user.id()), |image| (image.uid, image.gid))
    }
}
