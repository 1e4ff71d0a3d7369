//! Watches the rest of a body that was permitted on its start. Whatever would have had the request denied
//! ends the body before it passes, so the server never has the request whole.

use std::io;
use std::sync::{Arc, OnceLock};

use hyper::HeaderMap;
use policy::{Decision, Scrutiny};

use crate::inspect::{Sieve, lines_of};
use crate::message::body::AnyBody;
use crate::message::checked::checked;
use crate::pipeline::Decided;

/// The denial that ended a body, if one has.
pub(super) type LateDenial = Arc<OnceLock<Decision>>;

pub(super) fn watch(
    decided: &Decided,
    headers: &HeaderMap,
    body: AnyBody,
    scrutiny: Scrutiny,
    late_denial: LateDenial,
) -> AnyBody {
    let (pipeline, judge_again) =
        (decided.connection.pipeline.clone(), decided.judge_of_the_rest(headers.clone()));
    let (mut judged, mut sieve) = (decided.judged.clone(), Sieve::new(headers));
    checked(body, move |frame, is_last| {
        let data = frame.data_ref().map_or(&[][..], |data| data);
        let mut has_news = pipeline.examiner.piece(&mut judged, &mut sieve, data, is_last, scrutiny);
        if let Some(trailers) = frame.trailers_ref().filter(|_| scrutiny.is_searched) {
            pipeline.examiner.inspector.passing(&lines_of(trailers), &mut judged.found);
            has_news = true;
        }
        if has_news && let Err(denial) = judge_again(&judged) {
            if let Some(denial) = denial {
                _ = late_denial.set(*denial);
            }
            return Err(io::Error::other(
                "the rest of its body was denied, so the server did not get it whole",
            ));
        }
        Ok(())
    })
}
