//! The manual names every word of the closed lists that users script against.

#[test]
fn every_reason_and_stop_reason_is_documented() {
    let (contract, evidence) =
        (include_str!("../../../docs/contract.md"), include_str!("../../../docs/evidence.md"));
    for reason in policy::Reason::ALL {
        assert!(contract.contains(&format!("`{}`", reason.code())), "{reason:?}");
    }
    for reason in evidence::StopReason::ALL {
        assert!(evidence.contains(&format!("`{reason}`")), "{reason}");
    }
}
