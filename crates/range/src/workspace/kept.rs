//! Finds a past run's edits: in its bundle, and in the work that was kept beside it.

use std::io;
use std::path::Path;

use control::Home;
use edits::{Edits, Work};
use evidence::{Bundle, Keyring};

/// The work's folder, within the live run's.
pub(crate) const WORK: &str = "work";

/// The edits of a run that has ended. Whatever comes from its bundle counts only if that verifies.
pub fn edits_of(bundle: Bundle, home: &Home) -> io::Result<Edits> {
    let trusted = Keyring::at(home.keys()).trusted().map_err(io::Error::other)?;
    let verified = bundle
        .verify(&trusted)
        .map_err(|flaw| io::Error::other(format!("the run's changes cannot be trusted: {flaw}")));
    let kept = bundle.identity().ok().map(|identity| home.work().join(identity)).filter(|kept| kept.exists());
    let Some(kept) = kept else { return verified.and_then(|_| Edits::read(bundle)) };
    let edits = Edits::kept(&kept, bundle)?;
    if edits.rests_on_bundle() {
        verified?;
    }
    Ok(edits)
}

/// The work of a live run. `live` is the run's folder.
pub fn work_of(live: &Path) -> io::Result<Work> {
    Work::open(&live.join(WORK))?.ok_or_else(|| io::Error::other("its agent has not started yet"))
}
