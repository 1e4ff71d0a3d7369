//! A whole gateway on a thread, with loopback for its hub and a server there for its outside.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod explain;
mod hub;
mod outside;
mod pipeline;
