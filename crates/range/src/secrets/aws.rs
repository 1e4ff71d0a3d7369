//! Finds the user's AWS keys where their own clients do.

use std::process::{Command, Stdio};

use contract::AwsProfile;
use gateway::AwsKeys;
use serde_json::Value;

/// The error has no part of a key.
pub fn keys(named: Option<&str>) -> Result<AwsKeys, String> {
    let from = |get: &dyn Fn(&str) -> Option<String>, [id, secret, token]: [&str; 3]| {
        Some(AwsKeys { id: get(id)?, secret: get(secret)?, session_token: get(token) })
    };
    let variable = |name: &str| contract::first_set(&[name]);
    if let Some(keys) = from(&variable, contract::AWS_VARIABLES).filter(|_| named.is_none()) {
        return Ok(keys);
    }
    let AwsProfile { name: profile, settings } = AwsProfile::read(named);
    let names = ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"];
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
