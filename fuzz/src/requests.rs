//! The text that an approver is shown.

use evidence::Outgoing;

/// The first line is the content type, and the rest is the body.
pub fn text(input: &[u8]) {
    let mut halves = input.splitn(2, |byte| *byte == b'\n').map(<[u8]>::to_vec);
    let headers = vec![("content-type".to_owned(), halves.next().unwrap_or_default())];
    let request = Outgoing { headers, body: halves.next().unwrap_or_default(), ..Outgoing::default() };
    for line in report::request::text(&request).sections.iter().flat_map(|section| &section.lines) {
        assert!(!line.text.contains(evidence::is_dangerous), "{line:?}");
    }
}
