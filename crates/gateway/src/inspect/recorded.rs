//! Lets a verifier see in a recorded body all that the gateway's own search would.

use super::{body, readings};
use crate::message::coding::unpacked;
use crate::message::headers::restored;

/// Whether the body fits as it is, or once its encodings are taken off. An error says why it cannot be read.
pub fn some_reading_fits(
    headers: &evidence::Headers,
    bytes: &[u8],
    fits: impl Fn(&[u8]) -> bool,
) -> Result<bool, String> {
    let (headers, mut decoded) = (restored(headers), body::Decoded::default());
    let plain = unpacked(&headers, bytes)?;
    // A body whose fields cannot be read is still searched as text.
    _ = decoded.body(&headers, &plain);
    // Where there is nothing to decode, the reading is empty, and says nothing of a body that is not.
    let fits = |reading: &[u8]| reading.is_empty() == plain.is_empty() && fits(reading);
    let mut has_fit = false;
    for text in [&plain[..]].into_iter().chain(decoded.parts.iter().map(Vec::as_slice)) {
        let read = readings::each(text, &mut |reading| has_fit = has_fit || fits(reading));
        if has_fit {
            break;
        }
        read.map_err(|too_much| too_much.to_string())?;
    }
    Ok(has_fit)
}

/// A recorded body without its content coding. The error says why it cannot be had.
pub fn unpacked_body(headers: &evidence::Headers, body: &[u8]) -> Result<Vec<u8>, String> {
    crate::message::coding::unpacked(&crate::message::headers::restored(headers), body)
        .map(|plain| plain.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_seen_under_the_usual_encodings() {
        for (body, text, is_seen) in [
            ("to=zoe%40corp.test", "zoe@corp.test", true),
            ("to=zed%40corp.test", "zoe@corp.test", false),
            ("name=Zo%C3%AB+M%C3%BCller", "Zoë Müller", true),
            (r#"{"name": "Zo\u00eb M\u00fcller \ud83d\ude00"}"#, "Zoë Müller 😀", true),
            (r#"{"raw": "VG86IHpvZUBjb3JwLnRlc3Q="}"#, "zoe@corp.test", true),
        ] {
            let holds = |reading: &[u8]| String::from_utf8_lossy(reading).contains(text);
            assert_eq!(some_reading_fits(&Vec::new(), body.as_bytes(), holds), Ok(is_seen), "{body}");
        }
    }
}
