//! Each target holds on its seeds, among which is all that fuzzing has found, and on seeded changes to them.

use std::process::Command;

#[test]
fn no_fuzz_target_fails_on_its_seeds_or_on_changes_to_them() {
    let try_target = |name: &str| {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_seeded"));
        command.args([name, "500"]).env_clear().env("HOME", folder.path()).current_dir(&folder);
        let (output, input) =
            (command.output().unwrap(), std::fs::read(folder.path().join("input")).unwrap());
        let told = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{name}: {told}\non: {}", input.escape_ascii());
    };
    std::thread::scope(|scope| {
        for (name, _) in proofrange_fuzz::TARGETS {
            scope.spawn(move || try_target(name));
        }
    });
}
