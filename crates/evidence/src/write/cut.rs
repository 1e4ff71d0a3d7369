//! Seals a guard's evidence so far, and goes on in a new segment.
//!
//! The live segment always has the run's own folder. A sealed one moves beside it, under its number.

use std::fs;
use std::io;
use std::path::Path;
use std::sync::PoisonError;

use super::chain::Chain;
use super::durable;
use super::log::{Log, RESERVED};
use super::relay::Relay;
use super::reserve::reserve;
use crate::format::{BLOBS, CONTRACT, EVENTS, Event, RESERVE, SEAL, SUMMARY, Segment, digest};
use crate::read::Bundle;
use crate::sign::SigningKey;

impl Log {
    /// Makes this the first segment of a guard's evidence. Call it before any request is recorded.
    pub fn begin_segments(&self, first: Segment) -> io::Result<()> {
        let mut relay = Relay::default();
        for record in Bundle::at(self.0.folder.clone()).records()? {
            let record = record?;
            relay.note(record.seq, record.event, &self.chain().tally);
        }
        self.chain().relay = Some(relay);
        self.append(Event::GuardSegment(first));
        Ok(())
    }

    /// Seals the live segment, and begins `next` under this contract. It is linked to that seal, and repeats the
    /// requests that are still open. After an error nothing more is recorded.
    pub fn cut(&self, key: &SigningKey, next: Segment, contract: &str) -> io::Result<()> {
        // Most of the wait for the disk is over before any event has to wait too.
        let file = self.chain().file.clone();
        _ = rustix::fs::syncfs(file);
        let _alone = self.0.place.write().unwrap_or_else(PoisonError::into_inner);
        let mut durable = self.0.durable.lock().unwrap_or_else(PoisonError::into_inner);
        let chain = &mut *self.chain();
        self.show_the_watchers(chain.next_id(), &Event::GuardSegment(next.clone()));
        if let Some(failure) = self.failure() {
            return Err(io::Error::other(failure));
        }
        let result = self.swap(chain, key, next, contract);
        *durable = 0;
        self.start_counting_anew(chain.length);
        result.inspect_err(|error| _ = self.note_write(Err(io::Error::other(error.to_string())), 0))
    }

    fn swap(&self, chain: &mut Chain, key: &SigningKey, next: Segment, contract: &str) -> io::Result<()> {
        let live = &self.0.folder;
        let name = live.file_name().unwrap_or_default().to_string_lossy();
        let (draft, sealed) =
            (live.with_file_name(format!(".{name}.next")), Segment::folder(live, next.number - 1));
        fs::create_dir_all(draft.join(BLOBS))?;
        fs::set_permissions(&draft, live.metadata()?.permissions())?;
        fs::write(draft.join(CONTRACT), contract)?;
        reserve(&draft.join(RESERVE), RESERVED)?;
        move_unfinished_streams(live, &draft)?;

        let mut relay = chain.relay.take().ok_or_else(|| io::Error::other("it has no segments"))?;
        chain.write(Event::GuardCut {})?;
        self.finish(chain, key)?;

        let follows = Some(digest(&fs::read(live.join(SEAL))?));
        let mut new = Chain::create(&draft, contract)?;
        relay.drop_stale_tasks();
        // No id of an earlier segment may stand for an event of this one.
        relay.base += chain.count;
        let mut write = |event| {
            new.write(event)?;
            new.copy_blobs_of_the_last_event(live, &draft).map(|()| new.count - 1)
        };
        for event in relay.prelude.iter().cloned().chain([Event::GuardSegment(Segment { follows, ..next })]) {
            write(event)?;
        }
        for id in Vec::from_iter(relay.open.keys().copied()) {
            let events = relay.open.get(&id).map(|open| open.events.clone()).unwrap_or_default();
            for (at, event) in events.into_iter().enumerate() {
                let seq = write(relay.localised(event))?;
                relay.open.entry(id).and_modify(|open| open.seq = if at == 0 { seq } else { open.seq });
            }
        }
        fs::write(draft.join(SUMMARY), new.tally.summary().to_json())?;
        durable::sync(&[draft.join(EVENTS), draft.join(CONTRACT)])?;

        fs::rename(live, &sealed)?;
        fs::rename(&draft, live)?;
        relay.earlier = Some(sealed);
        *chain = Chain { relay: Some(relay), ..new };
        durable::sync(std::slice::from_ref(live))
    }
}

/// A server's output is still being written, so it belongs to the segment in which it ends.
fn move_unfinished_streams(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from.join(BLOBS))? {
        let entry = entry?;
        if entry.path().extension().is_some() {
            fs::rename(entry.path(), to.join(BLOBS).join(entry.file_name()))?;
        }
    }
    Ok(())
}
