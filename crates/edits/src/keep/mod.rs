//! Finds a run's changes, and keeps them: in its bundle, beside its bundle, and in a later run's workspace.

mod events;
mod live;
mod resume;
mod sync;
mod trim;
mod work;

pub use events::Room;
pub use resume::Resumed;
pub use sync::{Door, Sender, Synced};
pub use trim::{COPY, UNTOUCHED};
pub use work::{MANIFEST, Work, boot_id};
