//! Content codings, taken off a whole body or off a stream.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use evidence::coding::{BUFFER, Coding};
use hyper::HeaderMap;
use hyper::header::{CONTENT_ENCODING, TRANSFER_ENCODING};

use super::body::{MAX_BODY, too_large};
use super::headers::tokens;
use crate::sync::lock;

/// A stream is decoded in pieces this small, since each can grow many thousandfold.
pub(crate) const PIECE: usize = 512;
/// It frames an upload to S3, and compresses nothing.
const AWS_CHUNKED: &str = "aws-chunked";
/// These compress nothing. Stores give back whatever an uploader has put in the header, such as a character set.
const PLAIN: &[&str] = &[
    "",
    "identity",
    "chunked",
    AWS_CHUNKED,
    "none",
    "binary",
    "7bit",
    "8bit",
    "utf-8",
    "utf8",
    "ascii",
    "us-ascii",
    "iso-8859-1",
];

#[derive(Debug, thiserror::Error)]
#[error("it is compressed, and not just once with gzip, deflate, br or zstd")]
pub(crate) struct UnknownCoding;

/// `None` if the body is not compressed.
pub(crate) fn coding_of(headers: &HeaderMap) -> Result<Option<Coding>, UnknownCoding> {
    let named = tokens(headers, &CONTENT_ENCODING).chain(tokens(headers, &TRANSFER_ENCODING));
    let named: Vec<String> = named.filter(|name| !PLAIN.contains(&name.as_str())).collect();
    match named.join(",").as_str() {
        "" => Ok(None),
        name => Coding::named(name).map(Some).ok_or(UnknownCoding),
    }
}

/// A whole body as its server will read it, or why that cannot be had.
pub(crate) fn unpacked<'a>(headers: &HeaderMap, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
    let mut plain = Cow::from(bytes);
    if bytes.is_empty() {
        return Ok(plain);
    }
    if tokens(headers, &CONTENT_ENCODING).any(|name| name == AWS_CHUNKED) {
        plain = without_aws_chunks(bytes).ok_or("its aws-chunked framing is broken")?.into();
    }
    if let Some(coding) = coding_of(headers).map_err(|unknown| unknown.to_string())? {
        plain = coding
            .unpack(&plain, MAX_BODY + 1)
            .map_err(|error| format!("it cannot be unpacked: {error}"))?
            .into();
    }
    if plain.len() > MAX_BODY { Err(too_large()) } else { Ok(plain) }
}

/// Each chunk has a line with its size in hex, and perhaps a signature. An empty one ends them.
fn without_aws_chunks(mut bytes: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    loop {
        let (line, rest) = bytes.split_at(memchr::memmem::find(bytes, b"\r\n")?);
        let size = usize::from_str_radix(str::from_utf8(line).ok()?.split(';').next()?, 16).ok()?;
        if size == 0 {
            return Some(plain);
        }
        let (chunk, rest) = rest.get(2..)?.split_at_checked(size)?;
        plain.extend_from_slice(chunk);
        bytes = rest.strip_prefix(b"\r\n")?;
    }
}

pub(crate) struct Decoder {
    input: Box<dyn Write + Send>,
    output: Output,
}

impl Decoder {
    pub fn new(coding: Coding) -> io::Result<Self> {
        let output = Output::default();
        let input: Box<dyn Write + Send> = match coding {
            Coding::Gzip => Box::new(flate2::write::MultiGzDecoder::new(output.clone())),
            Coding::Deflate => Box::new(flate2::write::ZlibDecoder::new(output.clone())),
            Coding::Brotli => Box::new(brotli_decompressor::DecompressorWriter::new(output.clone(), BUFFER)),
            Coding::Zstd => Box::new(zstd::stream::write::Decoder::new(output.clone())?),
        };
        Ok(Self { input, output })
    }

    /// Takes at most a [`PIECE`], and gives what that has added.
    pub fn decode(&mut self, piece: &[u8]) -> io::Result<Vec<u8>> {
        self.input.write_all(piece)?;
        self.input.flush()?;
        Ok(std::mem::take(&mut lock(&self.output.0)))
    }
}

#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<u8>>>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut output = lock(&self.0);
        if output.len() + bytes.len() > MAX_BODY {
            let most = contract::show_size(MAX_BODY as u64);
            return Err(io::Error::other(format!("{PIECE} bytes of it unpack to more than {most}")));
        }
        output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn coded(name: &'static str) -> HeaderMap {
        HeaderMap::from_iter([(CONTENT_ENCODING, name.parse().unwrap())])
    }

    #[test]
    fn aws_chunks_are_joined_and_broken_ones_are_refused() {
        let body = b"3;chunk-signature=ab\r\nCUS\r\n8\r\nT-123456\r\n0\r\nx-amz-checksum-crc32:AA==\r\n\r\n";
        assert_eq!(&*unpacked(&coded("aws-chunked"), body).unwrap(), b"CUST-123456");
        assert!(unpacked(&coded("aws-chunked"), &body[..30]).is_err());
    }

    #[test]
    fn a_character_set_is_no_compression() {
        for (name, is_plain) in [("UTF-8", true), ("none", true), ("unheard-of", false)] {
            assert_eq!(unpacked(&coded(name), b"hello").is_ok(), is_plain, "{name}");
        }
    }

    #[test]
    fn a_stream_decodes_to_what_the_whole_does() {
        let text: Vec<u8> = (0..200_000).flat_map(|number: u32| number.to_string().into_bytes()).collect();
        let packed = zstd::encode_all(&text[..], 1).unwrap();
        let mut decoder = Decoder::new(Coding::Zstd).unwrap();
        let streamed: Vec<u8> =
            packed.chunks(PIECE).flat_map(|piece| decoder.decode(piece).unwrap()).collect();
        assert!(streamed == text && *unpacked(&coded("zstd"), &packed).unwrap() == text);
    }
}
