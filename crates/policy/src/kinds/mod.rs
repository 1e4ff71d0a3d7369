//! The decision on each kind of action, as one sequence of checks. Every permit is made here.
//!
//! `http` and `tool` begin in their own ways, and both end in `admit`. `route` says where a permit leads.

mod admit;
pub(crate) mod dial;
pub(crate) mod flow;
pub(crate) mod http;
pub(crate) mod lookup;
pub(crate) mod own;
mod route;
pub(crate) mod tool;
