//! What has been withheld from the agent, so that `sync` knows it again under another name.

use std::collections::HashSet;
use std::sync::Mutex;

use edits::Work;
use sandbox::{Found, Treatment};

use crate::run::context::Run;
use crate::threads::lock;

/// A shorter line may stand in any file.
const SHORTEST_LINE: usize = 10;

/// Whole files that were withheld, and the settings that a cleaned copy lacks.
#[derive(Default)]
pub(super) struct KnownSecrets(Mutex<HashSet<Vec<u8>>>);

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| line.len() >= SHORTEST_LINE)
}

impl KnownSecrets {
    /// Reads the user's files now, before they can be renamed, beside what the agent got of each.
    pub fn at_the_start(run: &Run<'_>, work: &Work) -> Self {
        let known = Self::default();
        let Some(origin) = &run.contract.agent.workspace else { return known };
        for (path, copy) in work.withheld() {
            let treatment =
                copy.map_or(Treatment::Withhold(""), |bytes| Treatment::Replace(bytes, String::new()));
            _ = sandbox::survey(&origin.join(path), |found| (known.learn(found, &treatment), false).1);
        }
        known
    }

    pub fn learn(&self, found: &Found<'_>, treatment: &Treatment) {
        let Some(text) = found.bytes().filter(|text| text.len() >= SHORTEST_LINE) else { return };
        match treatment {
            Treatment::Copy => {}
            Treatment::Withhold(_) => _ = lock(&self.0).insert(text.to_vec()),
            Treatment::Replace(copy, _) => {
                let kept: HashSet<&[u8]> = lines(copy).collect();
                let is_a_lost_setting = |line: &&[u8]| line.contains(&b'=') && !kept.contains(line);
                lock(&self.0).extend(lines(text).filter(is_a_lost_setting).chain([text]).map(<[u8]>::to_vec));
            }
        }
    }

    pub fn are_in(&self, found: &Found<'_>) -> bool {
        let known = lock(&self.0);
        found.bytes().is_some_and(|text| lines(text).chain([text]).any(|part| known.contains(part)))
    }
}
