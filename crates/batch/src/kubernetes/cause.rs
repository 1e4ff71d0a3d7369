//! The clients of the cluster and the store wrap their errors many times over.

/// The innermost cause of an error, which is the one that tells the user what to mend.
pub(super) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
