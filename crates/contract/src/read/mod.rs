//! From the tree to a checked contract or batch file.
//!
//! `contract` reads each section in turn, and most modules here read the sections that their first line
//! names. `scope` holds what a rule may refer to. `values` and `paths` read what several sections hold.

mod agent;
pub(crate) mod batch;
mod boundary;
mod builds;
mod cases;
mod catalogue;
mod cloud;
pub(crate) mod contract;
mod credentials;
mod faults;
pub(crate) mod groups;
pub(crate) mod guard;
pub(crate) mod host;
pub(crate) mod images;
pub(crate) mod internet;
mod limits;
mod lists;
mod locks;
mod model;
mod model_access;
mod networks;
mod oauth;
mod oversight;
pub(crate) mod paths;
mod ports;
mod preset;
mod read_only;
mod recorded;
mod requirements;
mod rules;
mod scope;
mod scrutiny;
mod service_order;
mod services;
mod stages;
mod targets;
mod terms;
mod tool_rules;
mod tool_servers;
mod twin;
mod twin_run;
mod typos;
mod upstreams;
pub(crate) mod values;
mod verifiers;
