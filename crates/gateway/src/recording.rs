//! An earlier run's responses, to answer with in place of the outside.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Mutex;

use evidence::{Bundle, Content, Decision, Event, Headers, Record};
use policy::ApprovalAnswer;
use serde::{Deserialize, Serialize};

use crate::credentials::shape::without_placeholders;
use crate::sync::lock;

/// The responses and the approvals of an earlier run.
pub struct Recording {
    bundle: Bundle,
    /// The model is live, and only the rest comes from here.
    pub(crate) pinned: bool,
    answers: Mutex<HashMap<Question, VecDeque<Recorded>>>,
    /// What people answered, for the requests that waited.
    approvals: Mutex<HashMap<Question, VecDeque<ApprovalAnswer>>>,
}

/// What makes two requests the same one. Equal ones are answered in the order of the recording.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Question {
    host: String,
    method: String,
    url: String,
    /// Prompts hold times and ids, so a model call goes by its shape.
    pub call: Option<Shape>,
}

/// A model call's model, its number of messages, and whether it offers tools.
pub(crate) type Shape = (Option<String>, usize, bool);

/// The head of a recorded response.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recorded {
    pub status: u16,
    pub headers: Headers,
    pub trailers: Headers,
    pub body: Content,
}

impl Question {
    pub fn new(host: &str, method: &str, url: &str) -> Self {
        Self { host: host.to_owned(), method: method.to_owned(), url: without_placeholders(url), call: None }
    }
}

impl Recording {
    /// The caller has verified the bundle. One that lacks part of a response is refused.
    pub fn load(bundle: Bundle, pinned: bool) -> io::Result<Self> {
        let mut asked = HashMap::new();
        let mut answered = Vec::new();
        let mut approvals: HashMap<_, VecDeque<_>> = HashMap::new();
        for record in bundle.records()? {
            let Record { seq, event, .. } = record?;
            if let Event::HttpRequest { host, method, url, ruling, .. }
            | Event::ApprovalUse { host, method, url, ruling, .. } = &event
                && let Some(answer) =
                    ApprovalAnswer::FINAL.into_iter().find(|answer| answer.reason().code() == ruling.reason)
            {
                approvals.entry(Question::new(host, method, url)).or_default().push_back(answer);
            }
            match event {
                Event::ApprovalUse { request, host, method, url, outside: true, .. } => {
                    asked.insert(request, Question::new(&host, &method, &url));
                }
                Event::HttpRequest { host, method, url, ruling, outside, replayed, .. }
                    if (outside || replayed) && ruling.decision == Decision::Allow =>
                {
                    asked.insert(seq, Question::new(&host, &method, &url));
                }
                Event::HttpResponse { request, .. }
                    if let Some(Question { url, .. }) = asked
                        .get(&request)
                        .filter(|one| ["tcp:", "ssh:"].iter().any(|raw| one.url.starts_with(raw))) =>
                {
                    let what = if url.starts_with("tcp:") { "raw TCP" } else { "git over SSH" };
                    return Err(io::Error::other(format!("{url} is {what}")));
                }
                Event::ModelRequest { request, .. } if pinned => _ = asked.remove(&request),
                Event::ModelRequest { request, model, settings, kept, messages, .. } => {
                    let settings: serde_json::Value = serde_json::from_slice(&bundle.read(&settings)?)?;
                    let shape = (model, kept + messages.len(), settings.get("tools").is_some());
                    asked.entry(request).and_modify(|question| question.call = Some(shape));
                }
                Event::HttpResponse { request, status: Some(status), headers, trailers, body, .. } => {
                    let Some(question) = asked.remove(&request) else { continue };
                    if !body.can_be_replayed() || status == 101 {
                        let what = match status {
                            101 => "is a WebSocket",
                            _ if body.masked => "was masked",
                            _ => {
                                "was not kept whole, under `limits.body`, `limits.evidence` or a mask, or on a full disk"
                            }
                        };
                        return Err(io::Error::other(format!(
                            "the response to {} {} {what}",
                            question.method, question.url
                        )));
                    }
                    answered.push((request, question, Recorded { status, headers, trailers, body }));
                }
                _ => {}
            }
        }
        answered.sort_by_key(|(request, ..)| *request);
        let mut answers: HashMap<_, VecDeque<_>> = HashMap::new();
        for (_, question, recorded) in answered {
            answers.entry(question).or_default().push_back(recorded);
        }
        Ok(Self { bundle, pinned, answers: Mutex::new(answers), approvals: Mutex::new(approvals) })
    }

    /// Whether the model's key is needed.
    pub fn has_live_model(&self) -> bool {
        self.pinned
    }

    /// A replay asks nobody.
    pub(crate) fn take_answer(&self, question: &Question) -> ApprovalAnswer {
        let question = Question { call: None, ..question.clone() };
        lock(&self.approvals)
            .get_mut(&question)
            .and_then(VecDeque::pop_front)
            .unwrap_or(ApprovalAnswer::Silence)
    }

    /// One of the blobs that a long response goes on in.
    pub(crate) fn part(&self, name: &str) -> Option<Vec<u8>> {
        self.bundle.read(&Content::in_blob(name)).ok()
    }

    /// Each response is given once.
    pub(crate) fn take(&self, question: &Question) -> Option<(Recorded, Vec<u8>)> {
        let recorded = lock(&self.answers).get_mut(question)?.pop_front()?;
        let body = self.bundle.read(&recorded.body).ok()?;
        Some((recorded, body))
    }
}
