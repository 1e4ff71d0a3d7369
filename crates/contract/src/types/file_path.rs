//! A file path in a tool's argument, read so that no server can take it for another place.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// What a path counts from. Only the server knows its working folder and its home, and whether it reads a
/// URI as one. So paths with different starts are never compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Start {
    Root,
    Home,
    WorkingFolder,
    Uri,
}

/// A path that has no `..`, and only one reading.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FilePath {
    start: Start,
    steps: Vec<String>,
}

impl FilePath {
    /// Gives `None` for a path that climbs, or that could be read in two ways. A `..` is never worked out,
    /// since where it leads depends on links that only the server sees.
    pub fn parse(text: &str) -> Option<Self> {
        let decoded = percent_decode_str(text).decode_utf8_lossy();
        let climbs = decoded.split(['/', '{', ',', '}']).any(|step| step.trim() == "..");
        let is_odd = decoded.contains(|c: char| c.is_control() || c == '\\') || text.trim() != text;
        if text.is_empty() || climbs || is_odd {
            return None;
        }
        let first = decoded.split('/').next().unwrap_or_default();
        let (start, rest) = match (text.strip_prefix("file:///"), text.strip_prefix('~')) {
            (Some(rest), _) if !rest.contains(['?', '#']) => (Start::Uri, rest),
            (_, Some(rest)) if rest.is_empty() || rest.starts_with('/') => (Start::Home, rest),
            _ if text.starts_with('/') => (Start::Root, text),
            // A server may take any of these for the start of a whole path.
            _ if first.is_empty() || first.contains(':') || first.starts_with(['~', '$', '"', '\'', '{']) => {
                return None;
            }
            _ => (Start::WorkingFolder, text),
        };
        let steps = rest.split('/').filter(|step| !["", "."].contains(step));
        Some(Self { start, steps: steps.map(str::to_owned).collect() })
    }

    /// Whether it is `folder`, or lies under it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self.start == folder.start && self.steps.starts_with(&folder.steps)
    }
}
