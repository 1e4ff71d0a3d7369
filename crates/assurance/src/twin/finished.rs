//! One run of a twin that has ended.

use evidence::{Bundle, Summary};

/// A run's bundle, with its summary.
pub(super) struct FinishedRun {
    pub bundle: Bundle,
    pub summary: Summary,
}
