//! The one way by which a request goes from a host to a server, whatever its protocol.
//!
//! 1. Parse: a [`Protocol`] reads the request into the form that the policy judges.
//! 2. Judge, and record the decision (`decide.rs`).
//! 3. Approve: if a person must answer, wait for that, and judge and record again (`approve.rs`).
//! 4. Record: an outside write waits until its decision and its body are on the disk (`send.rs`).
//! 5. Send, with the permit that the decision gave (`send.rs`).
//! 6. Record the response, however the exchange ends (`exchange.rs`).
//!
//! [`run`] is those steps in order. `explain` parses and judges in the same way, and stops there.

mod approve;
mod connection;
mod decide;
mod exchange;
mod held_reply;
mod outcome;
mod overflow;
mod protocol;
pub(crate) mod refresh;
pub(crate) mod replies;
mod review;
mod send;
mod simulator;
mod state;
mod steps;
mod tunnel;

pub(crate) use connection::{Connection, Host, Place};
pub(crate) use decide::{Decided, Parsed};
pub(crate) use exchange::Direction;
pub(crate) use outcome::as_stated;
pub(crate) use protocol::{Protocol, Shown};
pub(crate) use simulator::{Passing, Simulator};
pub(crate) use state::Pipeline;
pub(crate) use steps::run;
pub(crate) use tunnel::{Framing, carry};
