//! JSON with half of a surrogate pair in it.

/// Parses JSON in which half of a surrogate pair may stand alone, as Node writes when it cuts an emoji.
/// Such a half is read as U+FFFD.
pub fn lenient_json(text: &str) -> Option<serde_json::Value> {
    serde_json::from_str(text).ok().or_else(|| {
        let is_half = |escape: &str| {
            let unit = escape.strip_prefix('u').and_then(|digits| u16::from_str_radix(digits, 16).ok());
            unit.is_some_and(|unit| (0xd800..0xe000).contains(&unit))
        };
        let (mut mended, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('\\') {
            let (kept, length) = match (pair_at(after), after.get(..5).is_some_and(is_half)) {
                (Some(_), _) => (after.get(..11)?, 11),
                (None, true) => ("ufffd", 5),
                (None, false) => (after.get(..1)?, 1),
            };
            mended.extend([before, "\\", kept]);
            rest = after.get(length..)?;
        }
        serde_json::from_str(&(mended + rest)).ok()
    })
}

/// The character of the surrogate pair whose first backslash came just before `text`.
pub(crate) fn pair_at(text: &str) -> Option<char> {
    serde_json::from_str(&format!("\"\\{}\"", text.get(..11)?)).ok()
}
