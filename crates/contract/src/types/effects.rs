//! What a rule says of the requests that it allows, and the caps on their effects.

use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::choices::EffectClass;
use super::condition::Condition;
use super::hostname::Hostname;
use super::tool::Origins;
use crate::syntax::{Parsed, Problem};

/// What an `allow` or `ask` rule adds to its selection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Terms {
    /// The classes of effect that its writes have.
    pub effects: Vec<EffectClass>,
    /// The conditions on the shape of a request's fields.
    pub args: Vec<Condition>,
    /// The conditions on where a tool's arguments come from or lead.
    pub origins: Origins,
    /// The GraphQL operations that it lets through. With none, a request is not read as GraphQL.
    pub graphql: Vec<super::graphql::Operation>,
    /// What the fields of a response must be for its request to have succeeded.
    pub succeeds: Vec<Condition>,
    /// The header, in lower case, by which the server knows a request that it has had before.
    pub idempotency: Option<String>,
    /// It has `else: ask`, so a request that fails a condition waits for a person.
    pub asks_otherwise: bool,
    /// What answers its proposals in shadow.
    pub reply: Option<Reply>,
    /// Fields that hold recipients, beside the usual ones.
    pub recipients: Vec<String>,
    /// The field that holds the amount, if not `amount`.
    pub amount: Option<String>,
    /// How a person would undo such a request.
    pub rollback: Option<String>,
    /// It has `inspect: false`, so its bodies are not searched.
    pub uninspected: bool,
}

/// What a proposal gets in place of the real answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    /// Whatever this service answers.
    Service(Hostname),
    /// This status and this body.
    Fixed { status: u16, body: serde_json::Value },
}

/// What the contract's `effects` says of one class.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cap {
    /// No request may have the effect.
    pub forbidden: bool,
    /// The most requests that a run may make.
    pub count: Option<u64>,
    /// The most requests within any span of this length.
    pub rate: Option<(u64, Duration)>,
    /// The most that their amounts may add up to.
    pub amount: Option<f64>,
    /// When they may be made.
    pub hours: Option<Hours>,
}

/// A span of the day, on some days of the week, in one time zone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Hours {
    /// The hours as they were written.
    pub text: String,
    /// The first day and the last, counting Monday as 0.
    days: (usize, usize),
    from: Time,
    /// When the span ends, or `None` at the day's end.
    until: Option<Time>,
    zone: TimeZone,
}

const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

impl Hours {
    /// Parses `[Mon-Fri] 09:00-17:00 Europe/Berlin`.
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

    /// Whether the moment lies within the hours. A span that passes midnight belongs to the day on which it
    /// began.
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

impl From<Hours> for String {
    fn from(hours: Hours) -> Self {
        hours.text
    }
}

impl TryFrom<String> for Hours {
    type Error = String;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).map_err(|_| format!("the hours `{text}` cannot be read again"))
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
