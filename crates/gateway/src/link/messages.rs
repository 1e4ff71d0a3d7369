//! All that the gateway's process and its supervisor can say to each other.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;

use contract::{HostPort, Rule, Rulebook, ToolRules};
use evidence::{ApprovalRequest, Client, Content, Event, Outgoing, StopReason};
use policy::Destination;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::front::{Admitted, FrontSettings, Gauges};
use crate::authority::Authority;
use crate::credentials::oauth::{Manner, Tokens};
use crate::credentials::vault::Handover;
use crate::recording::Question;
use crate::review::Step;
use crate::upstream::Certificates;

/// The first message. With it come the hub's packet socket if there is one, the pipe of acknowledgements,
/// and the socket for orders.
#[derive(Serialize, Deserialize)]
pub(crate) struct Settings {
    pub rulebook: Rulebook,
    /// The hosts' names. Every other message names a host by its place in this list.
    pub hosts: Vec<String>,
    pub hub_address: Ipv4Addr,
    pub authority: Authority,
    pub vault: Handover,
    /// The CA files that the contract names.
    pub certificates: Vec<(OsString, Certificates)>,
    pub replay: Option<Replay>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Replay {
    Everything,
    AllButTheModel,
}

/// What the gateway's process can have its supervisor do. A broken gateway can do no more than this.
#[derive(Serialize, Deserialize)]
pub(crate) enum FromGateway {
    /// The event is attached, and then the unmasked bytes of each of its [`bodies`].
    Record(Acknowledge),
    /// The attached bytes are a blob with this digest.
    Store(String),
    /// The same for a part of a long response. The answer says whether there was room for it.
    StorePart(String),
    /// This host name holds data of a masked class.
    MaskName(String),
    /// The answer has the bytes that the bundle keeps of this.
    Read(Content),
    /// The answer is what the agent has done last, in words.
    LatestSteps,
    /// The answer has a listener in the hub that only this host can reach.
    Listen {
        host: usize,
        address: SocketAddr,
    },
    BindUdp {
        host: usize,
        address: SocketAddr,
    },
    /// The answer has a guard's listener on this machine.
    FrontListener,
    /// The answer is a guard's health and its metrics.
    Readout(Gauges),
    /// The answer has this machine's trusted certificates.
    SystemCertificates,
    /// The answer is what a person said to this request in the run that is replayed, and its response there.
    Replay(Question),
    /// The answer has a further part of such a response, by its digest.
    ReplayPart(String),
    /// A new approval request waits for a person.
    Waits {
        approval: Box<ApprovalRequest>,
        client: Client,
        request: Outgoing,
    },
    /// An allowed request got no answer from its server.
    Failed {
        origin: String,
        cause: String,
    },
    /// The answer comes once the run has been stopped.
    Stop(StopReason, String),
    /// The run has been dropped to shadow, so every write that is under way is to be ended.
    EndWrites,
    /// Its answer is a [`FromSupervisor::Done`] with this id.
    Begin(u64, Job),
    /// The socket of the [`Job::Dial`] with this id is no longer needed.
    Release(u64),
    /// The result of the [`FromSupervisor::Order`] with this id.
    Obeyed(u64, Value),
}

/// How the gateway learns an event's `seq`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Acknowledge {
    Never,
    /// As the answer to its message.
    AtOnce,
    /// As the next 64 bits in the pipe of acknowledgements, the low byte first.
    InTurn,
}

/// In that pipe, it stands for an event that could not be recorded.
pub(crate) const NOT_RECORDED: u64 = u64::MAX;

/// Work that may take a while, and that holds up no other message.
#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Dial(Box<Destination>),
    /// Syncs the events up to this `seq`, and this body, to the disk.
    MakeDurable(u64, Option<Content>),
    /// Renews the tokens of the credential at this place in the contract.
    Renew(usize, Manner),
    /// Lists that credential's public keys for SSH, and those that it knows for a host and a port.
    ListKeys(usize, String, u16),
    /// Shows a step to the monitors, and gives what they have against it.
    Review(Step),
    /// Signs a login with one of those keys.
    Sign(usize, String, Vec<u8>),
}

/// The result of a [`Job::Renew`]. The tokens can have changed even if it failed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Renewal {
    pub tokens: Option<Tokens>,
    /// Whether the refresh token was replaced, or else what went wrong.
    pub rotated: Result<bool, String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FromSupervisor {
    Done(u64, Value),
    /// The run has been stopped, so every request is to be denied.
    Stopped,
    Order(u64, Order),
}

/// The gateway says under this id whether it has started.
pub(crate) const START: u64 = 0;

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    ListApprovals,
    ShowApproval {
        id: String,
    },
    Answer(evidence::Answer),
    DropToShadow {
        by: String,
    },
    /// The policy gains these rules.
    ChangeRules {
        gone: Vec<String>,
        rules: Vec<Rule>,
    },
    /// The agent's host stands, so these can be served on its own loopback.
    ServeHostPorts(Vec<HostPort>),
    /// A guard's servers are ready, so its clients can be served.
    OpenFront(FrontSettings),
    /// It gets these rules and these clients in place of its own.
    Reload(Box<ToolRules>, Vec<Admitted>),
    /// It takes no more calls, and answers once those that it has taken have ended.
    CloseFront,
    /// These hosts are dead. Their last requests are to be recorded.
    Settle(Range<usize>),
    Close,
}

/// The bodies of an event whose unmasked bytes the run's verifiers may need.
pub(crate) fn bodies(event: &mut Event) -> Vec<&mut Content> {
    match event {
        Event::HttpResponse { request_body, body, .. } => vec![request_body, body],
        Event::ToolCall { arguments, .. } => vec![arguments],
        _ => Vec::new(),
    }
}
