//! Pure decisions about what a host may reach.
//!
//! [`Policy::decide`] is the one decision point: `explain`, DNS, packet flows and HTTP all ask it.
//! It does no I/O, takes its counters as an argument, and alone can make a [`Permit`].
//!
//! Read from the top of this table. Each module uses only those below it.
//!
//! | module | holds |
//! | --- | --- |
//! | `decide` | the decision point, which hands each action to its kind |
//! | `kinds` | the order of the checks for each kind of action; every permit is made here |
//! | `checks` | what an action must satisfy beside its rules, such as conditions, caps and the stage |
//! | `policy` | the parts of a contract that decisions read |
//! | `rules` | which rules select an action, and which of them decide |
//! | `action` | what is asked |
//! | `outcome` | what is answered |
//! | `fields` | the named values of a request or a response |
//!
//! Two modules decide nothing. `topology` works out the listeners and the kernel's rules that a range
//! needs, and `private_addresses` lists where an outside name must not lead.

mod action;
mod checks;
mod decide;
mod fields;
mod kinds;
mod model_routes;
mod outcome;
mod policy;
mod private_addresses;
mod rules;
mod topology;

pub use action::{
    Action, ApprovalAnswer, Found, ModelCall, Objection, Request, Retry, Spent, Struck, ToolAsk, Used,
};
pub use checks::body::Scrutiny;
pub use checks::origins::{leaves, links, task_has};
pub use fields::Fields;
pub use model_routes::{Api, ModelRoute};
pub use outcome::{About, Charge, Decision, Destination, Fix, Permit, Reason, Route, Success};
pub use policy::Policy;
pub use private_addresses::is_private;
