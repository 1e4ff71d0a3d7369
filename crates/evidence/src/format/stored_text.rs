//! Sentences that format 1 stores, and that a reader must tell apart.

/// The `error` of an exchange that nobody stayed for.
pub const CLIENT_LEFT: &str = "the client left, or the run ended, first";
