//! The key that seals, and the keys whose seals count.

use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{Signature, Signer, VerifyingKey};

use crate::format::digest;

/// Why a key cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("cannot use the key file {}: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{} is not an Ed25519 public key in PEM form; `proofrange key export` prints one", .0.display())]
    NotPublic(PathBuf),
    #[error("{} is not an Ed25519 private key in PEM form; restore it, or move it away to get a new one", .0.display())]
    NotPrivate(PathBuf),
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> KeyError {
    move |source| KeyError::File { path: path.to_owned(), source }
}

/// The private key that seals. It has no `Debug`, `Display` or `Serialize`, so it cannot be printed.
pub struct SigningKey(ed25519_dalek::SigningKey);

impl SigningKey {
    /// The key that checks its signatures.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

/// An Ed25519 public key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    /// Reads a key in PEM form. White space around its lines is ignored, since keys are often pasted.
    pub fn read(path: &Path) -> Result<Self, KeyError> {
        let bytes = fs::read(path).map_err(at(path))?;
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').trim().lines().map(str::trim).collect();
        let key = VerifyingKey::from_public_key_pem(&lines.join("\n"));
        key.map(Self).map_err(|_| KeyError::NotPublic(path.to_owned()))
    }

    /// The SHA-256 of the key's 32 bytes.
    pub fn id(&self) -> String {
        digest(self.0.as_bytes())
    }

    /// The key in PEM form.
    pub fn to_pem(&self) -> String {
        self.0.to_public_key_pem(LineEnding::LF).unwrap_or_default()
    }

    pub(crate) fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

/// A folder with this user's `signing.pem`, and other people's public keys under `trusted/`.
pub struct Keyring {
    folder: PathBuf,
}

impl Keyring {
    /// The keys in `folder`, which need not exist yet.
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// This user's key, made on first use.
    pub fn signing_key(&self) -> Result<SigningKey, KeyError> {
        let path = self.folder.join("signing.pem");
        if let Some(key) = self.own()? {
            return Ok(key);
        }
        self.generate(&path).map_err(at(&path))?;
        self.own()?.ok_or(KeyError::NotPrivate(path))
    }

    fn own(&self) -> Result<Option<SigningKey>, KeyError> {
        let path = self.folder.join("signing.pem");
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => {
                ed25519_dalek::SigningKey::from_pkcs8_pem(&String::from_utf8_lossy(&read.map_err(at(&path))?))
                    .map(|key| Some(SigningKey(key)))
                    .map_err(|_| KeyError::NotPrivate(path))
            }
        }
    }

    fn generate(&self, path: &Path) -> io::Result<()> {
        let mut secret_key = [0; 32];
        getrandom::fill(&mut secret_key)?;
        // The public half is left out, since OpenSSL reads only that form.
        let pem = KeypairBytes { secret_key, public_key: None }.to_pkcs8_pem(LineEnding::LF);
        let pem = pem.map_err(|error| io::Error::other(error.to_string()))?;
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // Of several first runs at once, one makes the key, and all use that one.
        let folder = fs::File::open(&self.folder)?;
        folder.lock()?;
        if path.exists() {
            return Ok(());
        }
        let draft = path.with_extension("draft");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        let written = file.write_all(pem.as_bytes()).and_then(|()| file.sync_all());
        written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// Makes seals by `key` count, and gives the file that says so.
    pub fn trust(&self, key: &PublicKey) -> Result<PathBuf, KeyError> {
        let folder = self.folder.join("trusted");
        let path = folder.join(format!("{}.pem", key.id()));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(at(&folder))?;
        fs::write(&path, key.to_pem()).map_err(at(&path))?;
        Ok(path)
    }

    /// This user's own key, if there is one yet, and those under `trusted/`.
    pub fn trusted(&self) -> Result<Vec<PublicKey>, KeyError> {
        let mut keys: Vec<PublicKey> = self.own()?.iter().map(SigningKey::public).collect();
        let folder = self.folder.join("trusted");
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(keys),
            entries => entries.map_err(at(&folder))?,
        };
        for entry in entries {
            let path = entry.map_err(at(&folder))?.path();
            if path.extension().is_some_and(|extension| extension == "pem") {
                keys.push(PublicKey::read(&path)?);
            }
        }
        Ok(keys)
    }
}
