//! Tells the operator's webhooks and commands of approvals, alerts and stops.
//!
//! A message holds the contract's own words and Proofrange's, and none that a host chose. So it holds no secret.

use std::collections::HashMap;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use contract::{Channel, Hook, Topic, Url};
use control::Home;
use evidence::Event;
use gateway::OwnClient;
use serde_json::{Value, json};

use crate::notice::Notice;
use crate::refusal::Refusal;
use crate::run::context::Run;
use crate::run::hooks::HookEnvironment;
use crate::terminal::display::Display;
use crate::threads::lock;

/// Of each alert.
const MAX_TOLD: usize = 3;
/// How long the end of a run waits for messages that have not been started.
const LAST_MESSAGE_TIMEOUT: Duration = Duration::from_secs(10);

struct Message {
    event: u64,
    topic: Topic,
    text: String,
    fields: Value,
}

enum Way {
    Webhook(Url, Box<OwnClient>),
    Command(Hook),
}

/// A thread for each recipient, so that a slow one holds up no other. `None` ends it.
#[derive(Default)]
pub(crate) struct Notifications {
    threads: Vec<(Sender<Option<Message>>, JoinHandle<()>)>,
    ended: Arc<OnceLock<Instant>>,
}

impl Notifications {
    pub fn start(run: &Run<'_>, setting: &HookEnvironment, display: &Display) -> Result<Self, Refusal> {
        let mut all = Self::default();
        for (index, recipient) in
            run.contract.notify.iter().enumerate().filter(|_| run.spec.mode.recording().is_none())
        {
            let webhook =
                |url| Ok::<_, Refusal>(Way::Webhook(url, OwnClient::new(run.contract, None)?.into()));
            let way = match &recipient.channel {
                Channel::Webhook(url) => webhook(url.clone())?,
                Channel::WebhookIn(name) => webhook(address_in(name)?)?,
                Channel::Command(hook) => Way::Command(hook.clone()),
            };
            let (sender, messages) = mpsc::channel();
            let (own, topics, composer) =
                (sender.clone(), recipient.topics.clone(), Composer::new(run.home.clone()));
            run.log.watch(move |seq, event| {
                composer
                    .compose(seq, event)
                    .filter(|message| topics.contains(&message.topic))
                    .map(|message| own.send(Some(message)));
            });
            let about =
                json!({ "run_id": run.spec.id, "job": run.contract.job, "stage": run.contract.stage.name() });
            let (id, log, notices) = (run.spec.id.clone(), run.log.clone(), run.spec.notices.clone());
            let (setting, display, ended) = (setting.clone(), display.clone(), all.ended.clone());
            let thread = crate::threads::spawn("notify", move || {
                while let Ok(Some(Message { event, topic, text, fields })) = messages.recv() {
                    let data = [json!({ "topic": topic.name(), "event": event }), about.clone(), fields];
                    let data: Value = data
                        .iter()
                        .filter_map(Value::as_object)
                        .flatten()
                        .map(|(key, value)| (key, value.clone()))
                        .collect();
                    // Slack reads these three as markup.
                    let text = format!("Proofrange run {id} {text}")
                        .replace('&', "&amp;")
                        .replace('<', "&lt;")
                        .replace('>', "&gt;");
                    let body = json!({ "text": text, "proofrange": data }).to_string();
                    let error = match &way {
                        _ if ended.get().is_some_and(|end| end.elapsed() > LAST_MESSAGE_TIMEOUT) => {
                            Some("the run ended first".to_owned())
                        }
                        Way::Webhook(url, webhooks) => webhooks.post(url, body).err(),
                        Way::Command(hook) => setting.run(hook, (body + "\n").as_bytes()).error,
                    };
                    let to = format!("notify[{index}]");
                    error.iter().for_each(|error| {
                        _ = notices
                            .send(Notice::Trouble(format!("{to} was not told: {error}"), display.screen()))
                    });
                    log.append(Event::RunNotified { event, to, error });
                }
            })?;
            all.threads.push((sender, thread));
        }
        Ok(all)
    }

    pub fn finish(self) {
        self.ended.get_or_init(Instant::now);
        for (sender, thread) in self.threads {
            _ = (sender.send(None), thread.join());
        }
    }
}

/// The address is not quoted in the error, since it is a secret.
fn address_in(variable: &str) -> Result<Url, Refusal> {
    let refused = |cause| {
        Refusal::new(format!("cannot notify: {variable} {cause}")).help("export the webhook's address")
    };
    let text =
        std::env::var(variable).ok().filter(|text| !text.is_empty()).ok_or_else(|| refused("is not set"))?;
    Url::parse(&text).ok().filter(|_| text.contains("://")).ok_or_else(|| refused("is not a URL"))
}

struct Composer {
    home: Home,
    told: Mutex<HashMap<String, usize>>,
    /// The rule of each request that is to wait, until its approval request comes.
    rules: Mutex<HashMap<u64, String>>,
}

impl Composer {
    fn new(home: Home) -> Self {
        Self { home, told: Mutex::default(), rules: Mutex::default() }
    }

    fn compose(&self, seq: u64, event: &Event) -> Option<Message> {
        let (topic, text, fields) = match event {
            Event::HttpRequest { ruling, .. } if ruling.decision == evidence::Decision::Ask => {
                lock(&self.rules).insert(seq, ruling.rule.clone()?);
                return None;
            }
            Event::ApprovalUse { request, .. } => return lock(&self.rules).remove(request).and(None),
            Event::ApprovalRequest { request, approval } => {
                let (id, rule) = (&approval.id, lock(&self.rules).remove(request).unwrap_or_default());
                let link = self.home.console_address().map(|top| format!("{top}?approval={id}"));
                let way = link.clone().unwrap_or_else(|| format!("proofrange approvals {id}"));
                let text = format!("waits for approval under {rule}. To read it: {way}");
                let fields = json!({ "id": id, "rule": rule, "effects": approval.intent.effects, "expires": approval.expires, "link": link });
                (Topic::Approval, text, fields)
            }
            Event::RunAlert { name, .. } => {
                let mut told = lock(&self.told);
                let count = told.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
                (*count <= MAX_TOLD)
                    .then(|| (Topic::Alert, format!("raised the alert: {name}"), json!({ "name": name })))?
            }
            Event::GuardSegment(_) => {
                lock(&self.told).clear();
                return None;
            }
            Event::RunStop { stop_reason, .. } => {
                (Topic::Stop, format!("was stopped: {stop_reason}"), json!({ "stop_reason": stop_reason }))
            }
            _ => return None,
        };
        Some(Message { event: seq, topic, text, fields })
    }
}
