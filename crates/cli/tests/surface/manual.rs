//! The manual names every word of the closed lists that users script against.

#[test]
fn every_reason_and_stop_reason_is_documented() {
    let (contract, evidence) =
        (include_str!("../../../../docs/contract.md"), include_str!("../../../../docs/evidence.md"));
    for reason in policy::Reason::ALL {
        assert!(contract.contains(&format!("`{}`", reason.code())), "{reason:?}");
    }
    for reason in evidence::StopReason::ALL {
        assert!(evidence.contains(&format!("`{reason}`")), "{reason}");
    }
}

#[test]
fn the_table_of_exit_statuses_is_the_codes_own() {
    let manual = include_str!("../../../../docs/commands.md");
    for status in evidence::Status::ALL {
        assert!(manual.contains(&format!("| {} | {} |", status.code(), status.meaning())), "{status:?}");
    }
}

#[test]
fn the_readme_and_any_one_guide_are_under_two_thousand_words() {
    let top = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
    let words = |path| std::fs::read_to_string(path).unwrap().split_whitespace().count();
    let guides = std::fs::read_dir(format!("{top}/docs/guides")).unwrap();
    let longest = guides.map(|entry| words(entry.unwrap().path())).max().unwrap();
    assert!(words(format!("{top}/README.md").into()) + longest < 2000, "{longest}");
}
