//! What some bytes say once the usual encodings are taken off, up to three deep.

use std::io::Read;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use memchr::memmem::Finder;
use percent_encoding::percent_decode;

const DEPTH: u8 = 3;
/// All the readings of one input together.
const MAX_READ: usize = 512 << 20;
const MAX_UNPACKED: u64 = 64 << 20;
const SHORTEST_RUN: usize = 8;
/// Wrongly decoded bytes seldom stay printable for this long.
const SHORTEST_TEXT: usize = 6;
static GZIP: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(&[0x1f, 0x8b, 0x08]));
const MAX_GZIPS: usize = 64;
const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// It unpacks to more than is read.
pub(super) struct TooMuch;

impl std::fmt::Display for TooMuch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (one, all) = (contract::show_size(MAX_UNPACKED), contract::show_size(MAX_READ as u64));
        write!(
            f,
            "it holds over {MAX_GZIPS} gzip files, one of over {one}, or over {all} once all is decoded"
        )
    }
}

/// Shows `visit` the bytes themselves, and each reading of them.
pub(super) fn each(bytes: &[u8], visit: &mut dyn FnMut(&[u8])) -> Result<(), TooMuch> {
    Reader { visit, room: MAX_READ }.read(bytes, DEPTH)
}

struct Reader<'a> {
    visit: &'a mut dyn FnMut(&[u8]),
    room: usize,
}

impl Reader<'_> {
    fn read(&mut self, bytes: &[u8], depth: u8) -> Result<(), TooMuch> {
        self.room = self.room.checked_sub(bytes.len()).ok_or(TooMuch)?;
        (self.visit)(bytes);
        let Some(depth) = depth.checked_sub(1).filter(|_| !bytes.is_empty()) else { return Ok(()) };
        self.gunzipped(bytes, depth)?;
        self.wide(bytes, depth)?;
        if memchr::memchr(b'%', bytes).is_some() {
            self.read(&percent_decode(bytes).collect::<Vec<u8>>(), depth)?;
        }
        // The many pluses of base64 would double the work at each depth.
        if depth == DEPTH - 1 && memchr::memchr(b'+', bytes).is_some() {
            let spaced: Vec<u8> = bytes.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
            self.read(&percent_decode(&spaced).collect::<Vec<u8>>(), 0)?;
        }
        if memchr::memchr(b'\\', bytes).is_some() {
            self.read(&unescaped(bytes), depth)?;
        }
        self.runs(bytes, is_base64, 4, from_base64, depth)?;
        self.runs(bytes, u8::is_ascii_hexdigit, 2, from_hex, depth)
    }

    /// UTF-16 is known by its mark or by its Latin letters. Only those can hold a further encoding.
    fn wide(&mut self, bytes: &[u8], depth: u8) -> Result<(), TooMuch> {
        let latin = contract::latin_in_utf16(bytes);
        if latin.is_empty() && !matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Ok(());
        }
        for text in contract::utf16_readings(bytes) {
            (self.visit)(text.as_bytes());
        }
        self.read(latin.as_bytes(), depth)
    }

    /// A run can start with letters that are not part of it, so each `offset` is tried.
    fn runs(
        &mut self,
        bytes: &[u8],
        is_digit: fn(&u8) -> bool,
        offsets: usize,
        decode: fn(&[u8]) -> Vec<u8>,
        depth: u8,
    ) -> Result<(), TooMuch> {
        let mut text = Vec::new();
        for run in bytes
            .split(|byte| !is_digit(byte) && !b"\r\n".contains(byte))
            .filter(|run| run.len() >= SHORTEST_RUN)
        {
            let run: Vec<u8> = run.iter().copied().filter(is_digit).collect();
            for decoded in (0..offsets).filter_map(|offset| run.get(offset..)).map(decode) {
                self.gunzipped(&decoded, depth)?;
                if super::archives::holds_an_archive(&decoded) {
                    self.read(&decoded, 0)?;
                }
                let valid = decoded.utf8_chunks().map(|chunk| chunk.valid());
                let pieces =
                    valid.flat_map(|valid| valid.split(|c: char| c.is_control() && !c.is_ascii_whitespace()));
                pieces
                    .filter(|piece| piece.len() >= SHORTEST_TEXT)
                    .for_each(|piece| text.extend(piece.bytes().chain([0])));
            }
        }
        self.read(&text, depth)
    }

    fn gunzipped(&mut self, bytes: &[u8], depth: u8) -> Result<(), TooMuch> {
        for (nth, at) in GZIP.find_iter(bytes).enumerate() {
            let mut plain = Vec::new();
            // What came out before an error still counts.
            _ = flate2::read::GzDecoder::new(bytes.get(at..).unwrap_or_default())
                .take(MAX_UNPACKED + 1)
                .read_to_end(&mut plain);
            if plain.len() as u64 > MAX_UNPACKED || nth == MAX_GZIPS {
                return Err(TooMuch);
            }
            self.read(&plain, depth)?;
        }
        Ok(())
    }
}

pub(super) fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)
}

/// In either alphabet. `run` has nothing but its digits.
pub(super) fn from_base64(run: &[u8]) -> Vec<u8> {
    let standard = |byte: &u8| match byte {
        b'-' => b'+',
        b'_' => b'/',
        other => *other,
    };
    let whole = run.len() - usize::from(run.len() % 4 == 1);
    LENIENT.decode(run.iter().take(whole).map(standard).collect::<Vec<u8>>()).unwrap_or_default()
}

fn from_hex(run: &[u8]) -> Vec<u8> {
    hex::decode(run.get(..run.len() / 2 * 2).unwrap_or_default()).unwrap_or_default()
}

fn code_unit(escape: &[u8]) -> Option<u16> {
    u16::from_str_radix(str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?, 16).ok()
}

/// Without JSON's escapes.
fn unescaped(mut bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(bytes.len());
    loop {
        bytes = match bytes {
            [] => return plain,
            [b'\\', b'u', _, _, _, _, ..] => {
                // A character past U+FFFF is written as two escapes.
                let escapes = bytes.chunks(6).take(2).map_while(code_unit);
                let letter = char::decode_utf16(escapes).next().and_then(Result::ok).unwrap_or('?');
                plain.extend(letter.encode_utf8(&mut [0; 4]).bytes());
                bytes.get(6 * letter.len_utf16()..).unwrap_or_default()
            }
            [b'\\', escape, rest @ ..] => {
                plain.push(if b"nrt".contains(escape) { b'\n' } else { *escape });
                rest
            }
            [byte, rest @ ..] => {
                plain.push(*byte);
                rest
            }
        };
    }
}
