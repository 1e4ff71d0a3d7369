//! Seals a bundle. Its own supervisor does that, even after a failed write, or another process does after a
//! crash.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek};
use std::path::PathBuf;

use super::chain::Chain;
use super::durable;
use super::log::Log;
use crate::format::{BLOBS, CONTRACT, EVENTS, Event, RESERVE, Record, SEAL, SUMMARY, digest};
use crate::read::Bundle;
use crate::sign::{SigningKey, seal};
use crate::summary::Summary;

impl Log {
    /// Goes on with the bundle of a supervisor that died before its seal was whole.
    pub fn resume(bundle: &Bundle) -> io::Result<Self> {
        let folder = bundle.folder();
        let file = OpenOptions::new().read(true).append(true).open(folder.join(EVENTS))?;
        let mut chain = Chain::new(file, digest(&fs::read(folder.join(CONTRACT))?));
        for line in bundle.lines()?.map_while(Result::ok) {
            match serde_json::from_slice::<Record>(&line) {
                Ok(record) if record.prev == chain.head => chain.advance(&line, &record),
                _ => break,
            }
        }
        _ = fs::remove_file(folder.join(RESERVE));
        _ = fs::remove_file(folder.join(SEAL));
        fs::create_dir_all(folder.join(BLOBS))?;
        // A crash can leave a blob with only a part of what its name says.
        for entry in fs::read_dir(folder.join(BLOBS))? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !name.contains('.') && digest(&fs::read(entry.path())?) != name {
                fs::rename(entry.path(), entry.path().with_extension("partial"))?;
            }
        }
        let mut file = &*chain.file;
        // What follows the last whole event is kept for a reader, outside the chain.
        if file.metadata()?.len() > chain.length {
            file.seek(io::SeekFrom::Start(chain.length))?;
            io::copy(&mut file, &mut File::create(folder.join(BLOBS).join("events.partial"))?)?;
            file.set_len(chain.length)?;
        }
        let size = chain.length;
        let log = Self::over(folder, chain);
        log.note_write(Ok(()), size as usize);
        Ok(log)
    }

    /// Ends the run's record, signs it, and puts all of it on the disk. If that fails, the verdict is
    /// `unknown`, and the summary has the error among its gaps.
    pub fn seal(&self, key: &SigningKey) -> (Summary, io::Result<()>) {
        let mut chain = self.chain();
        chain.sealed = true;
        let sealed = self.finish(&mut chain, key);
        let summary = chain.tally.summary();
        match &sealed {
            Ok(()) => (summary, sealed),
            Err(error) => (summary.with_gap(&format!("the bundle cannot be sealed: {error}")), sealed),
        }
    }

    pub(super) fn finish(&self, chain: &mut Chain, key: &SigningKey) -> io::Result<()> {
        _ = fs::remove_file(self.0.folder.join(RESERVE));
        self.write_end(chain).and_then(|()| self.write_seal(chain, key))
    }

    fn write_end(&self, chain: &mut Chain) -> io::Result<()> {
        let mut last = std::mem::take(&mut chain.unwritten);
        if let Some(failure) = self.failure() {
            chain.file.set_len(chain.length)?;
            last.push(Event::RunGap { detail: failure.to_owned() });
        }
        for event in last.into_iter().chain([Event::RunEnd {}]) {
            chain.write(event)?;
        }
        Ok(())
    }

    fn write_seal(&self, chain: &Chain, key: &SigningKey) -> io::Result<()> {
        let (folder, summary) = (&self.0.folder, chain.tally.summary());
        let text = summary.to_json();
        let mut files = BTreeMap::from([
            (EVENTS.to_owned(), chain.file_hash.clone().finish()),
            (SUMMARY.to_owned(), digest(text.as_bytes())),
            (CONTRACT.to_owned(), chain.contract_digest.clone()),
        ]);
        for entry in fs::read_dir(folder.join(BLOBS))? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            // A blob's name is its hash, unless its writer was cut short, which leaves a gap.
            let trusted = summary.gaps.is_empty() && !name.contains('.');
            let hash = if trusted { name.clone() } else { digest(&fs::read(self.blob_path(&name))?) };
            files.insert(format!("{BLOBS}/{name}"), hash);
        }
        let mut all: Vec<PathBuf> = files.keys().map(|name| folder.join(name)).collect();
        all.extend([folder.join(SEAL), folder.clone()]);
        let seal = seal::sign(&summary.run_id, &chain.head, chain.count, files, key)?;
        let write = || {
            // The old summary goes first, so that no crash leaves a verdict with no seal beside it.
            File::create(folder.join(SUMMARY))?;
            fs::write(folder.join(SEAL), seal)?;
            fs::write(folder.join(SUMMARY), text)?;
            durable::sync(&all)
        };
        write().inspect_err(|_| _ = (File::create(folder.join(SUMMARY)), fs::remove_file(folder.join(SEAL))))
    }
}
