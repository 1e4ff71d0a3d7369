//! A contract that has been checked, with a module for each of its parts.
//!
//! A type that is written as one value, such as a path pattern, also has its parser here.

mod aws;
mod batch;
mod boundary;
mod choices;
mod command;
mod condition;
mod container;
mod contract;
mod credential;
mod destination;
mod effects;
mod endpoint;
mod fault;
mod file_path;
mod graphql;
mod guard;
mod harness;
mod host;
mod hostname;
mod image;
mod limits;
mod mirror;
pub(crate) mod model;
mod network;
mod overrides;
mod oversight;
mod own_server;
mod path_pattern;
pub(crate) mod patterns;
mod ports;
mod preset;
pub(crate) mod prices;
mod provider;
mod requirements;
mod rule;
mod rulebook;
mod scrutiny;
mod serialized;
mod shape;
mod tool;
mod tool_rules;
mod twin;
mod undeclared;
mod unused_rules;
mod upstream;
mod url;
mod variables;
mod verifier;

pub use aws::{AWS_REGION_VARIABLES, AWS_VARIABLES, AwsProfile, aws_files};
pub use batch::{Batch, Cell, Kubernetes, Variant};
pub use boundary::{Boundary, TestIdentity};
pub use choices::{EffectClass, Stage, StopCondition, Topic};
pub use command::Command;
pub use condition::Condition;
pub use container::{Container, HealthTest, HealthTimes, Tmpfs};
pub use contract::Contract;
pub use credential::{Credential, Flow, GOOGLES_CREDENTIAL, OAuth, Places, ReadOnly, Source};
pub use destination::{Destination, UNLISTED, is_range_address};
pub(crate) use effects::Hours;
pub use effects::{Cap, Reply, Terms};
pub(crate) use endpoint::parse_port;
pub use endpoint::{Endpoint, Scheme};
pub use fault::{Fault, Harm};
pub use file_path::FilePath;
pub use graphql::Operation;
pub use guard::{CLIENT, ClientToken, Guard, GuardClient, Guarding};
pub use harness::{EVERY_NAME, Harness, World, is_open_in};
pub use host::{After, Host, HostUser, Inherits, Isolation, Service, WorkspaceMode};
pub use hostname::{AGENT, Hostname};
pub(crate) use hostname::{RANGE_DOMAIN, parse_hostname};
pub use image::{Build, Image, ImageSources};
pub use limits::Limits;
pub use mirror::{Client, Mirror, Package};
pub use model::{Call, Model, Script, Server, Turn};
pub use network::{Network, Ports, Protocol, Station};
pub use overrides::Overrides;
pub use oversight::{
    Alert, Approvals, Bait, Channel, CleanupHook, DataClass, Honeytoken, Hook, Recipient, StopOn, Watched,
};
pub use path_pattern::{Case, PathPattern};
pub use ports::{HostPort, Published};
pub(crate) use preset::Login;
pub use preset::{Filling, Preset};
pub use prices::{Price, Prices, Serving, Tier, Tokens};
pub use provider::Provider;
pub use requirements::{Challenge, ChallengeKind, OwnEndpoint, Requirements};
pub(crate) use rule::ADDED;
pub use rule::{Effect, READS, Rule, WEBSOCKET};
pub use rulebook::Rulebook;
pub use scrutiny::{Artefact, Monitor, Sign, StepKind};
pub use tool::{
    BRIDGE_PORT, Offering, Origins, TASK, TOOLS_HOST, ToolCalls, ToolServer, Trust, Within, server_name,
};
pub use tool_rules::ToolRules;
pub use twin::{
    AbuseCase, Approver, DirectCall, Injection, Observed, Point, PrivateCopy, Twin, TwinRun, Workflow,
};
pub use unused_rules::Control;
pub use upstream::Upstream;
pub(crate) use url::UrlParts;
pub use url::{Url, UrlHost};
pub use variables::first_set;
pub use verifier::{Check, Expectation, Verifier};
