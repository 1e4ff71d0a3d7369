//! HTTP headers as events hold them.

/// Names and values in the order in which they were sent. It is no map, since a name can repeat.
pub type Headers = Vec<(String, String)>;

/// The value of the first header with this name, in any case.
pub(crate) fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}
