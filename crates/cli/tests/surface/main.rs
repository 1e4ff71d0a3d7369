//! Snapshots of what users see and script against. Nothing here starts a range.
//!
//! Each file under `commands/` lists command lines, and its snapshot is their transcript. After a change
//! that is meant, run the tests with `INSTA_UPDATE=always`, read the difference, and add an upgrade step to
//! `CHANGELOG.md` if a script could notice it.

#![allow(clippy::unwrap_used, reason = "tests")]

mod manual;
mod reference;

use std::path::Path;
use std::process::Command;

use regex::Regex;

const TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests");

/// A user with an empty home, in a folder that holds copies of the stored fixtures.
struct User(tempfile::TempDir);

impl User {
    fn new() -> Self {
        let user = Self(tempfile::tempdir().unwrap());
        for fixture in ["format-1", "format-1-receipts", "format-1-record", "surface/mistakes"] {
            let copied =
                Command::new("cp").arg("-r").arg(Path::new(TESTS).join(fixture)).arg(user.0.path()).status();
            assert!(copied.unwrap().success());
        }
        user
    }

    /// The line, its status unless that is 0, and what it printed on each stream.
    fn types(&self, line: &str) -> String {
        let folder = self.0.path().canonicalize().unwrap();
        let output = Command::new(env!("CARGO_BIN_EXE_proofrange"))
            .args(shlex::split(line).unwrap())
            .env_clear()
            .envs([("HOME", folder.join("home")), ("PROOFRANGE_HOME", folder.join("format-1-receipts"))])
            .envs([("PATH", "/usr/bin:/bin"), ("USER", "dana"), ("TZ", "UTC")])
            .current_dir(&folder)
            .output()
            .unwrap();
        let mut transcript = format!("$ proofrange {line}\n");
        if !output.status.success() {
            transcript += &format!("[{}]\n", output.status);
        }
        transcript += &without_assets(&String::from_utf8_lossy(&output.stdout));
        for message in String::from_utf8_lossy(&output.stderr).lines() {
            transcript += &format!("2> {message}\n");
        }
        transcript.replace(folder.to_str().unwrap(), "/folder") + "\n"
    }
}

/// A page's styles and scripts are the same in every page, and the browser's tests cover them.
fn without_assets(page: &str) -> String {
    let assets =
        Regex::new(r"(?s)<style>.*?</style>|<script>.*?</script>|sha256-[A-Za-z0-9+/]{43}=").unwrap();
    assets.replace_all(page, "[asset]").into_owned()
}

fn transcript_of(list: &str) -> String {
    let lines = std::fs::read_to_string(format!("{TESTS}/surface/commands/{list}.txt")).unwrap();
    let user = User::new();
    lines.lines().map(|line| user.types(line)).collect()
}

/// The help of a command, and of each under it.
fn help_under(user: &User, command: &str) -> String {
    let mut text = user.types(format!("{command} --help").trim_start());
    let listed =
        if command.is_empty() { Some(text.as_str()) } else { text.split_once("Commands:").map(|cut| cut.1) };
    let name = Regex::new(r"(?m)^  ([a-z]+)  +[A-Z]").unwrap();
    let names: Vec<String> =
        name.captures_iter(listed.unwrap_or_default()).map(|found| found[1].to_owned()).collect();
    for name in names.iter().filter(|name| *name != "help") {
        text += &help_under(user, &format!("{command} {name}"));
    }
    text
}

#[test]
fn the_schema_is_the_published_file() {
    let published = include_str!("../../../../schema/range.schema.json");
    assert_eq!(
        User::new().types("schema").trim_end(),
        format!("$ proofrange schema\n{}", published.trim_end())
    );
}

#[test]
fn what_is_said_of_a_contract() {
    insta::assert_snapshot!("contracts", transcript_of("contracts"));
}

#[test]
fn what_is_said_of_a_mistake() {
    insta::assert_snapshot!("mistakes", transcript_of("mistakes"));
}

#[test]
fn every_view_of_a_stored_bundle() {
    insta::assert_snapshot!("bundles", transcript_of("bundles"));
}

#[test]
fn every_view_of_a_stored_receipt_and_record() {
    insta::assert_snapshot!("decisions", transcript_of("decisions"));
}

#[test]
fn every_page() {
    insta::assert_snapshot!("pages", transcript_of("pages"));
}
