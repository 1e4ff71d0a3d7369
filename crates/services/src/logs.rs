//! A feed of logs to search: the workspace's files, and then what comes on standard input.

use std::collections::VecDeque;
use std::io::{self, BufRead};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use hyper::{Method, Request, StatusCode};
use serde_json::{Value, json};

use crate::http::{self, FullResponse, data, refusal};
use crate::records::{self, Record};
use crate::seeds;

/// Past this much text from running services, their oldest lines go.
const MAX_KEPT: usize = 32 << 20;

#[derive(Clone, Default)]
pub(crate) struct Logs(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    /// The workspace's lines, which all stay.
    from_files: Vec<Record>,
    live: VecDeque<(Record, usize)>,
    size: usize,
    count: u64,
}

impl Kept {
    /// Gives a record its id. If its line is a JSON object, it also gets that object's fields, but for those
    /// that say where the line came from.
    fn complete(&mut self, mut record: Record) -> Record {
        let fields = serde_json::from_str::<Record>(line_of(&record)).unwrap_or_default();
        self.count += 1;
        record.shift_insert(0, "id".to_owned(), self.count.into());
        for (name, value) in fields {
            record.entry(name).or_insert(value);
        }
        record
    }

    fn add_live(&mut self, record: Record) {
        let (size, record) = (line_of(&record).len() + 100, self.complete(record));
        self.live.push_back((record, size));
        self.size += size;
        while self.size > MAX_KEPT {
            self.size -= self.live.pop_front().map_or(self.size, |(_, size)| size);
        }
    }
}

fn line_of(record: &Record) -> &str {
    record.get("line").and_then(Value::as_str).unwrap_or_default()
}

impl Logs {
    pub fn open() -> io::Result<Self> {
        let mut kept = Kept::default();
        for seed in seeds::with_ending(&["log", "jsonl"])? {
            // A log often has a few bytes that are no text.
            let bytes = seed.bytes()?;
            let text =
                contract::decode_text(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned());
            for line in text.lines().filter(|line| !line.trim().is_empty()) {
                let fields = [("service".to_owned(), json!(seed.name)), ("line".to_owned(), json!(line))];
                let record = kept.complete(fields.into_iter().collect());
                kept.from_files.push(record);
            }
        }
        let logs = Self(Arc::new(Mutex::new(kept)));
        let own = logs.clone();
        std::thread::Builder::new().spawn(move || {
            let lines = io::stdin().lock().lines().map_while(Result::ok);
            for record in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
                own.0.lock().unwrap_or_else(PoisonError::into_inner).add_live(record);
            }
        })?;
        Ok(logs)
    }

    pub fn answer(&self, request: &Request<Bytes>) -> FullResponse {
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return refusal(StatusCode::METHOD_NOT_ALLOWED, "the logs are read-only");
        }
        match request.uri().path().trim_end_matches('/') {
            "" => {
                return data(
                    StatusCode::OK,
                    &json!({ "logs": "/logs?q=&service=&since=&until=&after=&limit=&offset=" }),
                );
            }
            "/logs" => {}
            _ => return refusal(StatusCode::NOT_FOUND, "not found"),
        }
        let (kept, parameters) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), http::parameters(request));
        let given =
            |wanted| parameters.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.as_str());
        let Ok(after) = given("after").map_or(Ok(0), str::parse::<u64>) else {
            return refusal(StatusCode::BAD_REQUEST, "`after` must be a line's id");
        };
        let is_wanted = |record: &&Record| {
            let time = record.get("time").and_then(Value::as_str);
            record.get("id").and_then(Value::as_u64) > Some(after)
                && given("since").is_none_or(|since| time >= Some(since))
                && given("until").is_none_or(|until| time.is_some_and(|time| time < until))
        };
        let lines =
            kept.from_files.iter().chain(kept.live.iter().map(|(record, _)| record)).filter(is_wanted);
        records::list(lines, request.uri().query().unwrap_or_default()).map_or_else(
            |(status, why)| refusal(status, &why),
            |found| crate::http::data(hyper::StatusCode::OK, &found),
        )
    }
}
