//! Watches the rest of a body that was permitted on its start. Whatever would have had the request denied
//! ends the body before it passes, so the server never has the request whole.

use std::io;
use std::sync::{Arc, OnceLock};

use evidence::{Capture, Event};
use hyper::Request;
use policy::{Action, Decision, Scrutiny};

use super::checked::checked;
use super::exchange::Exchange;
use super::intake::Decided;
use super::{AnyBody, Connection, headers};
use crate::inspect::{Sieve, lines_of};

/// The denial that ended a body, if one has.
pub(super) type Halt = Arc<OnceLock<Decision>>;

pub(super) fn watch(decided: &Decided, request: Request<AnyBody>, scrutiny: Scrutiny) -> Request<AnyBody> {
    let (head, body) = request.into_parts();
    let (connection, halt) = (decided.connection.clone(), decided.halt.clone());
    let (mut judged, first) = (decided.judged.clone(), decided.decision.about().clone());
    let (mut sieve, recorded) = (Sieve::new(&head.headers), (head.version, headers::recorded(&head.headers)));
    let body = checked(body, move |frame, is_last| {
        let (shared, host) = (&connection.door.asker.shared, &connection.door.asker.host().name);
        let (examiner, data) = (shared.examiner(), frame.data_ref().map_or(&[][..], |data| data));
        let mut has_news = examiner.piece(&mut judged, &mut sieve, data, is_last, scrutiny);
        if let Some(trailers) = frame.trailers_ref().filter(|_| scrutiny.is_searched) {
            shared.inspector.passing(&lines_of(trailers), &mut judged.found);
            has_news = true;
        }
        let action = Action::Rest { request: &judged, first: &first };
        if !has_news || shared.judge.policy.decide(host, &action, shared.judge.spent()).is_allowed() {
            return Ok(());
        }
        if let Some(denial) = deny(&connection, &judged, &action, recorded.clone()) {
            _ = halt.set(denial);
        }
        Err(io::Error::other("the rest of its body was denied, so the server did not get it whole"))
    });
    Request::from_parts(head, body)
}

/// The denial is a request of its own in the evidence, after the one that was permitted.
fn deny(
    connection: &Arc<Connection>,
    judged: &policy::Request,
    action: &Action<'_>,
    (version, headers): (hyper::Version, evidence::Headers),
) -> Option<Decision> {
    let (shared, host) = (&connection.door.asker.shared, &connection.door.asker.host().name);
    let describe = |_: &_, ruling| Event::HttpRequest {
        host: host.clone(),
        connection: connection.seq,
        method: judged.method.clone(),
        url: judged.url.to_string(),
        version: format!("{version:?}"),
        headers,
        ruling,
        outside: false,
        write: false,
        replayed: false,
        simulated_by: None,
        intent: Default::default(),
    };
    let (denial, seq) = shared.judge.decide(host, action, describe)?;
    Exchange::new(connection, seq, Capture::keeping(0), Capture::keeping(0))
        .failed("it is the rest of an earlier request's body".to_owned());
    Some(denial)
}
