//! The three ways in which a contract's regular expressions are compiled.

/// For bytes. `^` and `$` match at each line.
pub(crate) fn by_line(text: &str) -> Result<regex::bytes::Regex, regex::Error> {
    regex::bytes::RegexBuilder::new(text).multi_line(true).crlf(true).build()
}

/// For text in any letter case.
pub(crate) fn caseless(text: &str) -> Result<regex::Regex, regex::Error> {
    regex::RegexBuilder::new(text).case_insensitive(true).build()
}

/// For text, with no flag that it does not set itself.
pub(crate) fn exact(text: &str) -> Result<regex::Regex, regex::Error> {
    regex::Regex::new(text)
}
