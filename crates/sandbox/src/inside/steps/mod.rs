//! The steps that the helpers take: ids, mounts, the network, and confinement.

pub mod confine;
pub mod devices;
pub mod folders;
pub mod id_maps;
pub mod identity;
mod image;
pub mod inspect;
pub mod netlink;
pub mod network;
mod new_root;
mod nftables;
mod owners;
pub mod powers;
pub mod procfs;
pub mod root;
pub mod seccomp;
pub mod shown;
pub mod staging;
