//! The slow work that the supervisor does for the gateway: dialling, syncing, renewing tokens, signing logins and
//! asking monitors.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use evidence::Log;
use policy::{Action, Destination, Spent};
use tokio::runtime::Runtime;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::orders::Orders;
use super::renewal::Renewer;
use super::wiring::Wiring;
use crate::dialler::Dialler;
use crate::link::channel::Attached;
use crate::link::messages::{Job, Replay};
use crate::policies::Policies;
use crate::upstream::{Dial, DialError, Line, Way};

/// How long the end of a run waits for a renewal, whose reply may hold the only good refresh token.
const LAST_RENEWAL_TIMEOUT: Duration = Duration::from_secs(10);

/// What the jobs work with.
pub(super) struct Means {
    /// The supervisor's own, which no message of the gateway's can change.
    pub policy: Arc<Policies>,
    pub replay: Option<Replay>,
    pub dialler: Arc<Dialler>,
    pub renewer: Renewer,
    pub log: Log,
    pub orders: Arc<Orders>,
    pub wiring: Arc<dyn Wiring>,
}

pub(super) struct Jobs {
    means: Arc<Means>,
    /// It starts with the first job, since many runs have none.
    runtime: Option<Runtime>,
    /// Each holds the dialler's copy of its socket, until the gateway releases that.
    dials: HashMap<u64, AbortOnDropHandle<()>>,
    renewals: TaskTracker,
}

impl Jobs {
    pub fn new(means: Means) -> Self {
        Self { means: means.into(), runtime: None, dials: HashMap::new(), renewals: TaskTracker::new() }
    }

    pub fn begin(&mut self, id: u64, job: Job) -> io::Result<()> {
        let runtime = match &mut self.runtime {
            Some(runtime) => runtime,
            empty => empty.insert(
                tokio::runtime::Builder::new_multi_thread()
                    .worker_threads(1)
                    .thread_name("dialler")
                    .enable_all()
                    .build()?,
            ),
        };
        let means = self.means.clone();
        match job {
            Job::Dial(destination) => {
                let dialling = runtime.spawn(async move { means.hand_out(id, &destination).await });
                self.dials.insert(id, AbortOnDropHandle::new(dialling));
            }
            Job::MakeDurable(seq, body) => {
                let sync = move || {
                    means.orders.job_is_done(
                        id,
                        means.log.make_durable(seq, body.as_ref()),
                        Attached::default(),
                    )
                };
                runtime.spawn_blocking(sync);
            }
            Job::Review(step) => {
                runtime.spawn_blocking(move || {
                    means.orders.job_is_done(id, means.wiring.review(&step), Attached::default())
                });
            }
            Job::Renew(credential, manner) => {
                runtime.spawn(self.renewals.track_future(async move {
                    let renewal = means.renewer.renew(&means.policy, credential, manner).await;
                    means.orders.job_is_done(id, renewal, Attached::default());
                }));
            }
            Job::ListKeys(credential, host, port) => {
                runtime.spawn(async move {
                    let keys = match means.renewer.vault.ssh_keys(credential) {
                        Some(keys) => keys.public_keys(&host, port).await,
                        None => Default::default(),
                    };
                    means.orders.job_is_done(id, keys, Attached::default());
                });
            }
            Job::Sign(credential, key, request) => {
                runtime.spawn(async move {
                    let signed = match means.renewer.vault.ssh_keys(credential) {
                        Some(keys) => keys.sign(&key, request).await.map_err(|error| error.to_string()),
                        None => Err("the credential has no key".to_owned()),
                    };
                    means.orders.job_is_done(id, signed, Attached::default());
                });
            }
        }
        Ok(())
    }

    pub fn release(&mut self, id: u64) {
        self.dials.remove(&id);
    }

    pub fn finish(mut self) {
        self.renewals.close();
        if let Some(runtime) = self.runtime.take() {
            runtime.block_on(async {
                _ = tokio::time::timeout(LAST_RENEWAL_TIMEOUT, self.renewals.wait()).await
            });
            runtime.shutdown_background();
        }
    }
}

impl Means {
    async fn hand_out(&self, id: u64, destination: &Destination) {
        match self.dial(destination).await {
            Ok(Line { socket, way, lease }) => {
                self.orders.job_is_done(id, Ok::<_, DialError>(way), Attached::descriptor(socket));
                std::future::pending::<()>().await;
                drop(lease);
            }
            Err(error) => self.orders.job_is_done(id, Err::<Way, _>(error), Attached::default()),
        }
    }

    /// The gateway's word that it has a permit is not taken. So a broken one reaches only what the contract names.
    async fn dial(&self, destination: &Destination) -> Result<Line, DialError> {
        let decision = self.policy.decide("", &Action::Dial(destination), Spent::default());
        let permit = decision.permit().ok_or(DialError::Unlisted)?;
        let may_leave = match self.replay {
            None => true,
            Some(Replay::AllButTheModel) => permit.is_to_a_model(),
            Some(Replay::Everything) => false,
        };
        if permit.is_outside() && !may_leave {
            return Err(DialError::Unlisted);
        }
        self.dialler.dial(permit).await
    }
}
