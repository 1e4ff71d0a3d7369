//! What the supervisor asks of its helpers: the descriptions of a range and its hosts, and the messages.

mod account;
mod command;
mod host;
mod ids;
mod messages;
mod powers;
mod range;
mod view;
mod wall;

pub use account::Account;
pub use command::{Spawn, Terminal};
pub use host::{HostSpec, ImageRoot, Link, User};
pub use ids::Ids;
pub(crate) use messages::{GUEST_NAME, HELPER_NAME, KILL, QUIET_NAME, ToHub, ToInit, ToLauncher, ToMeter};
pub use messages::{Room, Tree, Usage};
pub use powers::{Powers, Scratch};
pub(crate) use range::MARK;
pub use range::{HUB_ADDRESS, Passage, RangeSpec, Routing};
pub use view::View;
pub(crate) use view::{Item, Source};
pub(crate) use wall::{INITRAMFS, KERNEL, KVM};
pub use wall::{Tier, Wall};
