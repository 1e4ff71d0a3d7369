//! What a person searches for. Each filter that is filled in must hold.

use jiff::Timestamp;

use super::row::Row;

const PAGE: usize = 25;

pub(crate) struct Query {
    words: Vec<String>,
    job: String,
    host: String,
    verdict: String,
    model: String,
    /// The page turns its days into times, since only it knows its reader's zone.
    since: Option<Timestamp>,
    before: Option<Timestamp>,
    pub(super) most: usize,
}

impl Query {
    pub fn new(field: impl Fn(&str) -> String) -> Self {
        let text = |name| field(name).trim().to_lowercase();
        let host = text("host");
        // A whole address is what people have at hand.
        let host =
            url::Url::parse(&host).ok().and_then(|url| Some(url.host_str()?.to_owned())).unwrap_or(host);
        Self {
            words: text("q").split_whitespace().map(str::to_owned).collect(),
            job: text("job"),
            host,
            verdict: text("verdict"),
            model: text("model"),
            since: field("since").parse().ok(),
            before: field("before").parse().ok(),
            most: field("pages").parse().unwrap_or(1_usize).saturating_mul(PAGE),
        }
    }

    pub(super) fn finds(&self, row: &Row) -> bool {
        let has = |text: &str, part: &str| text.to_lowercase().contains(part);
        self.words.iter().all(|word| row.words.contains(word))
            && (self.job.is_empty() || has(&row.job, &self.job))
            && (self.host.is_empty() || row.hosts.keys().any(|host| host.contains(&self.host)))
            && (self.verdict.is_empty() || row.heading.word.eq_ignore_ascii_case(&self.verdict))
            && (self.model.is_empty() || row.models.iter().any(|model| has(model, &self.model)))
            && self.since.is_none_or(|since| row.started.is_some_and(|time| time >= since))
            && self.before.is_none_or(|before| row.started.is_some_and(|time| time < before))
    }

    /// Whether the host is one that was searched for.
    pub(super) fn names(&self, host: &str) -> bool {
        self.words.iter().chain([&self.host]).any(|part| !part.is_empty() && host.contains(part))
    }
}
