//! Builds a Dockerfile with no engine.
//!
//! `dockerfile` reads the instructions, and `words` fills in their variables. `stages` carries them out, on the
//! `settings` so far. Each `RUN`
//! goes to a [`Runner`], which has it run in a host, and `copy` makes the layer of a `COPY` with no program run.
//!
//! A layer is named by all that caused it. So a build that is walked through with no runner finds its image if
//! every step has been done as it stands now, and finds none if not.

mod copy;
mod dockerfile;
mod ignore;
mod settings;
mod stages;
mod step;
mod words;

pub(crate) use stages::build;
pub use step::{Runner, Step};
