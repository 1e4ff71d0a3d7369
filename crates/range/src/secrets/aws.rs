//! Finds the user's AWS keys where their own clients do.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use gateway::AwsKeys;
use serde_json::Value;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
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

/// A profile's settings. Its credentials' file comes before its other one.
fn settings_of(profile: &str) -> HashMap<String, String> {
    let [config, credentials] =
        contract::aws_files().map(|file: PathBuf| std::fs::read_to_string(file).unwrap_or_default());
    let mut settings = section(&config, &format!("profile {profile}"));
    if profile == "default" {
        settings.extend(section(&config, profile));
    }
    settings.extend(section(&credentials, profile));
    settings
}

/// The region that the user's own clients take.
pub(crate) fn region(named: Option<&str>) -> Option<String> {
    let in_settings = || settings_of(&profile(named)).remove("region");
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION")).or_else(in_settings)
}

fn profile(named: Option<&str>) -> String {
    named.map(str::to_owned).or_else(|| variable("AWS_PROFILE")).unwrap_or_else(|| "default".to_owned())
}

/// The error has no part of a key.
pub(crate) fn keys(named: Option<&str>) -> Result<AwsKeys, String> {
    let from = |get: &dyn Fn(&str) -> Option<String>, [id, secret, token]: [&str; 3]| {
        Some(AwsKeys { id: get(id)?, secret: get(secret)?, session_token: get(token) })
    };
    if let Some(keys) = from(&variable, contract::AWS_VARIABLES).filter(|_| named.is_none()) {
        return Ok(keys);
    }
    let (profile, names) =
        (profile(named), ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"]);
    let settings = settings_of(&profile);
    // The keys beside a role are only those with which it is taken.
    if let Some(keys) =
        from(&|name| settings.get(name).cloned(), names).filter(|_| !settings.contains_key("role_arn"))
    {
        return Ok(keys);
    } else if settings.is_empty() {
        return Err(format!(
            "there is no AWS profile `{profile}`{}",
            if named.is_none() { ", and AWS_ACCESS_KEY_ID is not set" } else { "" }
        ));
    }
    let mut export = Command::new("aws");
    export.args(["configure", "export-credentials", "--format=process"]).arg(format!("--profile={profile}"));
    let printed = export
        .stdin(Stdio::null())
        .stderr(Stdio::inherit())
        .output()
        .map(|ran| ran.stdout)
        .unwrap_or_default();
    let exported: Value = serde_json::from_slice(&printed).unwrap_or_default();
    from(
        &|name| Some(exported.get(name)?.as_str()?.to_owned()),
        ["AccessKeyId", "SecretAccessKey", "SessionToken"],
    )
    .ok_or_else(|| {
        format!(
            "the profile `{profile}` has no keys of its own, and `aws configure export-credentials` gave none"
        )
    })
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
