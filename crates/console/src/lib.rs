//! The console: a web app on which people watch, approve and stop the runs of one state folder.
//!
//! `server` lets each request through one of two doors: `local`, for one operator with a token, or `team`, for
//! people who sign in. Either gives a `visitor`, whose calls `api` answers. The page itself is under `assets/`.

mod api;
mod approvals;
mod followers;
mod local;
mod operator;
mod past;
mod reply;
mod secret;
mod server;
mod team;
mod visitor;

pub use operator::Operator;
pub use server::Console;
pub use team::TeamSettings;
pub use visitor::Roles;
