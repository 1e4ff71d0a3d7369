//! The last two phases: the range has been killed and its record is complete, and then that is sealed.

use std::path::PathBuf;
use std::sync::Arc;

use edits::Work;
use evidence::{Bundle, SigningKey, Summary};
use gateway::Gateway;
use sandbox::Hub;

use super::agent::Outputs;
use crate::monitor::unused_rules;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::workspace::changes::Changes;

/// It holds what is slow to let go of, and so waits until after the seal.
pub(super) struct Stopped {
    pub hub: Arc<Hub>,
    pub gateway: Gateway,
    pub outputs: Option<Outputs>,
    pub refusal: Option<Refusal>,
    pub work: Work,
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
            let told = self.changes.put_away(self.work, is_sealed.then_some(run.log), live, run.home)?;
            if is_sealed { run.claim.finish().map(|()| told) } else { Ok(told) }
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
