//! The agent's output over time: as pieces that only draw, and as the frames of a screen.

mod colours;
mod film;
mod recording;

pub(crate) use film::Film;
pub(crate) use recording::{Piece, Recording};
