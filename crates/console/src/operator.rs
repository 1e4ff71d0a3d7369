//! What the console has the commands do.

use std::path::Path;

use evidence::Outgoing;
use serde_json::Value;

/// What the commands do, so that the console does it by the same paths. `by` is the name for the record.
pub trait Operator: Send + Sync {
    /// The page of the run or the batch in this folder. `link` gives the address of a run's, by its id.
    fn page(&self, folder: &Path, link: &dyn Fn(&str) -> String) -> Result<String, String>;
    /// Stops the run, or every run if none is named. Gives what `stop` would print.
    fn stop(&self, by: &str, run: Option<&str>) -> Result<Vec<String>, String>;
    /// Gives the proposals as `review --json` does, with their texts if those are asked for.
    fn proposals(&self, run: &str, with_texts: bool) -> Result<Value, String>;
    /// Marks a proposal right or wrong, or with `None` keeps the mark as it now stands and only changes its
    /// note. Gives the proposals without their texts.
    fn mark(
        &self,
        by: &str,
        run: &str,
        seq: u64,
        is_right: Option<bool>,
        note: Option<String>,
    ) -> Result<Value, String>;
    /// The request that a proposal would have sent.
    fn proposal(&self, run: &str, seq: u64) -> Result<Outgoing, String>;
}
