//! Finds a login that is written out in a script, where it has no known shape.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// What stands before a login, and then the login.
static WRITTEN_OUT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(concat!(
        r#"(?i-u)(?:(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key)["']?(?: *[=:] *| )["']?"#,
        r#"|authorization: \w+ |\s(?:-u|--user)[ =]["']?[^\s:]+:|(?:mysql|mariadb)[^\n]* -p["']?)"#,
        r"([a-z0-9][a-z0-9+/_=!@#%^*-]{11,})",
    ))
    .ok()
});

/// A name in code seldom has two numbers in it, and a random value with fewer seldom keeps to one case.
pub(crate) fn has_a_login(script: &[u8]) -> bool {
    let is_random = |value: &[u8]| {
        let count = |is: fn(&u8) -> bool| value.iter().filter(|byte| is(byte)).count();
        let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
        let numbers = value.split(|byte| !byte.is_ascii_digit()).filter(|number| !number.is_empty()).count();
        (numbers >= 2 && upper + lower >= 3) || (upper * 4 >= value.len() && lower * 4 >= value.len())
    };
    let mut found = WRITTEN_OUT.iter().flat_map(|pattern| pattern.captures_iter(script));
    found.any(|one| one.get(1).is_some_and(|value| is_random(value.as_bytes())))
}

#[cfg(test)]
mod tests {
    use super::has_a_login;

    #[test]
    fn a_value_that_is_written_out_is_found_and_one_that_is_passed_on_is_not() {
        for line in [
            "export API_TOKEN=@",
            "PGPASSWORD='@' psql",
            "curl -H 'Authorization: Bearer @' docs.test",
            "curl -u bob:@ docs.test",
            "mysql -u bob -p@",
            "tool --password @",
        ] {
            let found =
                ["q8Zr2LmX0vTb7KdA4nWs", "$FROM_ELSEWHERE_2024", "readTokenFromFile", "sha256_of_the_file"]
                    .map(|value| has_a_login(line.replace('@', value).as_bytes()));
            assert_eq!(found, [true, false, false, false], "{line}");
        }
    }
}
