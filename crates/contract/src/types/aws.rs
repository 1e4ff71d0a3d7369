//! The user's own settings for AWS, as its clients find them.

use std::collections::HashMap;
use std::path::PathBuf;

use super::variables::first_set;

/// The variables that name a region.
pub const AWS_REGION_VARIABLES: [&str; 2] = ["AWS_REGION", "AWS_DEFAULT_REGION"];

/// The variables for a key's id, the key, and the token of its session.
pub const AWS_VARIABLES: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

/// The user's file of AWS's settings, and that of its keys.
pub fn aws_files() -> [PathBuf; 2] {
    let usual = |name| std::env::home_dir().unwrap_or_default().join(".aws").join(name);
    [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")]
        .map(|(variable, name)| std::env::var_os(variable).map_or_else(|| usual(name), PathBuf::from))
}

/// One profile of those two files.
pub struct AwsProfile {
    /// Its name.
    pub name: String,
    /// The credentials' file comes before the other one.
    pub settings: HashMap<String, String>,
}

impl AwsProfile {
    /// Reads the one that is `named`, or else the one that the user's clients take.
    pub fn read(named: Option<&str>) -> Self {
        let name =
            named.map(str::to_owned).or_else(|| first_set(&["AWS_PROFILE"])).unwrap_or("default".into());
        let [config, credentials] = aws_files().map(|file| std::fs::read_to_string(file).unwrap_or_default());
        let mut settings = section(&config, &format!("profile {name}"));
        if name == "default" {
            settings.extend(section(&config, &name));
        }
        settings.extend(section(&credentials, &name));
        Self { name, settings }
    }

    /// The region that the user's own clients take.
    pub fn region(named: Option<&str>) -> Option<String> {
        first_set(&AWS_REGION_VARIABLES).or_else(|| Self::read(named).settings.remove("region"))
    }
}

/// The settings under one heading of an INI file.
fn section(text: &str, heading: &str) -> HashMap<String, String> {
    let (mut settings, mut is_in_it) = (HashMap::new(), false);
    for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            is_in_it = name.split_whitespace().eq(heading.split(' '));
        } else if let Some((name, value)) = line.split_once('=').filter(|_| is_in_it) {
            settings.insert(name.trim().to_lowercase(), value.trim().to_owned());
        }
    }
    settings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_section_is_read_as_people_write_it() {
        let text = "\u{feff}[default]\r\nregion=a\r\n[ profile  work ] # mine\r\n# region = no\r\nRegion = b\r\nkey = x=y\r\n[other]\r\nregion = c";
        let settings = section(text, "profile work");
        assert_eq!(
            [&settings["region"], &settings["key"], &section(text, "default")["region"]],
            ["b", "x=y", "a"]
        );
    }
}
