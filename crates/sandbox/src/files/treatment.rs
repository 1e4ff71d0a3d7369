//! What a copy does with a path, and what there is to tell of that.

use std::path::{Path, PathBuf};

/// What a copy does with a path. Each text is the reason.
pub enum Treatment {
    Copy,
    Withhold(&'static str),
    /// A file gets this content in place of its own.
    Replace(Vec<u8>, String),
}

/// A path that the copy does not have as it was, and why.
#[derive(Clone, Debug)]
pub struct Left {
    pub path: PathBuf,
    pub why: String,
    /// The copy has something in its place.
    pub is_replaced: bool,
}

impl Left {
    /// A path that the copy does not have.
    pub fn withheld(path: &Path, why: &str) -> Self {
        Self { path: path.to_owned(), why: why.to_owned(), is_replaced: false }
    }

    /// A path at which the copy has something else.
    pub fn replaced(path: &Path, why: &str) -> Self {
        Self { is_replaced: true, ..Self::withheld(path, why) }
    }
}

impl Treatment {
    /// What there is to tell of a path that is treated so.
    pub fn left(&self, path: &Path) -> Option<Left> {
        match self {
            Self::Copy => None,
            Self::Withhold(why) => Some(Left::withheld(path, why)),
            Self::Replace(_, why) => Some(Left::replaced(path, why)),
        }
    }
}
