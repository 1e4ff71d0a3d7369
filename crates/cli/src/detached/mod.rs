//! A run that outlives its terminal.
//!
//! `run --detach` starts a keeper, which runs the same command line at a terminal of its own and remembers what
//! that shows. `attach` joins the user's terminal to it, over a socket in the run's folder.

pub mod keeper;
mod screen;
pub mod starter;
pub mod wire;
