//! What an action must satisfy beside its rules.
//!
//! A check can deny, or say that a person is needed. None makes a permit or lifts a denial. `kinds` puts
//! them in order.

pub(crate) mod body;
pub(crate) mod conditions;
pub(crate) mod credentials;
pub(crate) mod data;
pub(crate) mod effects;
pub(crate) mod graphql;
pub(crate) mod limits;
pub(crate) mod origins;
pub(crate) mod provider;
