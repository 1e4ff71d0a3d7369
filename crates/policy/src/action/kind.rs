//! The kinds of action.

use contract::{Hostname, Ports, Url, UrlHost};

use super::request::{Found, Request};
use crate::outcome::{About, Destination};

/// Something that a host tries, or that Proofrange itself would send.
pub enum Action<'a> {
    /// A host looks a name up.
    Lookup(&'a Hostname),
    /// The delivery of a model's reply that a monitor asks about, for this reason.
    DoubtedReply(&'a str),
    /// A host looks up a name that holds data, a honeytoken or a placeholder.
    LeakingLookup(&'a Found),
    /// The gateway asks the dialler for a connection.
    Dial(&'a Destination),
    /// The operator's own webhook would be told of something.
    Notify(&'a Url),
    /// Packets reached the hub and found no listener there.
    Flow {
        /// Where they were sent.
        to: &'a UrlHost,
        /// Their one port, if their protocol is TCP, UDP or ping.
        ports: Option<Ports>,
    },
    /// A verifier would ask a service.
    Verify(&'a Url),
    /// A host sends an HTTP request or a message to a tool server, or opens raw TCP to the outside.
    Request(&'a Request),
    /// More has come of a body whose start was permitted.
    Rest {
        /// The request, with all that has been found in it by now.
        request: &'a Request,
        /// What the decision on its start said of it.
        first: &'a About,
    },
    /// The gateway itself would refresh this OAuth credential, by its place in the contract.
    Refresh(usize),
    /// The supervisor would show, before the run, that this credential only reads: first by its read, and then
    /// by its write.
    Probe {
        /// Its place in the contract.
        credential: usize,
        /// It takes the place of `${NAME}` in the URL.
        placeholder: &'a str,
        /// It is the second of the two requests.
        writes: bool,
    },
    /// A tool server has changed a definition.
    ChangedTool,
    /// A host's kernel sends something unasked, such as neighbour discovery.
    Neighbour,
    /// A host sends bytes that are not the protocol that their port serves.
    Unreadable,
    /// A request's head is past a bound, which the words name.
    Oversized(&'a str),
}
