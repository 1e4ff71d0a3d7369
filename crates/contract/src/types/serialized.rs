//! How the fields of a rulebook are serialized that have no form of their own.

macro_rules! by_way_of {
    ($(#[$doc:meta])* $name:ident: $own:ty => $form:ty, $write:expr, $read:expr) => {
        $(#[$doc])*
        pub(super) mod $name {
            use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

            pub fn serialize<S: Serializer>(value: &$own, serializer: S) -> Result<S::Ok, S::Error> {
                let write: fn(&$own) -> $form = $write;
                write(value).serialize(serializer)
            }

            pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<$own, D::Error> {
                let read: fn($form) -> Result<$own, regex::Error> = $read;
                read(<$form>::deserialize(deserializer)?).map_err(D::Error::custom)
            }
        }
    };
}

by_way_of!(
    /// A path need not be text.
    path: std::path::PathBuf => std::ffi::OsString,
    |path| path.clone().into(),
    |bytes| Ok(bytes.into())
);

by_way_of!(
    optional_path: Option<std::path::PathBuf> => Option<std::ffi::OsString>,
    |path| path.clone().map(Into::into),
    |bytes| Ok(bytes.map(Into::into))
);

by_way_of!(
    line_patterns: Vec<regex::bytes::Regex> => Vec<String>,
    |patterns| patterns.iter().map(ToString::to_string).collect(),
    |texts| texts.iter().map(|text| crate::types::patterns::by_line(text)).collect()
);

by_way_of!(
    caseless_pattern: Option<regex::Regex> => Option<String>,
    |pattern| pattern.as_ref().map(ToString::to_string),
    |text| text.as_deref().map(crate::types::patterns::caseless).transpose()
);

by_way_of!(
    exact_pattern: Option<regex::Regex> => Option<String>,
    |pattern| pattern.as_ref().map(ToString::to_string),
    |text| text.as_deref().map(crate::types::patterns::exact).transpose()
);
