//! Raw TCP to the outside. A connection is judged as one write, like a WebSocket, whose bytes nobody reads.

use contract::{Case, Rule, UrlHost};

use crate::grounds::Grounds;
use crate::index::{Place, remaining};
use crate::{Decision, Policy};

impl Policy {
    /// Where any rule has the port inspected as HTTP, or a model provider is, none opens it to raw TCP.
    pub fn is_a_stream(&self, from: &str, to: &UrlHost, port: u16) -> bool {
        let place = self.index.place(to);
        let mut allows = self.index.covering(from, &place);
        allows.retain(|rule| rule.allows() && rule.has_port(port));
        !allows.is_empty()
            && allows.iter().all(|rule| rule.stream_port().is_some())
            && place.service.is_none()
            && self.provider_at(to).is_none()
    }

    /// A `deny` of any request on the port holds, since a stream could carry that request.
    pub(crate) fn judge_stream(
        &self,
        from: &str,
        to: &UrlHost,
        port: u16,
        place: &Place<'_>,
    ) -> Result<Grounds<'_>, Box<Decision>> {
        let on_port = self.index.covering(from, place).into_iter().filter(|rule| rule.has_port(port));
        let (allows, mut denies): (Vec<&Rule>, Vec<&Rule>) = on_port.partition(|rule| rule.allows());
        denies.retain(|deny| allows.iter().all(|allow| deny.shuts_stream_of(allow)));
        match denies.is_empty() && self.is_a_stream(from, to, port) {
            true => Ok(Grounds::of(&remaining(&allows, Case::Exact), &allows, Case::Exact)),
            false => Err(self.refusal(&denies, from, place, &[], String::new).without_fix().into()),
        }
    }
}
