//! Durations and sizes, as people write them.

use std::time::Duration;

use super::error::{Parsed, Problem, ValueError};

const YEAR_IN_SECONDS: f64 = 366.0 * 86_400.0;

/// Parses `45m`, `45 min`, `1.5h` or `1h 30m`. A bare number is refused, since it could be seconds or
/// minutes.
pub(crate) fn duration(text: &str) -> Parsed<Duration> {
    let problem = |message: String| Problem::new(message).help("write it like `90s`, `45m` or `1h 30m`");
    let mut seconds = 0.0;
    let mut rest = text.trim();
    while !rest.is_empty() {
        let (number, unit, after) =
            term(rest).ok_or_else(|| problem(format!("`{text}` is not a duration")))?;
        seconds += number
            * match unit.as_str() {
                "ms" | "msec" | "millisecond" | "milliseconds" => 0.001,
                "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
                "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
                "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
                "d" | "day" | "days" => 86_400.0,
                "" => return Err(problem(format!("the duration `{text}` has no unit"))),
                _ => return Err(problem(format!("unknown unit of time `{unit}`"))),
            };
        rest = after;
    }
    if !(0.001..=YEAR_IN_SECONDS).contains(&seconds) {
        return Err(problem(format!("the duration `{text}` is not between 1ms and a year")));
    }
    Ok(Duration::from_secs_f64(seconds))
}

/// Parses `10/h`, `1/5m` or `10 per hour` into a count and a span.
pub(crate) fn rate(text: &str) -> Parsed<(u64, Duration)> {
    let read = || {
        let (count, span) = text.split_once('/').or(text.split_once(" per "))?;
        let span = duration(span)
            .or_else(|_| duration(&format!("1{}", span.trim())))
            .ok()
            .filter(|span| !span.is_zero())?;
        Some((count.trim().parse().ok()?, span))
    };
    read()
        .ok_or_else(|| Problem::new(format!("`{text}` is not a rate")).help("write it like `10/h` or `1/5m`"))
}

/// Parses a size in bytes. `2GiB` and `2g` count in powers of 1024, as Docker does, and `2GB` in powers of
/// 1000.
pub(crate) fn size(text: &str) -> Parsed<u64> {
    let problem = |message: String| Problem::new(message).help("write it like `512MiB`, `2GiB` or `2g`");
    let Some((number, unit, "")) = term(text.trim()) else {
        return Err(problem(format!("`{text}` is not a size")));
    };
    let power = unit.chars().next().and_then(|letter| "kmgt".find(letter)).map(|index| index as i32 + 1);
    let scale = match (power, unit.get(1..)) {
        (Some(power), Some("" | "i" | "ib")) => 1024_f64.powi(power),
        (Some(power), Some("b")) => 1000_f64.powi(power),
        _ if matches!(unit.as_str(), "" | "b" | "bytes") => 1.0,
        _ => return Err(problem(format!("unknown unit of size `{unit}`"))),
    };
    let bytes = number * scale;
    if !(65_536.0..=2_f64.powi(60)).contains(&bytes) {
        return Err(problem(format!("the size `{text}` is not between 64KiB and 1EiB")));
    }
    Ok(bytes as u64)
}

/// Splits off a leading number and its unit.
fn term(text: &str) -> Option<(f64, String, &str)> {
    let end = |text: &str, keep: fn(char) -> bool| text.find(|c| !keep(c)).unwrap_or(text.len());
    let (number, rest) = text.split_at(end(text, |c| c.is_ascii_digit() || c == '.'));
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(end(rest, char::is_alphabetic));
    Some((number.parse().ok()?, unit.to_lowercase(), rest.trim_start()))
}

/// Writes a size for a person, such as `1.5 KiB`.
pub fn show_size(bytes: u64) -> String {
    let units = [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.into_iter().find(|(shift, _)| bytes >> shift > 0) {
        Some((shift, unit)) => format!("{} {unit}", (bytes as f64 * 10.0 / 2_f64.powi(shift)).round() / 10.0),
        None => format!("{bytes} B"),
    }
}

/// Writes a duration for a person, in its two largest units.
pub fn show_duration(duration: Duration) -> String {
    let two = |large, unit, small, small_unit| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{small_unit}"),
    };
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{}s", (duration.as_secs_f64() * 10.0).round() / 10.0),
        seconds @ 60..3600 => two(seconds / 60, "m", seconds % 60, "s"),
        seconds => two(seconds / 3600, "h", seconds % 3600 / 60, "m"),
    }
}

/// Parses a duration as a contract writes it.
pub fn parse_duration(text: &str) -> Result<Duration, ValueError> {
    duration(text).map_err(ValueError)
}
