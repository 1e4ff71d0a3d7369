//! What the schedule needs of the place where runs happen.

use std::io;

use crate::Order;

/// Where runs happen: on this machine, or in a cluster.
pub trait Place {
    /// Starts a run of the cell's contract. If it does not start, [`Self::poll`] says so.
    fn start(&mut self, cell: usize, order: Order);

    /// Waits a moment, and gives those of these runs that are over. Their bundles are in the batch's folder
    /// by then. An earlier process may have started them.
    fn poll(&mut self, ids: &[String], tell: &mut dyn FnMut(String)) -> io::Result<Vec<Ending>>;

    /// Stops every run.
    fn stop(&mut self) -> io::Result<()>;
}

/// A run that is over.
pub struct Ending {
    pub id: String,
    /// What went wrong, in case the bundle does not say.
    pub error: String,
    /// Whether it may have run and yet has left no bundle.
    pub is_lost: bool,
}
