//! Calls to a model's provider: each is read, screened, recorded and billed.

mod asked;
mod aws_events;
mod bill;
mod call;
mod history;
mod json;
mod listener;
mod models;
mod pieces;
mod reply;
mod screen;
mod script;
mod speech;
mod usage;

pub(crate) use call::Call;
pub(crate) use models::Models;
