//! Java's store of trusted certificates, in the JKS format, which every release reads.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

/// Every JDK's store has this password, and it protects nothing.
const PASSWORD: &str = "changeit";
/// The format mixes these words into its checksum.
const SALT: &[u8] = b"Mighty Aphrodite";
const MAGIC: u32 = 0xFEED_FEED;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;

/// A store that holds these certificates, which are given in DER.
pub(super) fn trust_store(certificates: &[Vec<u8>]) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
    let (entries, date) = (certificates.len() as u32, 0_u64);
    let mut store = [MAGIC, VERSION, entries].map(u32::to_be_bytes).concat();
    for (number, certificate) in certificates.iter().enumerate() {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        store.extend(text(&format!("local{number}")));
        store.extend(date.to_be_bytes());
        store.extend(text("X.509"));
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(certificate);
    }
    let password: Vec<u8> = PASSWORD.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let checksum = digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, SALT, &store].concat());
    store.extend(checksum.as_ref());
    store
}
