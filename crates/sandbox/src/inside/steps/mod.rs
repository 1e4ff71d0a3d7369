//! The steps that the helpers take: ids, mounts, the network, and confinement.

pub mod confine;
pub mod id_maps;
pub mod identity;
pub mod inspect;
pub mod netlink;
pub mod network;
mod nftables;
mod owners;
pub mod procfs;
pub mod root;
pub mod seccomp;
pub mod staging;
