//! Evidence that may have come from anyone.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use evidence::{Bundle, PublicKey, Statement, Verdict};
use report::compare::Comparison;
use report::run::Setting;
use report::traces::{Options, Trace};
use report::{exports, text};

use crate::input::{Input, scratch};

static KEY: LazyLock<[PublicKey; 1]> = LazyLock::new(|| {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/cli/tests/format-1/key.pem");
    [PublicKey::read(&file).unwrap()]
});

/// Every reader. The bundle has no seal, so it must not pass.
pub fn events(bytes: &[u8]) {
    let folder = scratch("bundle");
    Input::new(bytes).write(&folder);
    _ = fs::remove_file(folder.join("seal.json"));
    let bundle = || Bundle::at(folder.clone());
    let setting = Setting { trusted: &*KEY, meaning: |code| code, is_live: false };
    let (_, summary) = report::run::page(&bundle(), &setting, |_| Ok(std::iter::empty()));
    assert_eq!(summary.verdict, Verdict::Unknown);
    _ = (
        report::har::write(&bundle(), &mut std::io::sink()),
        exports::asciicast(&bundle(), &summary),
        exports::junit_of_run(&summary),
    );
    let comparison = Comparison::of(&[bundle()], &*KEY);
    _ = (comparison.table(), comparison.page(&[bundle()], setting.meaning, &|_| None));
    _ = Trace::of(&bundle(), &*KEY, &Options { with_content: true, ..Options::default() })
        .map(|(own, _)| own.json());
    _ = gateway::Recording::load(bundle(), false);
    _ = edits::Edits::read(bundle()).map(|edits| edits.select(None, &[]).len());
}

/// As a seal over no files, as a signed statement, and as a packed bundle.
pub fn seal(bytes: &[u8]) {
    let folder = scratch("sealed");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("seal.json"), bytes).unwrap();
    assert!(Bundle::at(folder).verify(&*KEY).is_err());
    _ = Statement::open(bytes, &*KEY);
    let file = scratch("packed");
    let mut packing =
        flate2::write::GzEncoder::new(fs::File::create(&file).unwrap(), flate2::Compression::none());
    std::io::Write::write_all(&mut packing, &crate::hosts::archive(bytes)).unwrap();
    packing.finish().unwrap();
    _ = Bundle::unpack_in(&file, &scratch("")).map(|bundle| bundle.verify(&*KEY));
}

pub fn text(bytes: &[u8]) {
    let given = String::from_utf8_lossy(bytes);
    assert!(!text::brief(&given, 50).contains(evidence::is_dangerous));
    let lenient = contract::lenient_json(&given);
    if let Ok(strict) = serde_json::from_str::<serde_json::Value>(&given) {
        let escaped = serde_json::from_str::<serde_json::Value>(&text::escaped_json(&strict.to_string()));
        assert_eq!(escaped.ok().as_ref().map(std::mem::discriminant), Some(std::mem::discriminant(&strict)));
        assert_eq!(lenient, Some(strict));
    }
    let written = format!("a: {}", contract::amend::flow(&serde_json::json!([given])));
    assert!(given.contains("${") || contract::amend::sections(&written).is_some(), "{written}");
    _ = contract::parse_duration(&given).map(contract::show_duration);
    if let Some(line) = gateway::fuzzing::git_command(&given) {
        assert!(line == given && line.matches([' ', '\'', '\n', '$', '`', ';']).count() == 3, "{line}");
    }
}
