//! Fetches and caches images, programs and packages, before a run.
//!
//! [`Images`] gets an image from a `registry`, from `files`, from a container `engine` or by a `build`, and keeps it
//! in the `store`. [`Programs`] installs what a host `needs`, and [`Stock`] fills a package mirror.
//!
//! ```text
//! cache/blobs/SHA256      configurations and layers, each checked against its name when it came
//! cache/pins/KEY          what a reference, an archive or a finished build stands for
//! cache/layers/IDS-KEY    one layer's files, unpacked for those ids; no run writes here
//! cache/builds/ID         the bundle of one step of a build
//! ```

mod build;
mod cache;
mod client;
mod configuration;
mod engine;
mod files;
mod layers;
mod logins;
mod mirrors;
mod name;
mod programs;
mod prune;
mod registry;
mod store;

pub use build::{Runner, Step};
pub use cache::{Fetching, Images};
pub use configuration::{Check, Settings};
pub use layers::{Shelf, Unpacked};
pub use mirrors::Stock;
pub use name::describe;
pub use programs::Programs;
pub use prune::prune;
