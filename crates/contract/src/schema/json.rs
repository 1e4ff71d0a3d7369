//! The schema itself, and the test that generates `keys.rs` from it.

/// The contract's JSON Schema.
pub const SCHEMA: &str = include_str!("../../../../schema/range.schema.json");

#[cfg(test)]
mod tests {
    use serde_json::Value;

    const HEAD: &str = "\
//! The keys of each section. This file is generated from `schema/range.schema.json`, so do not edit it.
";

    /// Adds a constant for the section, if it has fixed keys, and for each such section under it.
    fn list_keys(name: &str, section: &Value, text: &mut String) {
        if let Some(properties) = section["properties"].as_object() {
            assert_eq!(section["additionalProperties"], false, "`{name}` takes unknown keys");
            *text += &format!("\npub(crate) const {}: &[&str] = &[\n", name.to_uppercase());
            for line in Vec::from_iter(properties.keys().map(|key| format!("{key:?},"))).chunks(6) {
                *text += &format!("    {}\n", line.join(" "));
            }
            *text += "];\n";
        }
        for group in ["properties", "$defs"] {
            for (name, inner) in section[group].as_object().into_iter().flatten() {
                list_keys(name, inner, text);
            }
        }
    }

    #[test]
    fn the_keys_that_are_read_are_those_of_the_schema() {
        let mut text = HEAD.to_owned();
        list_keys("contract", &serde_json::from_str(super::SCHEMA).unwrap(), &mut text);
        if std::env::var_os("UPDATE_KEYS").is_some() {
            std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/schema/keys.rs"), &text).unwrap();
        }
        assert!(
            text == include_str!("keys.rs"),
            "keys.rs is stale; run this test with UPDATE_KEYS=1, and then again"
        );
    }
}
