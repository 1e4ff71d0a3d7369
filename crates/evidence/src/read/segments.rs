//! Follows a guard's evidence back, from one segment to those before it.

use std::io;

use super::bundle::Bundle;
use crate::format::{Event, Segment};
use crate::sign::PublicKey;

/// A bundle may claim any number, and each number below its own is looked for.
const MAX_SEGMENTS: u64 = 1_000_000;

impl Bundle {
    /// What it says of itself, if it is a guard's.
    pub fn segment(&self) -> io::Result<Option<Segment>> {
        for event in self.events()? {
            match event? {
                Event::GuardSegment(segment) => return Ok(Some(segment)),
                Event::HttpRequest { .. } | Event::ProcessStart { .. } => break,
                _ => {}
            }
        }
        Ok(None)
    }

    /// If this is a guard's live or last segment, those before it, from the oldest that has not been pruned.
    /// One that is missing after that is in the list too, so that whoever reads it finds out.
    pub fn earlier_segments(&self) -> Vec<Self> {
        let own = self.segment().ok().flatten().filter(|own| own.live_folder(self.folder()) == self.folder());
        let before = 1..own.map_or(0, |own| own.number.min(MAX_SEGMENTS));
        let folders = before.map(|number| Segment::folder(self.folder(), number));
        folders.skip_while(|folder| !folder.exists()).map(Self::at).collect()
    }

    /// Checks that each earlier segment is sealed, and is the one that the next names. Gives the number of the
    /// oldest that is there, since those before it may have been pruned.
    pub fn verify_earlier_segments(&self, own: Segment, trusted: &[PublicKey]) -> Result<u64, String> {
        let (live, mut later) = (own.live_folder(self.folder()), own);
        while later.number > 1 {
            let number = later.number - 1;
            let earlier = Self::at(Segment::folder(&live, number));
            if !earlier.folder().exists() {
                return match (1..number).any(|older| Segment::folder(&live, older).exists()) {
                    true => Err(format!("segment {number} is missing")),
                    false => Ok(later.number),
                };
            }
            let sealed = earlier.verify(trusted).map_err(|flaw| format!("segment {number}: {flaw}"))?;
            let is_it = |own: &Segment| own.number == number && later.follows == Some(sealed.seal);
            later = match earlier.segment().ok().flatten() {
                Some(own) if is_it(&own) => own,
                _ => return Err(format!("segment {number} is not the one that the next follows")),
            };
        }
        Ok(1)
    }
}
