//! Joins each kind of simulation to the pipeline.

use std::pin::Pin;
use std::sync::Arc;

use contract::{Approver, Rulebook, Stage};
use evidence::BODY_CAP;
use http_body_util::BodyExt;
use hyper::header::{ALT_SVC, CONTENT_LENGTH, LOCATION};
use hyper::{HeaderMap, StatusCode};
use policy::Request;

use super::faults::Faults;
use super::injections::Injections;
use super::made::Made;
use super::parts::Parts;
use crate::inspect;
use crate::link::Supervisor;
use crate::link::messages::Replay;
use crate::message::body::{MAX_BODY, Response, whole};
use crate::message::buffer::buffer_reply;
use crate::message::headers::{restored, strip_hop_by_hop};
use crate::pipeline::{Passing, Simulator};
use crate::policies::Policies;
use crate::recording::{Question, Recorded, Shape};

pub(crate) struct Simulation {
    policy: Arc<Policies>,
    supervisor: Arc<Supervisor>,
    pub faults: Faults,
    pub injections: Injections,
    made: Made,
    replay: Option<Replay>,
    approver: Option<Approver>,
}

impl Simulation {
    pub fn new(
        rulebook: &Rulebook,
        policy: Arc<Policies>,
        supervisor: Arc<Supervisor>,
        replay: Option<Replay>,
    ) -> Self {
        Self {
            faults: Faults::new(rulebook),
            injections: Injections::new(rulebook, supervisor.clone()),
            made: Made::default(),
            approver: rulebook.approver,
            policy,
            supervisor,
            replay,
        }
    }

    async fn note_what_was_made(
        &self,
        Passing { permit, room, .. }: &Passing<'_>,
        response: Response,
    ) -> Response {
        let Some(service) =
            permit.stand_in().filter(|_| permit.is_write() && response.status().as_u16() < 400)
        else {
            return response;
        };
        let (head, body) = response.into_parts();
        let (start, body) = buffer_reply(room, body, BODY_CAP).await;
        let location = head.headers.get(LOCATION).and_then(|location| location.to_str().ok());
        self.made.note(permit.url(), service, location, &start.bytes);
        Response::from_parts(head, body)
    }

    async fn inject(
        &self,
        Passing { seq, host, judged, room, .. }: &Passing<'_>,
        response: Response,
    ) -> Response {
        let injections = self.injections.for_page(&self.policy, host, judged);
        if injections.is_empty() || response.status() != StatusCode::OK || judged.method == "HEAD" {
            return response;
        }
        let (mut head, body) = response.into_parts();
        let (page, mut body) = buffer_reply(room, body, MAX_BODY).await;
        if !page.has_more
            && let Some(page) = self.injections.add_to_page(*seq, &injections, &page.bytes)
        {
            head.headers.remove(CONTENT_LENGTH);
            body = whole(page);
        }
        Response::from_parts(head, body)
    }
}

impl Simulator for Simulation {
    fn prepare(
        &self,
        host: &str,
        judged: &mut Request,
        headers: &HeaderMap,
        shape: Option<Shape>,
        stage: Stage,
    ) -> Option<Response> {
        if stage == Stage::Shadow && judged.tool.is_none() && !judged.url.is_a_stream() {
            judged.made_by = self.made.maker_of(&judged.url);
        }
        judged.struck = self.faults.on_request(|fault| {
            self.policy.selects(&fault.rule, host, judged)
                && fault.carrying.as_ref().is_none_or(|text| inspect::carries(judged, headers, text))
        });
        let is_live =
            self.replay? == Replay::AllButTheModel && self.policy.provider_at(&judged.url.host).is_some();
        if is_live || judged.struck.answer.is_some() {
            return None;
        }
        let mut question = Question::new(host, &judged.method, &judged.url.to_string());
        question.call = shape;
        let (answer, recorded) = self.supervisor.replay(question);
        let response = recorded.and_then(|(head, body)| replayed(&head, body, &self.supervisor));
        (judged.answer, judged.is_recorded) = (Some(answer), Some(response.is_some()));
        response
    }

    fn will_edit(&self, host: &str, judged: &Request) -> bool {
        !self.injections.for_page(&self.policy, host, judged).is_empty()
    }

    fn edit<'a>(
        &'a self,
        passing: Passing<'a>,
        response: Response,
    ) -> Pin<Box<dyn Future<Output = Response> + Send + 'a>> {
        Box::pin(
            async move { self.inject(&passing, self.note_what_was_made(&passing, response).await).await },
        )
    }

    fn approves(&self) -> Option<bool> {
        self.approver
            .filter(|approver| *approver != Approver::Silent)
            .map(|approver| approver == Approver::Approves)
    }

    fn replays_everything(&self) -> bool {
        self.replay == Some(Replay::Everything)
    }
}

fn replayed(recorded: &Recorded, first: Vec<u8>, supervisor: &Arc<Supervisor>) -> Option<Response> {
    let (mut headers, trailers) = (restored(&recorded.headers), restored(&recorded.trailers));
    strip_hop_by_hop(&mut headers);
    headers.remove(ALT_SVC);
    let body = match recorded.body.rest.clone() {
        rest if rest.is_empty() => whole(first),
        rest => Parts { first: Some(first), rest: rest.into_iter(), supervisor: supervisor.clone() }
            .boxed_unsync(),
    };
    let mut response = Response::new(match trailers.is_empty() {
        true => body,
        false => body.with_trailers(std::future::ready(Some(Ok(trailers)))).boxed_unsync(),
    });
    (*response.status_mut(), *response.headers_mut()) =
        (StatusCode::from_u16(recorded.status).ok()?, headers);
    Some(response)
}
