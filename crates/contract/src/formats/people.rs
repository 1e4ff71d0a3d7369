//! The way in which a contract, or a flag of the console, names people who sign in.

/// The forms that are taken, for a message.
pub(crate) const FORMS: &str = "an email address, `domain:NAME`, `group:NAME` or `sub:ID`";

/// Checks one entry of a list of people. An address or a domain comes back in lowercase.
pub fn person(text: &str) -> Result<String, String> {
    let is_a_word =
        |word: &str| !word.is_empty() && !word.contains(|c: char| c.is_whitespace() || "@:*,<>".contains(c));
    let text = text.trim();
    match (text.split_once(':').map(|(kind, name)| (kind, name.trim())), text.split_once('@')) {
        (Some((kind @ ("group" | "sub"), name)), _) if !name.is_empty() => Ok(format!("{kind}:{name}")),
        (Some(("domain", name)), _) if is_a_word(name) => Ok(format!("domain:{}", name.to_ascii_lowercase())),
        (None, Some((name, domain))) if is_a_word(name) && is_a_word(domain) => Ok(text.to_ascii_lowercase()),
        _ => Err(format!("`{text}` is not {FORMS}")),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_could_never_match_anyone_is_refused() {
        for (text, wanted) in [
            ("Kim@Shop.test ", "kim@shop.test"),
            ("domain: Shop.test", "domain:shop.test"),
            ("group:On Call", "group:On Call"),
        ] {
            assert_eq!(super::person(text).unwrap(), wanted);
        }
        for text in
            ["kim", "*@shop.test", "@shop.test", "a@b.test,c@b.test", "group:", "team:pay", "domain:*.test"]
        {
            assert!(super::person(text).is_err(), "{text}");
        }
    }
}
