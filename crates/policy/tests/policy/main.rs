//! The policy's fast tests. Their expected values come from the pages under `docs/`. Nothing here sends a
//! packet.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::panic, reason = "tests")]

mod asking;
mod bodies;
mod credentials;
mod data;
mod decisions;
mod dials;
mod effects;
mod graphql;
mod invariants;
mod models;
mod narrowing;
mod oracle;
mod packets;
mod stages;
mod tools;
mod within;
