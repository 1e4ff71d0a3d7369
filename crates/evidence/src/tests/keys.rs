//! The signing key is made once, and only the keys that the user names are trusted.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::KeyError;

#[test]
fn first_runs_at_once_share_one_key_that_only_its_user_can_read() {
    let root = tempfile::tempdir().unwrap();
    let keyring = Keyring::at(root.path().join("keys"));
    assert_eq!(keyring.trusted().unwrap(), []);
    let keys = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| keyring.signing_key().unwrap().public()))
            .map(|one| one.join().unwrap())
    });
    for key in keys {
        assert_eq!(keyring.trusted().unwrap(), [key]);
    }
    assert_eq!(root.path().join("keys/signing.pem").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_pasted_key_is_trusted_until_its_file_is_deleted() {
    let (theirs, root) = (Run::start().key.public(), tempfile::tempdir().unwrap());
    let (keyring, pasted) = (Keyring::at(root.path().join("keys")), root.path().join("pasted.pem"));
    fs::write(&pasted, format!("\u{feff}\n  {}", theirs.to_pem().replace('\n', " \r\n  "))).unwrap();
    let file = keyring.trust(&PublicKey::read(&pasted).unwrap()).unwrap();
    assert_eq!(keyring.trusted().unwrap(), [theirs]);
    fs::remove_file(file).unwrap();
    assert_eq!(keyring.trusted().unwrap(), []);
}

#[test]
fn a_damaged_key_is_an_error_and_is_not_replaced() {
    let root = tempfile::tempdir().unwrap();
    let file = root.path().join("signing.pem");
    fs::write(&file, "damaged").unwrap();
    assert!(matches!(Keyring::at(root.path().to_owned()).signing_key(), Err(KeyError::NotPrivate(_))));
    assert!(matches!(PublicKey::read(&file), Err(KeyError::NotPublic(_))));
    assert_eq!(fs::read_to_string(file).unwrap(), "damaged");
}
