//! What the supervisor can ask of a running gateway. No order waits for the threads that serve requests.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, RwLock};
use std::time::{Duration, Instant};

use contract::Stage;
use evidence::Event;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::capture::Capture;
use crate::error::StartError;
use crate::guard::Front;
use crate::link::front::FrontSettings;
use crate::link::messages::Order;
use crate::net::Network;
use crate::pipeline::{Host, Pipeline};
use crate::sync::lock;

/// How long the last requests of a dead host may take to finish.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(1);
/// A write's answer is worth more of a wait, since it says whether the world has changed.
const LAST_WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// It is below the 30 seconds that Kubernetes gives a pod to end.
const LAST_CALL_TIMEOUT: Duration = Duration::from_secs(20);
const LAST_REFRESH_TIMEOUT: Duration = Duration::from_secs(10);
/// Each open exchange records its end as it is dropped, and a busy machine takes seconds over thousands.
const LAST_RECORD_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Running {
    pub network: Arc<Network>,
    /// `None` once the gateway has been closed.
    pub runtime: RwLock<Option<Runtime>>,
    pub capture: Mutex<Option<Capture>>,
    /// A guard's, once it is open.
    pub front: OnceLock<Arc<Front>>,
}

impl Running {
    pub fn obey(&self, order: Order) -> Value {
        let Pipeline { judge, approvals, .. } = &*self.network.server.pipeline;
        let is_live = !judge.spent().stopped;
        match order {
            Order::ListApprovals => json!(if is_live { approvals.pending() } else { Vec::new() }),
            Order::ShowApproval { id } => json!(approvals.outgoing(&id)),
            Order::Answer(answer) if is_live => json!(approvals.answer(answer)),
            Order::Answer(_) => Value::Null,
            Order::DropToShadow { by } => json!(self.drop_to_shadow(by)),
            Order::ChangeRules { gone, rules } => {
                judge.policy.change(&gone, rules);
                json!(self.listen(|agent| self.network.serve_fixed_addresses(agent)))
            }
            Order::ServeHostPorts(ports) => {
                json!(self.listen(|agent| Ok(self.network.serve_host_ports(agent, &ports)?)))
            }
            Order::OpenFront(settings) => json!(self.open_front(settings)),
            Order::Reload(rules, clients) => {
                json!(self.front.get().map(|front| front.reload(*rules, clients)))
            }
            Order::CloseFront => json!(self.close_front()),
            Order::Settle(hosts) => json!(self.settle(hosts)),
            Order::Close => json!(self.close()),
        }
    }

    /// Has `serve` open more listeners for the agent's host.
    fn listen(&self, serve: impl FnOnce(&Arc<Host>) -> Result<(), StartError>) -> Result<(), String> {
        let runtime = self.runtime.read().ok();
        let (runtime, agent) = runtime
            .as_ref()
            .and_then(|own| own.as_ref())
            .zip(self.network.hosts.first())
            .ok_or("it is ending")?;
        let _inside = runtime.enter();
        serve(agent).map_err(|error| error.to_string())
    }

    fn open_front(&self, settings: FrontSettings) -> Result<(), String> {
        let runtime = self.runtime.read().ok();
        let _inside = runtime.as_ref().and_then(|own| own.as_ref()).ok_or("it is ending")?.enter();
        let front = Front::open(self.network.server.clone(), settings).map_err(|error| error.to_string())?;
        self.front.set(front).map_err(|_| "it is open already".to_owned())
    }

    /// Nobody is left to answer the calls that wait for a person, so those are withdrawn.
    fn close_front(&self) -> Option<()> {
        let (front, runtime) = (self.front.get()?, self.runtime.read().ok()?);
        let calls_end = front.close();
        self.network.server.pipeline.approvals.withdraw(true);
        runtime.as_ref()?.block_on(async { tokio::time::timeout(LAST_CALL_TIMEOUT, calls_end).await.ok() })
    }

