//! Runs on this machine.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::time::Duration;

use crate::worker::Worker;
use crate::{Ending, Folder, Order, Place};

/// This machine, as the place where runs happen.
pub struct Local {
    /// Each worker has the folder's lock as its standard output, so the folder stays locked until the last
    /// has gone.
    lock: File,
    workers: HashMap<String, io::Result<Worker>>,
}

impl Local {
    /// Makes the place for the batch in `folder`.
    pub fn new(folder: &Folder) -> io::Result<Self> {
        Ok(Self { lock: folder.lock.try_clone()?, workers: HashMap::new() })
    }
}

impl Place for Local {
    fn start(&mut self, _cell: usize, order: Order) {
        let worker = self.lock.try_clone().and_then(|lock| Worker::start(&order, lock, |_| {}));
        self.workers.insert(order.id, worker);
    }

    fn poll(&mut self, ids: &[String], _tell: &mut dyn FnMut(String)) -> io::Result<Vec<Ending>> {
        std::thread::sleep(Duration::from_millis(5));
        let mut ended = Vec::new();
        for id in ids {
            let error = match self.workers.get_mut(id) {
                Some(Ok(worker)) => worker
                    .try_error()?
                    .map(|said| if said.is_empty() { "it was sent a signal".to_owned() } else { said }),
                Some(Err(error)) => Some(format!("cannot start its supervisor: {error}")),
                None => Some("its batch died".to_owned()),
            };
            if let Some(error) = error {
                self.workers.remove(id);
                ended.push(Ending { id: id.clone(), error, is_lost: false });
            }
        }
        Ok(ended)
    }

    fn stop(&mut self) -> io::Result<()> {
        for worker in self.workers.values_mut().flatten() {
            worker.stop();
        }
        Ok(())
    }
}
