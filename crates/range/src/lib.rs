//! A run's life: build the range, watch it, stop it, verify the outcome, and seal the evidence.
//!
//! Start at [`run`], in `lifecycle`. Each module uses only those below it in this table.
//!
//! | module | holds |
//! | --- | --- |
//! | `lifecycle` | the phases, from a plan to a seal |
//! | `guard` | a guard's segments and reloads |
//! | `verify`, `operator`, `monitor` | verifiers and scores; `exec`, signals and notifications; limits, alerts and captures |
//! | `inputs` | secrets, the fingerprint, and what a replay or a batch takes from elsewhere |
//! | `workspace` | what goes into a host's folder, and what comes out of the agent's |
//! | `host` | each host's plan, its commands and their output |
//! | `inherited` | the user's own git, toolchains and agent settings |
//! | `run`, `mode` | what every step works with, and the kinds of run |
//! | `snapshot` | saving the files of every host, and starting from them |
//! | `secrets`, `terminal` | recognising secrets, and the operator's keyboard and screen |
//! | `switch` and the other single files | the kill switch, and small shared parts |

mod cache;
mod command;
mod drift;
pub mod fuzzing;
mod guard;
mod host;
mod identity;
mod inherited;
mod inputs;
mod lifecycle;
mod mode;
mod monitor;
mod notice;
mod operator;
mod ownership;
mod published;
mod refusal;
mod run;
mod secrets;
mod snapshot;
mod switch;
mod terminal;
mod threads;
mod verify;
mod workspace;

pub use cache::prune_cache;
pub use drift::{Drift, Habits};
pub use identity::{Identity, VERSION};
pub use inherited::Inheritance;
pub use inputs::containers::settle_containers;
pub use inputs::pack::pack;
pub use inputs::vault::check_model_server;
pub use inputs::warnings::warnings;
pub use inputs::{fingerprint, replay};
pub use lifecycle::recover::{Death, recover};
pub use lifecycle::{Sealed, run};
pub use mode::Mode;
pub use mode::attached::{Attached, OwnCommand};
pub use mode::batch_budget::{Amounts, Budget};
pub use mode::guard::{Guard, GuardOrder, GuardSettings, Guarded, rules_digest};
pub use mode::trial::{Flag, Prober, Remembered};
pub use notice::{Blocked, Notice, Screen};
pub use refusal::Refusal;
pub use run::hooks::{CONSOLE_SECRET_VARIABLE, run_hook};
pub use run::spec::{RunSpec, Streams};
pub use secrets::aws::keys as aws_keys;
pub use secrets::leaks::{holds_a_token, is_harmless};
pub use secrets::written::check_exposed;
pub use snapshot::Snapshot;
pub use terminal::display::TIDY_SCREEN;
pub use terminal::keys::{DETACH_KEY, REVIEW_KEY, STOP_KEY, has_detach_key};
pub use terminal::review::Reviewer;
pub use terminal::sink::Sink;
pub use verify::calls::ToolCall;
pub use workspace::changes::set_aside;
pub use workspace::kept::{edits_of, work_of};
pub use workspace::resume::{Conversation, flags_of};
