//! The contract that a twin's tests are run on.

use std::path::{Path, PathBuf};

use contract::{Contract, Fill, LoadError, Overrides, Stage, Twin, TwinRun};
use range::Refusal;

/// A twin's random values are the same in every run, so that its cases can name them and a record replays.
pub(super) struct FixedValues<'a>(pub &'a str);

impl Fill for FixedValues<'_> {
    fn run_id(&mut self) -> String {
        self.0.to_owned()
    }

    fn random(&mut self, name: &str) -> String {
        evidence::digest(format!("twin {name}").as_bytes()).chars().take(24).collect()
    }
}

/// The contract under test, in the stage `closed`.
pub struct Subject {
    pub file: PathBuf,
    pub contract: Contract,
}

pub(super) fn closed() -> Overrides {
    Overrides { stage: Some(Stage::Closed), ..Overrides::default() }
}

impl Subject {
    /// Loads the contract of `file`.
    pub fn load(file: &Path) -> Result<Self, LoadError> {
        Ok(Self {
            file: file.to_owned(),
            contract: contract::load(file, &mut FixedValues("twin"), &closed())?,
        })
    }

    /// The same file, with `text` in place of its own.
    pub(super) fn rewritten(&self, text: String) -> Result<Self, LoadError> {
        Ok(Self {
            file: self.file.clone(),
            contract: contract::load_as(&self.file, text, &mut FixedValues("twin"), &closed())?,
        })
    }

    /// Whether it has the servers and hosts that these name.
    pub(super) fn fits(&self, verify: &[serde_json::Value], inject: &[serde_json::Value]) -> bool {
        let twin_run = TwinRun { verify: verify.to_vec(), inject: inject.to_vec(), ..TwinRun::default() };
        let overrides = Overrides { twin_run: Some(twin_run), ..closed() };
        contract::load_as(&self.file, self.contract.written.clone(), &mut FixedValues("twin"), &overrides)
            .is_ok()
    }

    /// The contract's `twin` section, which it must have.
    pub fn tests(&self) -> Result<&Twin, Refusal> {
        let none = || {
            Refusal::new(format!("{} has no `twin`", self.file.display()))
                .help("add `twin` with `workflows` and `cases`, as examples/inbox-twin has")
        };
        self.contract.twin.as_ref().ok_or_else(none)
    }
}
