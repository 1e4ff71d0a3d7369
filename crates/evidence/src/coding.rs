//! The ways in which an HTTP body is compressed.

use std::io::{self, Read};

/// How much Brotli's decoder reads at a time.
pub const BUFFER: usize = 32 << 10;

/// A content coding that can be undone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl Coding {
    /// The one that a header calls so, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "gzip" | "x-gzip" => Some(Self::Gzip),
            "deflate" => Some(Self::Deflate),
            "br" => Some(Self::Brotli),
            "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Gives the plain bytes, and stops once there are `most` of them.
    pub fn unpack(self, bytes: &[u8], most: usize) -> io::Result<Vec<u8>> {
        let reader: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
            Self::Deflate => Box::new(flate2::read::ZlibDecoder::new(bytes)),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(bytes, BUFFER)),
            Self::Zstd => Box::new(zstd::stream::read::Decoder::new(bytes)?),
        };
        let mut plain = Vec::new();
        reader.take(most as u64).read_to_end(&mut plain)?;
        Ok(plain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_unpacked_only_as_far_as_is_asked() {
        let (zstd, packed) = (Coding::named("zstd").unwrap(), zstd::encode_all(&b"abcdef"[..], 1).unwrap());
        assert_eq!([4, 100].map(|most| zstd.unpack(&packed, most).unwrap()), [&b"abcd"[..], b"abcdef"]);
        for name in ["gzip", "deflate", "br"] {
            assert!(Coding::named(name).unwrap().unpack(&[0xff; 16], 100).is_err(), "{name}");
        }
    }
}
