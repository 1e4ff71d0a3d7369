//! The lines of a stream of server-sent events, as models and tool servers send them.

/// One line, with its value as it stands after the colon.
#[derive(Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// A part of the event's data.
    Data(&'a str),
    /// The event's kind.
    Event(&'a str),
    /// Where a client may take the stream up again.
    Id(&'a str),
    /// How many milliseconds a client should wait before it does.
    Retry(&'a str),
    /// It starts with a colon.
    Comment,
    /// A blank line, which ends an event, or one that no client should read.
    Other,
}

impl<'a> Line<'a> {
    /// Reads a line, with or without its end.
    pub fn read(line: &'a str) -> Self {
        let line = line.trim_end_matches(['\r', '\n']);
        match line.split_once(':').unwrap_or((line, "")) {
            _ if line.is_empty() => Self::Other,
            ("data", value) => Self::Data(value),
            ("event", value) => Self::Event(value.trim()),
            ("id", value) => Self::Id(value.trim()),
            ("retry", value) => Self::Retry(value.trim()),
            ("", _) => Self::Comment,
            _ => Self::Other,
        }
    }

    /// The value of a `data` line.
    pub fn data(line: &'a str) -> Option<&'a str> {
        if let Self::Data(data) = Self::read(line) { Some(data) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::Line::{self, *};

    #[test]
    fn a_field_is_known_by_its_exact_name() {
        let lines =
            ["data: {\"a\": 1}\r\n", "data", "event:error", "id: 7", "retry: 5", ": ping", "", "Data: x"];
        let read =
            [Data(" {\"a\": 1}"), Data(""), Event("error"), Id("7"), Retry("5"), Comment, Other, Other];
        assert_eq!(lines.map(Line::read), read);
    }
}
