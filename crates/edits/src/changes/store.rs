//! The places that hold the content of a run's edits: its bundle, and the folder that is kept beside it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use evidence::Bundle;

use super::originals::{self, ORIGINALS};

/// Where a folder of kept edits has the list of them, and the files as the run left them.
pub(crate) const LIST: &str = "edits.json";
pub(crate) const WORKSPACE: &str = "host/workspace";

#[derive(Clone, Default)]
pub(crate) struct Store {
    pub bundle: Option<Rc<Bundle>>,
    pub folder: Option<PathBuf>,
    /// For the digest of each version that was exchanged in mid-run, the folder that has it by that name.
    pub met: HashMap<String, PathBuf>,
    originals: Rc<OnceCell<Option<originals::Reader>>>,
}

impl Store {
    pub fn new(bundle: Option<Bundle>, folder: Option<&Path>) -> Self {
        Self { bundle: bundle.map(Rc::new), folder: folder.map(Path::to_owned), ..Self::default() }
    }

    pub fn original(&self, digest: &str) -> Option<Vec<u8>> {
        let open = || originals::Reader::open(&self.folder.as_ref()?.join(ORIGINALS)).ok();
        let met = self.met.get(digest).and_then(|folder| std::fs::read(folder.join(digest)).ok());
        met.or_else(|| self.originals.get_or_init(open).as_ref()?.read(digest))
    }
}
