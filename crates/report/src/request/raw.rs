//! A request's bytes as they are, for a person who wants more than its text.

use evidence::Outgoing;

/// The method and the URL, the headers, an empty line, and then the body as it is sent and any trailers.
pub fn raw(request: &Outgoing) -> Vec<u8> {
    let listed = |fields: &[(String, Vec<u8>)]| -> Vec<u8> {
        fields.iter().flat_map(|(name, value)| [name.as_bytes(), b": ", value, b"\r\n"].concat()).collect()
    };
    let start = format!("{} {}\r\n", request.method, request.url);
    let gap: &[u8] = if request.trailers.is_empty() { b"" } else { b"\r\n" };
    [start.as_bytes(), &listed(&request.headers), b"\r\n", &request.body, gap, &listed(&request.trailers)]
        .concat()
}

/// The lines of [`raw`] for a screen, with an escape for each byte that is not printable ASCII.
pub fn raw_lines(raw: &[u8]) -> impl Iterator<Item = String> {
    let lines = raw.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.escape_ascii().to_string().replace("\\\"", "\"").replace("\\'", "'"))
}
