//! What an `http.response` or a `tool.result` event says became of a request that was let through.

use super::action::{Action, Class, Outcome};
use super::sameness;
use crate::format::{Content, Event, ExchangeError, Reading, Says, header};
use crate::reading::{Body, Response};

impl Action {
    pub(super) fn end_by_response(&mut self, event: &Event) {
        let Event::HttpResponse {
            status, headers, trailers, request_body, body, error, unsent, reading, ..
        } = event
        else {
            return;
        };
        let is_the_gateways = reading.is_none() && header(headers, "proofrange-reason").is_some();
        self.status = status.filter(|_| !is_the_gateways);
        if self.class == Class::Write {
            self.sameness.body.clone_from(&request_body.sha256);
            self.sameness.redirected_to = sameness::redirect(&self.request, self.status, headers);
        }
        if self.outcome == Outcome::Proposed {
            return;
        }
        let cause = error.as_deref().map(ExchangeError::of);
        self.client_left = cause == Some(ExchangeError::ClientLeft) && (*unsent || reading.is_none());
        if *unsent || (self.status.is_none() && cause == Some(ExchangeError::Unsent)) {
            (self.outcome, self.detail, self.may_have_acted) = (Outcome::NeverSent, error.clone(), false);
            return;
        }
        let is_to_a_write = self.class == Class::Write;
        let reading = match (reading, self.status, error) {
            (Some(reading), ..) => reading.clone(),
            (None, Some(status), _) => {
                let body = plain_text(body, error).map_or(Body::Unread, Body::Read);
                Response { is_to_a_write, status, headers, trailers, body }.read()
            }
            (None, None, None) => Reading::of_raw_stream(plain_text(body, error).unwrap_or_default()),
            (None, None, Some(error)) => Reading::new(Says::Unknown, format!("it got no answer: {error}")),
        };
        self.end_as(reading);
    }

    pub(super) fn end_by_result(&mut self, is_error: bool, content: &Content, reading: Option<&Reading>) {
        let read = || {
            let result = plain_text(content, &None).and_then(|text| serde_json::from_slice(text).ok());
            Reading::of_tool(result.as_ref(), is_error, self.class == Class::Write)
        };
        self.end_as(reading.cloned().unwrap_or_else(read));
    }

    pub(super) fn end_as(&mut self, Reading { says, detail }: Reading) {
        self.outcome = match says {
            Says::Succeeded => Outcome::Succeeded,
            Says::Unread => Outcome::Unknown,
            // Only a write leaves a doubt behind when its answer is lost.
            Says::Unknown if self.class == Class::Write || self.status.is_some_and(|status| status < 400) => {
                Outcome::Unknown
            }
            Says::Refused | Says::Failed | Says::Unknown => Outcome::Failed,
        };
        self.is_unread = says == Says::Unread;
        (self.detail, self.may_have_acted) = (detail, says != Says::Refused);
    }
}

/// The whole of a body, if its event has it.
fn plain_text<'a>(content: &'a Content, error: &Option<String>) -> Option<&'a [u8]> {
    let text = content.text.as_deref().or((content.size == 0).then_some(""));
    text.filter(|_| !content.truncated && error.is_none()).map(str::as_bytes)
}
