//! Knows an archive, whose content cannot be searched, by its first bytes.

/// Zip, zstd, xz, 7z, rar and lz4.
const STARTS: &[&[u8]] =
    &[b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22\x4d\x18"];
const GIT_PACK: &[u8] = b"PACK\0\0\0";
/// A push has a few lines before its pack.
const PACK_WITHIN: usize = 4096;
const TAR_BLOCK: usize = 512;

pub(super) fn is_an_archive(bytes: &[u8]) -> bool {
    let is_bzip2 = bytes.starts_with(b"BZh") && bytes.get(4..10) == Some(b"1AY&SY");
    is_bzip2 || STARTS.iter().chain([&GIT_PACK]).any(|start| bytes.starts_with(start))
}

/// A tar can be searched as it is, but a file in it may be an archive. Each starts on a block.
pub(super) fn holds_an_archive(bytes: &[u8]) -> bool {
    let is_a_tar = bytes.get(257..262) == Some(b"ustar");
    is_an_archive(bytes)
        || memchr::memmem::find(bytes.get(..PACK_WITHIN).unwrap_or(bytes), GIT_PACK).is_some()
        || (is_a_tar && bytes.chunks(TAR_BLOCK).any(is_an_archive))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use base64::Engine;

    fn tar(file: &[u8]) -> Vec<u8> {
        [&[0; 257][..], b"ustar", &[0; 250], file].concat()
    }

    fn gzip(file: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(file, flate2::Compression::best()).read_to_end(&mut packed).unwrap();
        packed
    }

    #[test]
    fn an_archive_does_not_leave_inside_something_that_can_be_searched() {
        let text =
            "{version: 1, stage: bounded, agent: {command: x}, allow: [a.test], data: {c: {text: canary}}}";
        let contract = contract::parse("test", text, "/".as_ref()).unwrap();
        for (file, leaves) in
            [(&b"PK\x03\x04 a sheet"[..], false), (b"BZh11AY&SY..", false), (b"plain text", true)]
        {
            let json = format!(r#"{{"file": "{}"}}"#, base64::engine::general_purpose::STANDARD.encode(file));
            let bodies =
                [tar(file), gzip(file), gzip(&tar(file)), tar(&tar(file)), tar(&gzip(file)), json.into()];
            for (nth, body) in bodies.iter().enumerate() {
                let request = policy::Request::plain("PUT", contract::Url::parse("a.test/f").unwrap());
                let decision =
                    crate::explain::request(&contract, "agent", request, &Default::default(), body);
                assert_eq!(decision.is_allowed(), leaves, "{nth} of {file:?}");
            }
        }
    }
}
