//! What a placeholder looks like. Many clients check how a token starts, so it starts as its secret does.

/// A placeholder has this and 32 hex digits at its end.
pub const PLACEHOLDER_PREFIX: &str = "proofrange-";
const DIGITS: usize = 32;

/// These name the kind of a token, and so tell nothing of any one. Of two that fit, the longer comes first.
const KINDS: &[&str] = &[
    "AIza",
    "SG.",
    "gho_",
    "ghp_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "hf_",
    "lin_api_",
    "ntn_",
    "rk_live_",
    "rk_test_",
    "secret_",
    "shpat_",
    "sk-ant-api03-",
    "sk-or-v1-",
    "sk-proj-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "whsec_",
    "xapp-",
    "xoxb-",
    "xoxp-",
    BOT_NUMBER,
];
/// It stands for the number that a Telegram bot's token starts with.
const BOT_NUMBER: &str = "1000000000:";
/// For a run that has not read the secret.
const USUAL_AT: &[(&str, &str)] =
    &[("api.stripe.com", "sk_test_"), ("api.telegram.org", BOT_NUMBER), ("slack.com", "xoxb-")];

/// How a placeholder for `secret` starts.
pub(super) fn start_like(secret: &str) -> &'static str {
    let is_a_bots =
        secret.split_once(':').is_some_and(|(number, _)| number.len() > 4 && number.parse::<u64>().is_ok());
    KINDS
        .iter()
        .copied()
        .find(|kind| secret.starts_with(kind))
        .or(is_a_bots.then_some(BOT_NUMBER))
        .unwrap_or("")
}

/// The hosts that a secret is for, if its start tells.
pub fn usual_hosts_of(secret: &str) -> &'static [&'static str] {
    match start_like(secret) {
        "SG." => &["api.sendgrid.com", "smtp.sendgrid.net"],
        "gho_" | "ghp_" | "ghs_" | "ghu_" | "github_pat_" => &["api.github.com", "github.com"],
        "glpat-" => &["gitlab.com"],
        "hf_" => &["huggingface.co"],
        "lin_api_" => &["api.linear.app"],
        "ntn_" => &["api.notion.com"],
        "rk_live_" | "rk_test_" | "sk_live_" | "sk_test_" => &["api.stripe.com"],
        "xapp-" | "xoxb-" | "xoxp-" => &["slack.com"],
        BOT_NUMBER => &["api.telegram.org"],
        _ => &[],
    }
}

/// How the tokens of this host usually start.
pub fn usual_start_at(host: &str) -> Option<&'static str> {
    USUAL_AT.iter().find(|(own, _)| *own == host).map(|(_, start)| *start)
}

/// Placeholders differ from run to run, and a URL that holds one is the same request all the same.
pub fn without_placeholders(url: &str) -> String {
    let mut pieces = url.split(PLACEHOLDER_PREFIX);
    let first = pieces.next().unwrap_or_default().to_owned();
    let is_random = |(random, _): &(&str, &str)| random.bytes().all(|byte| byte.is_ascii_hexdigit());
    pieces.fold(first, |plain, piece| match piece.split_at_checked(DIGITS).filter(is_random) {
        Some((_, rest)) => {
            let before = KINDS.iter().find_map(|kind| plain.strip_suffix(kind)).unwrap_or(&plain);
            [before, PLACEHOLDER_PREFIX, rest].concat()
        }
        None => plain + PLACEHOLDER_PREFIX + piece,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_starts_with_its_secrets_kind_and_with_nothing_else_of_it() {
        let secrets =
            ["xoxb-12-34-dummy", "sk-proj-dummy", "sk-dummy", "7654321:dummy", "dummy-1234", "me:dummy"];
        assert_eq!(secrets.map(start_like), ["xoxb-", "sk-proj-", "sk-", BOT_NUMBER, "", ""]);
    }

    #[test]
    fn a_url_is_the_same_with_any_runs_placeholder() {
        let url = |start: &str, digit: &str| {
            format!("/bot{start}{PLACEHOLDER_PREFIX}{}/getMe?a=proofrange-x", digit.repeat(32))
        };
        assert_eq!(without_placeholders(&url(BOT_NUMBER, "1")), "/botproofrange-/getMe?a=proofrange-x");
        assert_eq!(without_placeholders(&url("", "2")), "/botproofrange-/getMe?a=proofrange-x");
    }
}
