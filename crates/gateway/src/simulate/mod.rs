//! What stands in for the world, or changes it on purpose: faults, replays, a twin's payloads, and what a
//! service has made in reply to a proposal.

mod faults;
mod injections;
mod made;
mod parts;
mod simulation;

pub(crate) use simulation::Simulation;
