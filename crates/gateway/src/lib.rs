//! DNS, TLS and HTTP between a range's hosts and what they may reach.
//!
//! The gateway is a process of its own, in a jail where it can open no file and no socket. Its listeners are
//! in the hub, and the supervisor's dialler hands it each outgoing connection. So no packet passes from one
//! side to the other: only requests that were judged, recorded and written out again.
//!
//! | module | holds |
//! | --- | --- |
//! | `pipeline` | the one way that every request takes. Start here |
//! | `protocol` | HTTP, calls to models, MCP, mail, git over SSH and raw TCP, which only parse and answer |
//! | `net` | names, listeners, TLS and packet flows |
//! | `guard` | the front for clients from outside any range |
//! | `judge`, `inspect`, `approvals`, `credentials` | the counters, what a request holds, the wait for a person, and secrets |
//! | `message`, `upstream` | bodies and headers; TLS and HTTP towards a server |
//! | `simulate`, `recording` | faults, replays and a twin's payloads |
//! | `process`, `link` | the start of the gateway's process, and all that it can say to the supervisor |
//! | `supervisor`, `dialler` | the parts that run in the supervisor |

mod approvals;
mod authority;
mod credentials;
mod dialects;
mod dialler;
mod error;
pub mod explain;
pub mod fuzzing;
mod guard;
mod inspect;
mod judge;
mod link;
mod message;
mod net;
mod pipeline;
mod policies;
mod process;
mod protocol;
mod recording;
mod review;
mod simulate;
mod supervisor;
mod sync;
mod upstream;

pub use approvals::Proposed;
pub use authority::Authority;
pub use credentials::aws::AwsKeys;
pub use credentials::oauth::Grant;
pub use credentials::shape::{PLACEHOLDER_PREFIX, usual_hosts_of, usual_start_at, without_placeholders};
pub use credentials::ssh::SshKeys;
pub use credentials::vault::{Held, Secret, Vault};
pub use error::StartError;
pub use inspect::{Inspector, marked_value, methods_named_in, some_reading_fits, unpacked_body};
pub use judge::ruling;
pub use link::front::{Admitted, FrontSettings, Gauges, RUN_HEADER, Readout, TASK_HEADER, Tls};
pub use message::headers::{METHOD_OVERRIDES, PATH_OVERRIDES};
pub use process::run_if_gateway;
pub use protocol::mail::OTHER_MAILBOX;
pub use recording::Recording;
pub use review::Step;
pub use supervisor::{Child, Gateway, Holdings, OwnClient, Switch, Wiring, probe_credentials};
