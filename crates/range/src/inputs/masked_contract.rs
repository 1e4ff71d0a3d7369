//! The contract as a bundle keeps it, with stars in place of the data that it masks.

use evidence::Mask;

const MARK: &str = "# This copy has stars in place of masked data.\n";

/// YAML can fold and escape a value past recognition, so a contract with masked values is written anew.
pub(crate) fn text(source: &str, mask: &dyn Mask) -> String {
    let rewritten = contract::parse_data(source).ok().and_then(|data| {
        let masked = evidence::masked_data(data.clone(), mask);
        (masked != data).then(|| format!("{masked:#}\n"))
    });
    match rewritten.or_else(|| evidence::starred(source, mask)) {
        Some(text) => format!("{MARK}{text}"),
        None => source.to_owned(),
    }
}

pub(crate) fn has_stars(text: &str) -> bool {
    text.starts_with(MARK)
}

#[test]
fn masked_data_is_starred_however_the_contract_spells_it() {
    let kept = |rest: &str| {
        let source = format!("version: 1\nagent: {{command: ls}}\n{rest}\n");
        let contract = contract::parse("range.yaml", &source, "/".as_ref()).unwrap();
        text(&source, &gateway::Inspector::new(&contract.rulebook(), [].into_iter()))
    };
    for class in
        ["text: 'a canary'", "text: 'the canary''s'", "text: \"a\n   canary\"", "pattern: canary|finch"]
    {
        let masked = kept(&format!("data: {{x: {{{class}, mask: true}}}}"));
        assert!(has_stars(&masked) && !masked.contains("canary") && masked.contains("agent"), "{masked}");
        assert!(kept(&format!("data: {{x: {{{class}}}}}")).contains("canary"));
    }
    let customers = "data: {x: {pattern: 'CUST-[0-9]{6}', mask: true}}";
    assert!(!has_stars(&kept(customers)));
    assert!(kept(&format!("{customers} # such as CUST-123456")).ends_with("such as ***********\n"));
}
