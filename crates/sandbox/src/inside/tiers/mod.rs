//! What the warden and the guest need for a host on a kernel of its own.
//!
//! The warden starts `gvisor` or `qemu`, and in a VM the guest begins with `vm_boot`. The two then speak the
//! `protocol` over `streams`.

pub mod gvisor;
pub mod protocol;
pub mod qemu;
pub mod streams;
pub mod threads;
pub mod vm_boot;
