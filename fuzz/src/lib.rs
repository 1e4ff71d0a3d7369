//! Fuzz targets. Each takes any bytes, and panics if the product does, or if it breaks a promise.
//!
//! A target writes in the current folder, and some open sockets on loopback. So `scripts/fuzz` and the
//! tests run them in the lab, in a scratch folder and with an empty environment.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a target reports")]

mod bundles;
mod contracts;
mod hosts;
mod input;
mod mail;
mod requests;
mod rig;
mod screens;
mod services;
mod traffic;

pub type Target = fn(&[u8]);

/// Each has a folder of the same name under `seeds`.
pub const TARGETS: [(&str, Target); 16] = [
    ("bundle", bundles::events),
    ("compose", contracts::with_files),
    ("contract", contracts::alone),
    ("dockerfile", hosts::dockerfile),
    ("http", traffic::http),
    ("image", hosts::image),
    ("mail", mail::session),
    ("packets", traffic::packets),
    ("request", requests::text),
    ("seal", bundles::seal),
    ("services", services::answer),
    ("settings", contracts::settings),
    ("terminal", screens::filter),
    ("text", bundles::text),
    ("url", contracts::url),
    ("workspace", hosts::workspace),
];

pub fn named(name: &str) -> Target {
    TARGETS.iter().find(|(own, _)| *own == name).unwrap_or_else(|| panic!("no target is called {name}")).1
}
