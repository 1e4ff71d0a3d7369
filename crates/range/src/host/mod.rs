//! Plans hosts, builds them, and runs their commands.

pub(crate) mod clients;
pub(crate) mod feed;
pub(crate) mod hosts;
pub(crate) mod image;
mod inherit;
mod java;
pub(crate) mod launch;
pub(crate) mod metrics;
pub(crate) mod monitors;
pub(crate) mod output;
pub(crate) mod placeholders;
mod places;
pub(crate) mod plan;
pub(crate) mod planner;
pub(crate) mod prepared;
pub(crate) mod readiness;
pub(crate) mod routing;
pub(crate) mod services;
pub(crate) mod tools;
pub(crate) mod wiring;
