//! A guard's front, where clients from outside any range come in. Their messages then take the one pipeline.

mod clients;
mod front;
mod sessions;

pub(crate) use front::Front;
