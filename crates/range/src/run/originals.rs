//! What the masks take out of the record, kept in memory, so that verifiers judge what really happened.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use contract::{Check, Contract};
use evidence::{Bundle, Content, Event, Log, Record};

use crate::threads::lock;

/// Past this many bytes of bodies, a verifier finds only their masked record, and says that it cannot tell.
const MAX_BODIES: u64 = 256 << 20;

#[derive(Clone, Default)]
pub(crate) struct Originals(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    events: HashMap<u64, Event>,
    bodies: u64,
}

impl Originals {
    /// From now on, keeps the events that the contract's verifiers read.
    pub fn watch(&self, contract: &Contract, log: &Log) {
        let reads_the_record = |check: &Check| {
            matches!(check, Check::Called(_) | Check::NotCalled(_) | Check::NotRead(_) | Check::Tool { .. })
        };
        if !contract.verifiers.iter().any(|verifier| reads_the_record(&verifier.check)) {
            return;
        }
        let own = self.clone();
        log.watch(move |seq, event| {
            if matches!(
                event,
                Event::HttpRequest { .. } | Event::HttpResponse { .. } | Event::ToolCall { .. }
            ) {
                lock(&own.0).add(seq, event.clone());
            }
        });
    }

    /// The bundle's events, as they were before they were masked.
    pub fn records(&self, bundle: &Bundle) -> io::Result<impl Iterator<Item = io::Result<Record>>> {
        let restored = |record: Record| match lock(&self.0).events.get(&record.seq) {
            Some(event) => Record { event: event.clone(), ..record },
            None => record,
        };
        Ok(bundle.records()?.map(move |record| record.map(restored)))
    }
}

impl Kept {
    fn add(&mut self, seq: u64, mut event: Event) {
        let bodies: Vec<&mut Content> = match &mut event {
            Event::HttpResponse { request_body, body, .. } => vec![request_body, body],
            Event::ToolCall { arguments, .. } => vec![arguments],
            _ => Vec::new(),
        };
        for body in bodies {
            self.bodies += body.unmasked.as_ref().map_or(0, |bytes| bytes.len() as u64);
            body.unmasked.take_if(|_| self.bodies > MAX_BODIES);
        }
        self.events.insert(seq, event);
    }
}
