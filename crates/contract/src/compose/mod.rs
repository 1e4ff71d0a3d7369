//! `compose`: a compose file, put in the contract's own words and laid under the contract.
//!
//! Nothing here makes a rule that leads outside, unless the contract asks for `allow_domains`, and no
//! variable of the operator's is taken. `overlay` is the way in. `file` and `service` fill a `Project`,
//! which `read` then takes as it would the contract's own keys.

mod file;
mod given;
mod harness;
mod overlay;
mod powers;
mod project;
mod refusal;
mod service;
mod values;
mod variables;
mod volumes;

pub(crate) use harness::bare;
pub(crate) use overlay::laid_under;