    /// Gives the stage that the run was in.
    fn drop_to_shadow(&self, by: String) -> Stage {
        let Pipeline { judge, approvals, connector, supervisor, .. } = &*self.network.server.pipeline;
        let before = judge.policy.stage(judge.spent());
        if before > Stage::Shadow {
            judge.drop_to_shadow();
            connector.end_writes();
            supervisor.end_writes();
            supervisor.record(Event::RunStage { stage: Stage::Shadow.name().to_owned(), by });
            approvals.withdraw(false);
        }
        before
    }

    /// Records what these dead hosts had sent, and gives their last requests a moment to finish.
    fn settle(&self, hosts: Range<usize>) -> Option<()> {
        let (hosts, runtime) = (self.network.hosts.get(hosts)?, self.runtime.read().ok()?);
        let runtime = runtime.as_ref()?;
        for host in hosts {
            host.draining.cancel();
            host.tasks.close();
        }
        let end_within_a_moment = || {
            let all = async {
                for host in hosts {
                    host.tasks.wait().await;
                }
            };
            runtime.block_on(async { tokio::time::timeout(SETTLE_TIMEOUT, all).await.is_ok() })
        };
        let (start, Pipeline { supervisor, retries, .. }) = (Instant::now(), &*self.network.server.pipeline);
        let taken = || hosts.iter().map(|host| host.taken()).sum::<u64>();
        let mut taken_before = taken();
        while !end_within_a_moment() {
            // A dead host can have left thousands of requests in the kernel's queues.
            let has_backlog = std::mem::replace(&mut taken_before, taken()) != taken_before
                || hosts.iter().any(|host| !host.unread.is_empty());
            match Settling::after(start.elapsed(), has_backlog, retries.are_under_way()) {
                Settling::Wait => continue,
                Settling::End => {}
                Settling::EndWithGap => {
                    let detail = "a host left more requests behind than could be read in time".to_owned();
                    supervisor.record(Event::RunGap { detail });
                }
            }
            for host in hosts {
                host.settled.cancel();
            }
            end_within_a_moment();
            break;
        }
        Some(())
    }

    /// Ends whatever is still open. Each exchange records how far it got.
    fn close(&self) -> Option<()> {
        let (pipeline, runtime) = (&self.network.server.pipeline, self.runtime.write().ok()?.take()?);
        pipeline.refreshes.close();
        runtime.block_on(async {
            _ = tokio::time::timeout(LAST_REFRESH_TIMEOUT, pipeline.refreshes.wait()).await
        });
        runtime.shutdown_timeout(LAST_RECORD_TIMEOUT);
        pipeline.approvals.withdraw(true);
        lock(&self.capture).take().map(Capture::finish)
    }
}

/// What to do about a dead host whose connections are still open.
#[derive(Debug, PartialEq)]
enum Settling {
    Wait,
    /// All that it sent is on record, and only answers are missing.
    End,
    EndWithGap,
}

impl Settling {
    fn after(waited: Duration, has_backlog: bool, has_open_writes: bool) -> Self {
        match (waited > LAST_WRITE_TIMEOUT, has_backlog) {
            (true, true) => Self::EndWithGap,
            (false, _) if has_backlog || has_open_writes => Self::Wait,
            _ => Self::End,
        }
    }
}

#[test]
fn requests_that_are_left_unread_are_a_gap_and_missing_answers_are_not() {
    let (early, late) = (SETTLE_TIMEOUT, LAST_WRITE_TIMEOUT + SETTLE_TIMEOUT);
    for has_open_writes in [false, true] {
        assert_eq!(Settling::after(early, true, has_open_writes), Settling::Wait);
        assert_eq!(Settling::after(late, true, has_open_writes), Settling::EndWithGap);
        assert_eq!(Settling::after(late, false, has_open_writes), Settling::End);
    }
    assert_eq!(Settling::after(early, false, true), Settling::Wait);
    assert_eq!(Settling::after(early, false, false), Settling::End);
}
