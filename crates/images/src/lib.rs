//! Fetches and caches images, programs and packages, before a run.
//!
//! [`Images`] gets an image from a `registry`, from `files` or from a container `engine`, and keeps it in the
//! `store`. [`Programs`] installs what a host `needs`, and [`Stock`] fills a package mirror.
//!
//! ```text
//! cache/blobs/SHA256     configurations and layers, each checked against its name when it came
//! cache/pins/KEY         what a reference, an archive or a build stands for
//! cache/roots/IDS-KEY    an image's files, unpacked for those ids; no run writes here
//! ```

mod cache;
mod client;
mod configuration;
mod engine;
mod files;
mod mirrors;
mod name;
mod programs;
mod registry;
mod store;

pub use cache::{Images, Unpacked};
pub use configuration::{Check, Settings};
pub use mirrors::Stock;
pub use name::describe;
pub use programs::Programs;
