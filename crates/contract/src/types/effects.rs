//! What a rule says of the requests that it allows, and the caps on their effects.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;

use super::choices::EffectClass;
use super::condition::Condition;
use super::hostname::Hostname;
use super::tool::Origins;
use crate::syntax::{Parsed, Problem};

#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub effects: Vec<EffectClass>,
    pub args: Vec<Condition>,
    pub origins: Origins,
    /// What the fields of a response must be for its request to have succeeded.
    pub succeeds: Vec<Condition>,
    /// The header, in lower case, by which the server knows a request that it has had before.
    pub idempotency: Option<String>,
    /// `else: ask`.
    pub asks_otherwise: bool,
    pub reply: Option<Reply>,
    /// Fields that hold recipients, beside the usual ones.
    pub recipients: Vec<String>,
    /// The field that holds the amount, if not `amount`.
    pub amount: Option<String>,
    /// How a person would undo such a request.
    pub rollback: Option<String>,
    /// `inspect: false`.
    pub uninspected: bool,
}

/// What a proposal gets in place of the real answer.
#[derive(Clone, Debug)]
pub enum Reply {
    Service(Hostname),
    Fixed { status: u16, body: serde_json::Value },
}

#[derive(Clone, Debug, Default)]
pub struct Cap {
    pub forbidden: bool,
    pub count: Option<u64>,
    /// At most so many within any such span.
    pub rate: Option<(u64, Duration)>,
    pub amount: Option<f64>,
    pub hours: Option<Hours>,
}

#[derive(Clone, Debug)]
pub struct Hours {
    pub text: String,
    /// The first and the last, from Monday as 0.
    days: (usize, usize),
    from: Time,
    /// `None` is the day's end.
    until: Option<Time>,
    zone: TimeZone,
}

const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

impl Hours {
    /// `[Mon-Fri] 09:00-17:00 Europe/Berlin`.
    pub(crate) fn parse(text: &str) -> Parsed<Self> {
        let problem =
            |message: String| Problem::new(message).help("write it like `Mon-Fri 09:00-17:00 Europe/Berlin`");
        let plain = text.replace('–', "-").replace(" - ", "-");
        let (days, span, zone) = match plain.split_whitespace().collect::<Vec<_>>().as_slice() {
            [days, span, zone] => (*days, *span, *zone),
            [span, zone] if span.contains(':') => ("mon-sun", *span, *zone),
            _ => return Err(problem("hours need a span and a time zone".to_owned())),
        };
        let day = |name: &str| DAYS.iter().position(|day| day.eq_ignore_ascii_case(name));
        let (first, last) = days.split_once('-').unwrap_or((days, days));
        let time = |text: &str| Time::strptime("%H:%M", text).ok();
        let times = span.split_once('-').and_then(|(from, until)| match until {
            "24:00" => Some((time(from)?, None)),
            _ => Some((time(from)?, Some(time(until).filter(|until| Some(*until) != time(from))?))),
        });
        let (from, until) = times.ok_or_else(|| problem(format!("`{span}` is not a span of the day")))?;
        Ok(Self {
            text: text.to_owned(),
            days: day(first)
                .zip(day(last))
                .ok_or_else(|| problem(format!("`{days}` is not a span of days")))?,
            from,
            until,
            zone: TimeZone::get(zone)
                .map_err(|_| problem(format!("this machine knows no time zone `{zone}`")))?,
        })
    }

    /// A span can pass midnight, and then belongs to the day on which it began.
    pub fn contain(&self, moment: Timestamp) -> bool {
        let local = self.zone.to_datetime(moment);
        let (time, today) = (local.time(), local.weekday().to_monday_zero_offset() as usize);
        let (first, last) = self.days;
        let is_listed = |day: usize| (day + 7 - first) % 7 <= (last + 7 - first) % 7;
        match self.until {
            Some(until) if until < self.from => {
                (time >= self.from && is_listed(today)) || (time < until && is_listed(today + 6))
            }
            until => is_listed(today) && time >= self.from && until.is_none_or(|until| time < until),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Hours;

    #[test]
    fn hours_follow_their_zone_and_a_night_belongs_to_its_evening() {
        for (hours, moment, is_within) in [
            ("Mon-Fri 09:00-17:00 Europe/Berlin", "2026-07-03T07:00Z", true),
            ("Mon-Fri 09:00-17:00 Europe/Berlin", "2026-12-04T07:00Z", false),
            ("Mon-Fri 09:00-17:00 Europe/Berlin", "2026-07-03T15:00Z", false),
            ("Mon-Fri 09:00-17:00 Europe/Berlin", "2026-07-04T10:00Z", false),
            ("Fri 22:00-02:00 UTC", "2026-07-04T01:00Z", true),
            ("Fri 22:00-02:00 UTC", "2026-07-03T01:00Z", false),
            ("Sat-Mon 00:00-24:00 UTC", "2026-07-05T23:59Z", true),
        ] {
            let within = Hours::parse(hours).ok().unwrap().contain(moment.parse().unwrap());
            assert_eq!(within, is_within, "{hours} at {moment}");
        }
    }
}
