//! A run's verdict and its seal, in the words and the tone that every page gives them.

use evidence::{Bundle, Flaw, Sealed, Summary, Verdict};

use crate::attack::Attack;
use crate::{Tone, words};

/// The verdict of a run, as a page shows it.
#[derive(Clone)]
pub struct Heading {
    /// Such as "Passed".
    pub word: &'static str,
    /// Why, in words that follow that one.
    pub reason: String,
    pub tone: Tone,
}

impl Heading {
    /// That of a run which has ended.
    pub fn of(bundle: &Bundle, summary: &Summary) -> Self {
        if let Some(attack) = Attack::of(bundle, summary) {
            return Self { word: attack.word(), reason: attack.headline().to_owned(), tone: attack.tone() };
        }
        let word = match summary.verdict {
            Verdict::Pass => "Passed",
            Verdict::Fail => "Failed",
            Verdict::Stopped => "Stopped",
            Verdict::Unknown => "Unknown",
        };
        Self { word, reason: words::headline(summary), tone: summary.verdict.into() }
    }

    pub(crate) fn while_running(summary: &Summary) -> Self {
        let (reason, tone) = match summary.metrics.violations {
            0 => ("no violation so far".to_owned(), Tone::Plain),
            all => (format!("{} so far", crate::text::count(all, "violation")), Tone::Bad),
        };
        Self { word: "Still running", reason, tone }
    }
}

pub(crate) fn seal(seal: &Result<Sealed, Flaw>, is_running: bool) -> (Tone, String) {
    let short = |digest: &str| digest.chars().take(12).collect::<String>();
    match seal {
        Ok(Sealed { seal, key_id, .. }) => {
            let (seal, key) = (short(seal), short(key_id));
            (
                Tone::Good,
                format!("The evidence is sealed and unchanged. Seal {seal}, by the trusted key {key}."),
            )
        }
        Err(_) if is_running => {
            let now = jiff::Timestamp::now().strftime("%H:%M:%S UTC");
            (
                Tone::Plain,
                format!("This is the run as of {now}. It gets its verdict and its seal when it ends."),
            )
        }
        Err(Flaw::Unsealed) => {
            (Tone::Caution, "The evidence is not sealed: the run was cut off, or has not ended.".to_owned())
        }
        Err(Flaw::UntrustedKey(key)) => (
            Tone::Caution,
            format!(
                "The evidence is sealed with the key {}, which is not trusted here. Nothing on this page is proven.",
                short(key)
            ),
        ),
        Err(flaw) => (
            Tone::Bad,
            format!("The evidence fails its seal: {flaw}. Nothing on this page can be relied on."),
        ),
    }
}
