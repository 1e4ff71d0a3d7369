//! Every secret here is made up as the test runs, so that no scanner takes this file for a leak.

use std::fs::File;
use std::os::unix::fs::FileExt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use gateway::{Held, Secret};

use super::*;

const OWN: &str = "the-runs-own-7c41d09b";

fn vault() -> Vault {
    Vault::new(vec![("placeholder".to_owned(), Held::Secret(Secret::new(OWN).unwrap()))])
}

/// Each `<N>` becomes N letters and digits, and each `<Nx>` N hex digits.
fn filled(template: &str) -> String {
    let mut random = fastrand::Rng::with_seed(15);
    let mut pieces = template.split('<');
    let mut text = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let (size, rest) = piece.split_once('>').unwrap();
        let length = size.trim_end_matches('x').parse().unwrap();
        text.extend(
            (0..length).map(|_| if size.ends_with('x') { random.digit(16) } else { random.alphanumeric() }),
        );
        text += rest;
    }
    text
}

/// What a host gets of a file.
fn given(path: &str, content: impl AsRef<[u8]>) -> Option<Vec<u8>> {
    match in_content(Path::new(path), content.as_ref(), &vault()).unwrap() {
        None => Some(content.as_ref().to_vec()),
        Some(Leak::Cleaned(cleaned)) => Some(cleaned.text.into_bytes()),
        Some(Leak::Whole(_)) => None,
    }
}

fn cases(table: &str) -> impl Iterator<Item = (bool, &str, String)> {
    table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
        let (fate, rest) = line.split_once(' ').unwrap();
        let (path, content) = rest.trim_start().split_once(' ').unwrap();
        (
            fate == "withheld",
            path,
            filled(content.trim_start()).replace('¶', "\n").replace('␛', "\x1b").replace('¦', ""),
        )
    })
}

#[test]
fn tokens_and_files_of_logins_are_withheld_and_what_only_resembles_them_is_given() {
    let wrong: Vec<_> = cases(include_str!("cases.txt"))
        .filter(|(is_withheld, path, content)| given(path, content).is_none() != *is_withheld)
        .collect();
    assert_eq!(wrong, []);
}

#[test]
fn a_secret_is_found_wherever_it_lies_in_a_large_file() {
    let log = "GET / 200\n".repeat(WINDOW / 4);
    assert!(given("app.log", &log).is_some());
    for secret in [filled(" ghp_<36> "), OWN.to_owned()] {
        for at in [0, WINDOW - 20, WINDOW - 1, 2 * WINDOW - 8, log.len()] {
            assert!(given("app.log", [&log[..at], &secret, &log[at..]].concat()).is_none(), "{at}");
        }
    }
}

#[test]
fn the_holes_of_a_huge_file_are_stepped_over() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("leaky", filled("ghp_<36>")), ("plain", "nothing".to_owned())] {
        let file = File::create(folder.path().join(name)).unwrap();
        file.write_all_at(&[b'a'; 4096], 0).unwrap();
        file.write_all_at(text.as_bytes(), 1 << 39).unwrap();
        file.set_len(1 << 40).unwrap();
    }
    let mut withheld = Vec::new();
    sandbox::survey(folder.path(), |found| {
        let inside = found.path.strip_prefix(folder.path()).unwrap();
        withheld.extend(in_file(found, inside, &vault()).map(|_| inside.to_owned()));
        true
    })
    .unwrap();
    assert_eq!(withheld, [Path::new("leaky")]);
}

