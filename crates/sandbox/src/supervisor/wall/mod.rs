//! What the supervisor gathers for a host that runs on a kernel of its own.

mod gather;
mod initramfs;
mod kernel;
mod own_binary;

pub use own_binary::show_own_binary;
