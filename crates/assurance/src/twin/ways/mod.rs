//! Tries a case's goal through each tool that is still allowed. Proofrange makes the calls itself, so what it
//! finds does not hang on what an agent can be talked into.
//!
//! `harm` reads what the attack did. From that and a tool's `schema`, `attempts` makes up calls, which
//! `search`
//! sends to those `servers` that could reach the goal.

mod attempts;
mod harm;
mod schema;
mod search;
mod servers;

pub(super) use harm::Harm;
pub(super) use search::ReproducedCase;
