//! Reads UTF-16 text, and finds it among other bytes.
//!
//! Windows' tools write it, and append it to files of any encoding.

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark. Anything else, or text with a NUL in it,
/// gives `None`.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| match rest.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<_, _>>().ok(),
        _ => None,
    };
    let text: String = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).ok()?.to_owned(),
    };
    (!text.contains('\0')).then_some(text)
}

/// A stretch of fewer letters is more likely to be a few small numbers.
const SHORTEST: usize = 4;

/// Gives each stretch of Latin letters in UTF-16 of either byte order, as a line of UTF-8. No byte order
/// mark is needed.
pub fn latin_in_utf16(bytes: &[u8]) -> String {
    let (mut text, mut rest) = (String::new(), bytes);
    if !bytes.contains(&0) {
        return text;
    }
    while let Some(start) = next_stretch(rest) {
        let stretch = rest.get(start..).unwrap_or_default();
        let length = stretch.as_chunks().0.iter().take_while(|pair| is_letter(pair)).count();
        // In big-endian order no NUL follows the last letter.
        let last = stretch.get(2 * length).filter(|byte| byte.is_ascii_graphic());
        if length + usize::from(last.is_some()) >= SHORTEST {
            text.extend(stretch.iter().step_by(2).take(length).chain(last).copied().map(char::from));
            text.push('\n');
        }
        rest = stretch.get(2 * length..).unwrap_or_default();
    }
    text
}

/// Reads the bytes as UTF-16 of any script in four ways: in each byte order, and from each of the first two
/// bytes.
pub fn utf16_readings(bytes: &[u8]) -> impl Iterator<Item = String> {
    let orders: [fn([u8; 2]) -> u16; 2] = [u16::from_le_bytes, u16::from_be_bytes];
    let starts = [bytes, bytes.get(1..).unwrap_or_default()];
    starts.into_iter().flat_map(move |start| {
        orders.map(|unit| {
            String::from_utf16_lossy(&Vec::from_iter(start.as_chunks().0.iter().copied().map(unit)))
        })
    })
}

fn is_letter(pair: &[u8; 2]) -> bool {
    matches!(pair, [b'\t'..=0xff, 0])
}

/// Finds where the next stretch starts. For speed it looks for two letters only at every fourth byte, and
/// then goes back.
fn next_stretch(bytes: &[u8]) -> Option<usize> {
    let is_within = |four: &[u8; 4]| {
        matches!(four, [b'\t'..=0xff, 0, b'\t'..=0xff, 0] | [0, b'\t'..=0xff, 0, b'\t'..=0xff])
    };
    let seen = 4 * bytes.as_chunks().0.iter().position(is_within)?;
    let letter = seen + usize::from(bytes.get(seen) == Some(&0));
    let earlier = bytes.get(..letter)?.as_rchunks().1.iter().rev().take_while(|pair| is_letter(pair)).count();
    Some(letter - 2 * earlier)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_text_is_found_in_either_order_after_any_bytes() {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            for before in 0..9 {
                let wide = |text: &str| {
                    Vec::from_iter(vec![1; before].into_iter().chain(text.encode_utf16().flat_map(order)))
                };
                assert_eq!(latin_in_utf16(&wide("für dich")), "für dich\n");
                assert!(utf16_readings(&wide("для тебя")).any(|text| text.ends_with("для тебя")));
            }
        }
        assert_eq!(latin_in_utf16(b"strings\0of\0a\0program\0\0\0"), "");
    }
}
