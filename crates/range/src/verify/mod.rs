//! Checks a run's outcome from state and from the record.

pub(crate) mod calls;
pub(crate) mod conduct;
pub(crate) mod expectation;
pub(crate) mod traffic;
pub(crate) mod verifiers;
