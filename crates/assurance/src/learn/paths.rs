//! The pattern for a path, with a `*` in place of each id.

/// With one of these a server could split the path in another way, so a rule can say only how it starts.
const AMBIGUOUS: [&str; 7] = ["%2f", "%5c", "%25", "%3f", "%23", ";", "\\"];
/// The longest of the endings that name a format, such as `.json`.
const LONGEST_ENDING: usize = 5;
/// From this length, words run together have far more small letters than a random id has.
const LONG_WORD: usize = 12;
/// A run of this many letters is a token.
const SHORTEST_TOKEN: usize = 32;

pub(super) fn pattern_of(path: &str) -> String {
    let mut pattern = String::new();
    for (at, segment) in path.trim_end_matches('/').split('/').skip(1).enumerate() {
        let lower = segment.to_ascii_lowercase();
        if segment.is_empty() || AMBIGUOUS.iter().any(|sign| lower.contains(sign)) {
            return pattern + "/**";
        }
        let (stem, ending) = split_ending(segment);
        pattern += &if is_a_name(stem) || is_a_version(stem, at) {
            format!("/{segment}")
        } else {
            format!("/*{ending}")
        };
    }
    if pattern.is_empty() { "/".to_owned() } else { pattern }
}

/// Parts an id from a format or a verb after it, as in `7.json` or Google's `7:append`.
fn split_ending(segment: &str) -> (&str, &str) {
    let is_an_address = segment.contains('@') || segment.contains("%40");
    let is_an_ending = |at: &usize| {
        let ending = segment.get(*at..).unwrap_or_default();
        let letters = ending.get(1..).unwrap_or_default();
        let fits = match ending.starts_with(':') {
            true => letters.len() > 2 && letters.starts_with(|c: char| c.is_ascii_lowercase()),
            false => (2..=LONGEST_ENDING).contains(&letters.len()),
        };
        *at > 0
            && (ending.starts_with(':') || !is_an_address)
            && fits
            && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    segment.split_at(segment.rfind([':', '.']).filter(is_an_ending).unwrap_or(segment.len()))
}

/// Words, of which one may end in a digit or two, as in `v1beta2`, `oauth2` and `chat.postMessage`.
fn is_a_name(stem: &str) -> bool {
    let is_a_word = |word: &str| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let has_a_capital = word.contains(|c: char| c.is_ascii_uppercase());
        let small = word.bytes().filter(u8::is_ascii_lowercase).count();
        let reads_well = match word.len() {
            _ if !has_a_capital => digits == 0 || !word.bytes().all(|byte| byte.is_ascii_hexdigit()),
            ..LONG_WORD => digits == 0,
            length => {
                small * 10 >= length * 7
                    && (digits == 0 || word.bytes().take(5).all(|byte| byte.is_ascii_lowercase()))
            }
        };
        word.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && !word.starts_with(|c: char| c.is_ascii_digit())
            && word.len() < SHORTEST_TOKEN
            && digits <= 2
            && reads_well
    };
    stem.split(['-', '_', '.']).all(is_a_word)
}

/// Some APIs start their paths with a bare number or a date, such as `1.1` or `2010-04-01`.
fn is_a_version(stem: &str, at: usize) -> bool {
    let lengths = Vec::from_iter(stem.split(['.', '-']).map(str::len));
    at == 0
        && stem.bytes().all(|byte| byte.is_ascii_digit() || b".-".contains(&byte))
        && matches!(lengths[..], [1] | [1, 1] | [4, 2, 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_become_stars_and_names_stay() {
        for (path, pattern) in [
            ("/", "/"),
            ("/api/chat.postMessage", "/api/chat.postMessage"),
            ("/v1/charges/ch_3NxK2LkdIwHu7ix/refunds/", "/v1/charges/*/refunds"),
            ("/v2/createPaymentIntent3DS/cus_NfFrFeUfNVHibQ", "/v2/createPaymentIntent3DS/*"),
            ("/v1/payment_intents/pi_1", "/v1/payment_intents/*"),
            (
                "/v4/spreadsheets/1BxiMVs0XRA5/values/Sheet1%21A1%3AB2:append",
                "/v4/spreadsheets/*/values/*:append",
            ),
            ("/v4/spreadsheets/1BxiMVs0XRA5/values/A:B", "/v4/spreadsheets/*/values/*"),
            ("/2010-04-01/Accounts/AC09f1/Messages/SM77a1.json", "/2010-04-01/Accounts/*/Messages/*.json"),
            ("/2/users/2/v1beta2/oauth2", "/2/users/*/v1beta2/oauth2"),
            ("/repos/shop/web-app/issues/1347", "/repos/shop/web-app/issues/*"),
            ("/o/f2a9c0de-11aa-4bbb-8ccc-0123456789ab/C024BE91L/abcde12", "/o/*/*/*"),
            ("/users/ada@shop.test/${run.id}/**", "/users/*/*/*"),
            ("/projects/shop%2Fweb/issues", "/projects/**"),
        ] {
            assert_eq!(pattern_of(path), pattern);
        }
    }
}
