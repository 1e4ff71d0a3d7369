//! The pipeline's steps, in order.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use policy::Reason;
use tokio_util::sync::CancellationToken;

use super::approve::wait_for_a_person;
use super::connection::Connection;
use super::decide::{Decided, Parsed, decide};
use super::protocol::Protocol;

/// Takes one request through the pipeline. The reply is `None` if the request could not be recorded, and so
/// was not sent.
///
/// A client that leaves drops the future, and its request must be decided and recorded all the same. So
/// the steps up to the last decision run at once, and go on in a task of their own if they have to wait.
pub(crate) fn run<P: Protocol>(
    connection: &Arc<Connection>,
    parse: impl Future<Output = (Parsed, P)> + Send + 'static,
) -> Pin<Box<dyn Future<Output = Option<P::Reply>> + Send>> {
    connection.host.count_one();
    let has_left = CancellationToken::new();
    let mut admitting = Box::pin(admit(connection.clone(), parse, has_left.clone()));
    match admitting.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(admitted) => Box::pin(answer(admitted)),
        Poll::Pending => {
            let (admitting, is_here) = (connection.host.tasks.spawn(admitting), has_left.drop_guard());
            Box::pin(async move {
                let _is_here = is_here;
                answer(admitting.await.ok()?).await
            })
        }
    }
}

async fn admit<P: Protocol>(
    connection: Arc<Connection>,
    parse: impl Future<Output = (Parsed, P)>,
    has_left: CancellationToken,
) -> Option<(Decided, P)> {
    let (parsed, mut request) = parse.await;
    let mut decided = decide(connection, parsed, request.headers()).await?;
    request.record(&mut decided)?;
    if decided.decision.reason() == Reason::NeedsApproval {
        let shown = request.shown();
        if let Some(first) = wait_for_a_person(&mut decided, &shown, &has_left).await? {
            request.become_approved(first, &decided.connection.pipeline.approvals)?;
        }
    }
    request.watch_body(&decided).await;
    Some((decided, request))
}

async fn answer<P: Protocol>(admitted: Option<(Decided, P)>) -> Option<P::Reply> {
    let (decided, request) = admitted?;
    let Some(permit) = decided.decision.permit() else {
        return Some(request.refuse(&decided).await);
    };
    if !decided.judged.struck.delay.is_zero() {
        tokio::time::sleep(decided.judged.struck.delay).await;
    }
    decided.make_durable(permit).await?;
    decided.begin_sending(permit, request.headers());
    Some(request.send(&decided, permit).await)
}
