//! What watches a range while it runs.

pub(crate) mod alerts;
pub(crate) mod host_memory;
pub(crate) mod pcap;
pub(crate) mod programs;
pub(crate) mod unused_rules;
pub(crate) mod watch;