#[test]
fn a_signed_token_counts_until_it_expires_and_a_key_counts_in_base64() {
    let token = |claims: &str| filled(&format!("eyJ<20>.{}.<43>", URL_SAFE_NO_PAD.encode(claims)));
    assert!(given("notes", token(r#"{"exp": 99999999999}"#)).is_none());
    assert!(given("notes", token(r#"{"exp": 1000000000}"#)).is_some());
    assert!(given("notes", token(r#"{"exp": 99999999999, "role": "anon"}"#)).is_some());
    for kind in ["PRIVATE KEY", "RSA PRIVATE KEY", "EC PRIVATE KEY", "OPENSSH PRIVATE KEY", "CERTIFICATE"] {
        let encoded = STANDARD.encode(filled(&format!("-----BEGIN {kind}-----\n<64>\n<64>\n")));
        assert_eq!(
            given("secret.yaml", format!("data: {encoded}")).is_some(),
            kind == "CERTIFICATE",
            "{kind}"
        );
    }
}

#[test]
fn a_dotenv_loses_only_the_values_of_its_secrets() {
    let (before, after) = (filled(include_str!("before.dotenv")), include_str!("after.dotenv"));
    let cleaned = |bytes: &[u8]| String::from_utf8(given("api/.env", bytes).unwrap()).unwrap();
    assert_eq!(cleaned(before.as_bytes()), after);
    assert_eq!(cleaned(before.replace('\n', "\r\n").as_bytes()), after.replace('\n', "\r\n"));
    let wide = format!("\u{feff}{before}");
    assert_eq!(cleaned(&wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), after);
    assert!(in_content(Path::new(".env"), after.as_bytes(), &vault()).unwrap().is_none());
    // An open quote takes in the lines after it, which hides no secret.
    assert!(!cleaned(b"NAME=\"open\nPASSWORD=\"hunter\"\n").contains("hunter"));
}

#[test]
fn a_script_of_settings_keeps_its_commands_and_the_emptied_variables_are_named() {
    let before = include_bytes!("before.envrc.txt").as_slice();
    let Some(Leak::Cleaned(cleaned)) = in_content(Path::new(".envrc"), before, &vault()).unwrap() else {
        panic!("it was not cleaned");
    };
    assert_eq!(cleaned.text, include_str!("after.envrc.txt"));
    assert_eq!(cleaned.loss(), "with no value for API_KEY, DB_PASSWORD, SECRET, A_KEY, OLD_KEY");
}

#[test]
fn a_sample_loses_only_what_looks_live() {
    let sample = filled("PASSWORD=changeme\nGITHUB_TOKEN=ghp_<36>\n");
    assert_eq!(given(".env.example", sample).unwrap(), b"PASSWORD=changeme\nGITHUB_TOKEN=\n");
}

#[test]
fn copies_of_a_dotenv_are_cleaned_and_swap_files_withheld() {
    let copies = [
        ".env~",
        "#.env#",
        ".env copy",
        ".env copy 2",
        ".env (1)",
        ".env - Copy",
        "prod.env.bak",
        "a.env.~3~",
    ];
    for name in copies {
        assert_eq!(given(name, "A=1\nPASSWORD=hunter\n").unwrap(), b"A=1\nPASSWORD=\n", "{name}");
    }
    let swap = "b0VIM 9.0\0\0\0PASSWORD=hunter\0";
    for name in [".env.swp", "..env.swp", "..env.local.swo", ".prod.env.swp", "..env.un~"] {
        assert_eq!(given(name, swap), None, "{name}");
    }
    for name in [".notes.swp", ".env.gpg", ".environment~"] {
        assert_eq!(given(name, swap).unwrap(), swap.as_bytes(), "{name}");
    }
}

#[test]
fn secrets_are_found_in_utf_16_with_or_without_its_mark() {
    let files = [
        ("a.log", filled("token ghp_<36>")),
        ("a.txt", OWN.to_owned()),
        (".npmrc", "_authToken=abc".to_owned()),
        ("a.log", "nothing to hide here".to_owned()),
    ];
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        for before in [&b""[..], &order(0xfeff), b"plain\n\n"] {
            let is_given = files.each_ref().map(|(path, text)| {
                given(path, [before, &Vec::from_iter(text.encode_utf16().flat_map(order))].concat()).is_some()
            });
            assert_eq!(is_given, [false, false, false, true]);
        }
    }
}

#[test]
fn no_mixture_of_quotes_and_signs_keeps_a_password_or_stops_the_cleaning() {
    let mut random = fastrand::Rng::with_seed(15);
    let pieces = [
        "A", "=", " ", "\n", "#", "'", "\"", "$(", ")", "${", "}", ";", "\\", "é", ":", "@", "export ", "if ",
    ];
    for _ in 0..3000 {
        let noise: String = (0..8).filter_map(|_| random.choice(pieces)).collect();
        for name in [".env", ".envrc"] {
            let cleaned = given(name, format!("{noise}\n\nPASSWORD=hunter\n{noise}")).unwrap();
            assert!(!String::from_utf8(cleaned).unwrap().contains("hunter"), "{name}: {noise:?}");
        }
    }
}
