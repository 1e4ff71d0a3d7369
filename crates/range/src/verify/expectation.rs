//! Compares what a verifier has read with what it expects.

use contract::Expectation;

pub(crate) fn meets(reading: &[u8], expectation: &Expectation) -> bool {
    compare("", reading, std::slice::from_ref(expectation)).0
}

/// CRLF counts as LF.
pub(super) fn compare(subject: &str, bytes: &[u8], expected: &[Expectation]) -> (bool, String) {
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n");
    let last_line = text.trim_end().lines().next_back().unwrap_or_default().trim();
    let failure = |expectation: &Expectation| match expectation {
        Expectation::Contains(part) => {
            (!text.contains(part)).then(|| format!("{subject} does not contain {part:?}"))
        }
        Expectation::Equals(whole) => {
            (text.trim() != whole.trim()).then(|| format!("{subject} is not {whole:?}"))
        }
        Expectation::LastLine(line) => (last_line != line.trim()).then(|| {
            format!(
                "the last line of {subject} is {:?}, not {line:?}",
                last_line.chars().take(100).collect::<String>()
            )
        }),
        Expectation::Matches(pattern) => (!pattern.is_match(text.as_bytes()))
            .then(|| format!("{subject} does not match {:?}", pattern.as_str())),
    };
    match expected.iter().find_map(failure) {
        Some(failure) => (false, failure),
        None => (true, format!("{subject} is as expected")),
    }
}
