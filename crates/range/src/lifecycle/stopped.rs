//! The last two phases: the range has been killed and its record is complete, and then that is sealed.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use edits::Work;
use evidence::{Bundle, SigningKey, Summary};
use gateway::Gateway;
use sandbox::{Hub, ImageRoot};

use super::agent::Outputs;
use crate::mode::Mode;
use crate::monitor::unused_rules;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::workspace::changes::Changes;
use crate::workspace::kept::WORK;
use crate::workspace::spares::{SPARE, Spare};

/// It holds what is slow to let go of, and so waits until after the seal.
pub(super) struct Stopped {
    pub hub: Arc<Hub>,
    pub gateway: Gateway,
    pub agents_folder: String,
    pub outputs: Option<Outputs>,
    pub refusal: Option<Refusal>,
    pub work: Work,
    /// `None` unless the workspace's copy may serve again.
    pub spare: Option<Spare>,
    pub changes: Changes,
}

/// A run that is over.
pub struct Sealed {
    pub summary: Summary,
    pub bundle: PathBuf,
    /// Why the agent never started, when services had, so that there is evidence to keep.
    pub refusal: Option<Refusal>,
}

impl Stopped {
    /// Seals the bundle, and puts the agent's changes away. If either cannot be written, the summary says so
    /// and the run's folder stays, so that the next command tries again.
    pub fn seal(self, run: &Run<'_>, key: &SigningKey) -> Sealed {
        let (summary, sealed) = run.log.seal(key);
        let is_sealed = sealed.is_ok();
        tracing::debug!(is_sealed, "the record is complete");
        self.hub.end();
        drop(self.gateway);
        let live = run.claim.folder();
        let clear = || {
            if let Mode::Build(step) = &run.spec.mode
                && (summary.agent_exit, summary.stop_reason) == (Some(0), None)
            {
                let [_, changed] = ImageRoot::own_layers(&self.agents_folder);
                std::fs::rename(live.join("hosts").join(changed), &step.layer)?;
            }
            let folder = self.spare.as_ref().and_then(|spare| spare.open().ok());
            let told =
                self.changes.put_away(self.work, is_sealed.then_some(run.log), live, run.home, folder)?;
            if let Some(Err(error)) = self.spare.map(|spare| spare.put_back(run)) {
                tracing::debug!(%error, "the copy is not kept");
            }
            if is_sealed {
                run.claim.finish()?;
                // What stays of these goes with the run's folder, but with no word of the wait.
                _ = [WORK, SPARE, "hosts"].map(|large| sandbox::remove_tree(&live.join(large)));
            }
            io::Result::Ok(told)
        };
        match run.busy("removing the copy", clear) {
            Ok(Some(text)) => run.tell(text),
            Ok(None) => {}
            Err(error) => run.tell(format!("the agent's changes stay in {}: {error}", live.display())),
        }
        if let Some(outputs) = self.outputs {
            outputs.deliver(run);
        }
        let bundle = run.claim.bundle().to_owned();
        for warning in unused_rules::find(run.contract, &Bundle::at(bundle.clone())).into_iter().flatten() {
            run.tell(warning);
        }
        Sealed { summary, bundle, refusal: self.refusal }
    }
}
