//! The path patterns of rules.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::syntax::{Parsed, Problem};

/// Whether a server tells `/admin` from `/Admin`. The gateway cannot know, so it tries both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    /// The server tells them apart.
    Exact,
    /// The server takes them for the same path.
    Folded,
}

const UNSAFE: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// One symbol of a segment: a byte, or `None` for a `*`.
type Symbol = Option<u8>;

/// The path of a rule. It has segments, each percent-decoded, and perhaps `**` after them. A trailing slash
/// does not count.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PathPattern {
    segments: Vec<Vec<Symbol>>,
    open_ended: bool,
}

impl PathPattern {
    pub(crate) const ANY: Self = Self { segments: Vec::new(), open_ended: true };

    /// Parses a rule's path, which selects every path if it is empty. It refuses the `{id}` that an API's
    /// manual writes where a rule needs `*`.
    pub(crate) fn of_a_rule(text: &str) -> Parsed<Self> {
        match text.split('/').find(|segment| segment.starts_with(':') || segment.contains(['{', '<'])) {
            Some(segment) => Err(Problem::new(format!("`{segment}` in a path matches only itself"))
                .help("write `*` for any one segment, or percent-encode a sign that you do mean")),
            None if text.is_empty() => Ok(Self::ANY),
            None => Self::parse(text),
        }
    }

    /// Parses text that starts with a slash.
    pub(crate) fn parse(text: &str) -> Parsed<Self> {
        if text.contains(['?', '#']) {
            return Err(Problem::new("a rule cannot match a query or a fragment")
                .help("end the path before the `?` or `#`"));
        }
        let mut parts: Vec<&str> = text.strip_suffix('/').unwrap_or(text).split('/').skip(1).collect();
        let open_ended = parts.pop_if(|last| *last == "**").is_some();
        let segments = parts.into_iter().map(segment).collect::<Parsed<_>>()?;
        Ok(Self { segments, open_ended })
    }

    /// Whether it matches every path.
    pub fn is_any(&self) -> bool {
        *self == Self::ANY
    }

    /// Whether it matches only `/`.
    pub fn is_root(&self) -> bool {
        self.segments.is_empty() && !self.open_ended
    }

    /// A path that it matches.
    pub fn example(&self) -> String {
        let plain =
            |segment: &Vec<Symbol>| segment.iter().map(|symbol| symbol.unwrap_or(b'a')).collect::<Vec<u8>>();
        let encoded = |bytes: Vec<u8>| percent_encoding::percent_encode(&bytes, UNSAFE).to_string();
        format!("/{}", self.segments.iter().map(plain).map(encoded).collect::<Vec<_>>().join("/"))
    }

    /// Each segment in lower case, or `None` if it has a `*`.
    pub fn literals(&self) -> impl Iterator<Item = Option<Vec<u8>>> {
        self.segments
            .iter()
            .map(|segment| segment.iter().map(|symbol| Some(symbol.as_ref()?.to_ascii_lowercase())).collect())
    }

    /// Whether a path, given as its decoded segments, matches.
    pub fn matches(&self, path: &[Vec<u8>], case: Case) -> bool {
        self.fits(path.len())
            && self.segments.iter().zip(path).all(|(pattern, text)| glob(pattern, text, |b| Some(*b), case))
    }

    /// Whether every path that matches `inner` matches this pattern too.
    pub fn contains(&self, inner: &Self, case: Case) -> bool {
        (self.open_ended || !inner.open_ended)
            && self.fits(inner.segments.len())
            && self
                .segments
                .iter()
                .zip(&inner.segments)
                .all(|(outer, inner)| glob(outer, inner, |s| *s, case))
    }

    fn fits(&self, length: usize) -> bool {
        length == self.segments.len() || (self.open_ended && length > self.segments.len())
    }
}

fn segment(text: &str) -> Parsed<Vec<Symbol>> {
    if text.contains("**") {
        return Err(Problem::new("`**` can only be the whole last segment of a path")
            .help("use `*` for one segment, or end the path with `/**`"));
    }
    if matches!(&*percent_decode_str(text).decode_utf8_lossy(), "" | "." | "..") {
        return Err(Problem::new("a path with `//`, `.` or `..` in it can never match")
            .help("write the path in its plain form"));
    }
    let literals: Vec<Vec<Symbol>> =
        text.split('*').map(|literal| percent_decode_str(literal).map(Some).collect()).collect();
    Ok(literals.join(&None))
}

/// Matches `text` against `pattern`. A `*` in the text is taken only by a `*` in the pattern, which
/// makes this the test of containment too.
fn glob<T>(pattern: &[Symbol], text: &[T], symbol: impl Fn(&T) -> Symbol, case: Case) -> bool {
    let same = |a: u8, b: u8| a == b || (case == Case::Folded && a.eq_ignore_ascii_case(&b));
    let (mut p, mut t) = (0, 0);
    let mut last_star = None;
    while let Some(current) = text.get(t).map(&symbol) {
        match (pattern.get(p), current, last_star) {
            (Some(None), ..) => {
                p += 1;
                last_star = Some((p, t));
            }
            (Some(Some(wanted)), Some(byte), _) if same(*wanted, byte) => (p, t) = (p + 1, t + 1),
            (.., Some((after_star, from))) => {
                (p, t) = (after_star, from + 1);
                last_star = Some((p, t));
            }
            _ => return false,
        }
    }
    pattern.iter().skip(p).all(Option::is_none)
}
