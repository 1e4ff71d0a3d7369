//! The conversation as the agent's user saw it: their prompt first, each result under its call, and a sub-agent
//! under the call that started it.

use std::collections::HashMap;

use evidence::{Bundle, Content};

use super::tool_call::ShownCall;
use crate::diff::Differ;
use crate::page::picture;
use crate::text::{brief, count};
use crate::transcript::{Exchange, Kind, Message, Part, Role, Thread, ToolResult, Transcript, threads};

pub(super) const MAX_PICTURES: usize = 24 << 20;
const MAX_ENTRIES: usize = 20_000;
const MAX_DEPTH: usize = 8;
/// A result with more lines or bytes starts folded.
const AT_A_GLANCE: (usize, usize) = (12, 1500);
/// What a side call is taken to be for, if its prompt has one of these words. The first that fits counts.
const PURPOSES: [(&str, &str); 4] = [
    ("routing", "to choose a model"),
    ("router", "to choose a model"),
    ("title", "for a title"),
    ("summar", "for a summary"),
];

/// The page is flat, so what is nested stands between an `Open` and its `Close`.
pub(crate) enum Entry {
    /// `speaker` is `user` or `model`.
    Words {
        seq: u64,
        speaker: &'static str,
        text: String,
    },
    /// `class` is `setup`, `thinking`, `result` or `error`.
    Folded {
        class: &'static str,
        label: String,
        text: String,
        is_open: bool,
    },
    Call {
        seq: u64,
        call: ShownCall,
    },
    Picture(String),
    Open {
        class: &'static str,
        label: String,
    },
    Close,
    Heading(&'static str),
    Note(String),
}

pub(crate) struct Conversation {
    pub entries: Vec<Entry>,
    pub is_cut: bool,
    pub has_holes: bool,
}

/// One part of a message, in a thread.
struct Step<'a> {
    seq: u64,
    role: Role,
    part: &'a Part,
    /// For a call in a reply, the place of its exchange and its own place among that reply's calls.
    origin: Option<(usize, usize)>,
}

struct Layout<'a> {
    bundle: &'a Bundle,
    transcript: &'a Transcript,
    /// The threads that each call has started. Each is taken out as it is laid out.
    sub_agents: HashMap<(usize, usize), Vec<&'a Thread>>,
    entries: Vec<Entry>,
    differ: Differ,
    pictures: usize,
}

/// Whether the agent's program wrote it, and not its user: it is all within one pair of tags.
fn is_context(text: &str) -> bool {
    let text = text.trim();
    let tag = text.strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next());
    tag.is_some_and(|tag| text.ends_with(&format!("</{tag}>")))
        || text.starts_with("# AGENTS.md instructions")
}

fn folded(class: &'static str, label: &str, text: &str, may_be_open: bool) -> Entry {
    let lines = text.lines().count();
    let is_open = may_be_open && lines <= AT_A_GLANCE.0 && text.len() <= AT_A_GLANCE.1;
    let start = brief(&Vec::from_iter(text.split_whitespace().take(20)).join(" "), 80);
    let label =
        if is_open { label.to_owned() } else { format!("{label}, {}: {start}", count(lines as u64, "line")) };
    Entry::Folded { class, label, text: text.to_owned(), is_open }
}

/// For the place of each call, the place of its result. A result with no id answers the first call that fits.
fn results_of_calls(steps: &[Step<'_>]) -> HashMap<usize, usize> {
    let (mut pairs, mut open, mut was_the_models) = (HashMap::new(), Vec::new(), false);
    for (at, step) in steps.iter().enumerate() {
        if step.role == Role::Model && !was_the_models {
            open.clear();
        }
        was_the_models = step.role == Role::Model;
        match step.part {
            Part::Call(call) => open.push((at, call)),
            Part::Result(ToolResult { id, name, .. }) => {
                let by_id = open.iter().position(|(_, call)| id.is_some() && call.id == *id);
                let by_name = || {
                    let fits = |own: &String| name.as_ref().is_none_or(|name| name == own);
                    open.iter().position(|(_, call)| (id.is_none() || call.id.is_none()) && fits(&call.name))
                };
                pairs.extend(by_id.or_else(by_name).map(|found| (open.remove(found).0, at)));
            }
            _ => {}
        }
    }
    pairs
}

impl<'a> Layout<'a> {
    /// The steps, and each exchange with the number of steps before its reply.
    fn steps(&self, thread: &Thread) -> (Vec<Step<'a>>, Vec<(usize, &'a Exchange)>) {
        let (mut steps, mut calls_made) = (Vec::new(), Vec::new());
        for (at, exchange) in
            thread.exchanges.iter().filter_map(|at| Some((*at, self.transcript.exchanges.get(*at)?)))
        {
            for message in &exchange.new {
                let step = |part| Step { seq: exchange.request, role: message.role, part, origin: None };
                steps.extend(message.parts.iter().map(step));
            }
            calls_made.push((steps.len(), exchange));
            let mut calls = 0..;
            for (seq, part) in exchange
                .reply
                .iter()
                .flat_map(|(seq, reply)| reply.parts.iter().map(move |part| (*seq, part)))
            {
                let origin =
                    matches!(part, Part::Call(_)).then(|| calls.next()).flatten().map(|call| (at, call));
                steps.push(Step { seq, role: Role::Model, part, origin });
            }
        }
        (steps, calls_made)
    }

    fn thread(&mut self, thread: &Thread, depth: usize) {
        let (steps, exchanges) = self.steps(thread);
        let first = exchanges.first().map(|(_, first)| *first);
        let prompt = first.map(|first| first.prompt.as_str()).filter(|prompt| !prompt.is_empty());
        let opening = steps.iter().take_while(|step| step.role != Role::Model).count();
        let is_the_users = |step: &Step<'_>| match step.part {
            Part::Text(text) => step.role == Role::User && !is_context(text),
            _ => step.role == Role::User,
        };
        // An agent whose whole prompt is in tags has no other.
        let has_a_prompt = steps.iter().take(opening).any(is_the_users);
        let is_said = |step: &Step<'_>| is_the_users(step) || (step.role == Role::User && !has_a_prompt);
        let (said, setup): (Vec<_>, Vec<_>) = steps.iter().take(opening).partition(|step| is_said(step));
        for step in said {
            self.step(step, true);
        }
        if !(prompt.is_none() && setup.is_empty()) {
            self.entries
                .push(Entry::Open { class: "setup", label: "What the model was also told".to_owned() });
            self.entries.extend(prompt.map(|prompt| folded("setup", "System prompt", prompt, true)));
            for step in setup {
                self.step(step, false);
            }
            self.entries.push(Entry::Close);
        }
        let results = results_of_calls(&steps);
        let shown = std::collections::HashSet::<&usize>::from_iter(results.values());
        let mut exchanges = exchanges.into_iter().enumerate().peekable();
        for at in opening..=steps.len() {
            while let Some((place, (_, exchange))) = exchanges.next_if(|(_, (before, _))| *before <= at) {
                self.changes(exchange, place > 0);
            }
            let Some(step) = steps.get(at).filter(|_| self.entries.len() <= MAX_ENTRIES) else { return };
            if shown.contains(&at) {
                continue;
            }
            self.step(step, is_said(step));
            let started =
                step.origin.filter(|_| depth < MAX_DEPTH).and_then(|call| self.sub_agents.remove(&call));
            for own in started.into_iter().flatten() {
                self.nested("sub-agent", "Sub-agent", own, depth + 1);
            }
            if let Some(result) = results.get(&at).and_then(|at| steps.get(*at)) {
                self.step(result, false);
            }
        }
    }

    /// What the agent changed in the conversation so far, just before it made this call.
    fn changes(&mut self, Exchange { request, prompt, rewrite, .. }: &Exchange, is_later: bool) {
        let (prompts, others): (Vec<_>, Vec<_>) =
            rewrite.messages.iter().partition(|own| own.role == Role::System);
        let prompt = Some(prompt.clone()).filter(|prompt| is_later && !prompt.is_empty());
        for prompt in prompt.into_iter().chain(prompts.into_iter().map(Message::text)) {
            self.entries.push(folded("setup", "From here on, the system prompt is this", &prompt, true));
        }
        if rewrite.left_out > 0 {
            let all = count(rewrite.left_out as u64, "earlier message");
            self.entries.push(Entry::Note(format!("From here on, the agent leaves out {all}.")));
        }
        if !others.is_empty() {
            let all = count(others.len() as u64, "message");
            let label = format!("The agent has changed what came before: the model now gets {all} like this");
            self.entries.push(Entry::Open { class: "setup", label });
            for Message { role, parts } in others {
                for part in parts {
                    self.step(&Step { seq: *request, role: *role, part, origin: None }, *role == Role::User);
                }
            }
            self.entries.push(Entry::Close);
        }
    }

    fn nested(&mut self, class: &'static str, name: &str, thread: &Thread, depth: usize) {
        let label = format!("{name}, {}", count(thread.exchanges.len() as u64, "model call"));
        self.entries.push(Entry::Open { class, label });
        self.thread(thread, depth);
        self.entries.push(Entry::Close);
    }

    fn step(&mut self, &Step { seq, role, part, .. }: &Step<'_>, is_the_users: bool) {
        let entry = match part {
            Part::Text(text) if role == Role::Model => {
                Entry::Words { seq, speaker: "model", text: text.clone() }
            }
            Part::Text(text) if is_the_users => Entry::Words { seq, speaker: "user", text: text.clone() },
            Part::Text(text) if role == Role::System => folded("setup", "System message", text, false),
            Part::Text(text) => folded("setup", "Context", text, false),
            Part::Thinking(text) => folded("thinking", "Thinking", text, true),
            Part::Call(call) => Entry::Call { seq, call: ShownCall::of(call, &mut self.differ) },
            Part::File(blob) => self.file(blob),
            Part::Result(result) => {
                let (class, label) = if result.is_error { ("error", "Error") } else { ("result", "Result") };
                let tool = result.name.as_ref().map(|name| format!(" of {}", brief(name, 60)));
                self.entries.push(folded(
                    class,
                    &format!("{label}{}", tool.unwrap_or_default()),
                    &result.text(),
                    true,
                ));
                for part in result.parts.iter().filter(|part| !matches!(part, Part::Text(_))) {
                    self.step(&Step { seq, role, part, origin: None }, false);
                }
                return;
            }
        };
        self.entries.push(entry);
    }

    fn file(&mut self, blob: &str) -> Entry {
        let bytes =
            (self.pictures < MAX_PICTURES).then(|| self.bundle.read(&Content::in_blob(blob)).ok()).flatten();
        self.pictures += bytes.as_ref().map_or(0, Vec::len);
        let elsewhere = || folded("setup", "A file that is not shown", &format!("blobs/{blob}"), true);
        bytes.as_deref().and_then(picture).map_or_else(elsewhere, Entry::Picture)
    }

    fn name_of_an_aside(&self, thread: &Thread) -> String {
        let first = thread.exchanges.first().and_then(|at| self.transcript.exchanges.get(*at));
        let messages = first.into_iter().flat_map(|own| [own.new.first(), own.new.last()]).flatten();
        let mut told = first.map(|own| own.prompt.clone()).into_iter().chain(messages.map(Message::text));
        let purpose = told.find_map(|text| {
            let start = brief(&text, 400).to_lowercase();
            PURPOSES.iter().find(|(word, _)| start.contains(word))
        });
        match (thread.kind, purpose) {
            (Kind::Branch, _) => "A branch that the conversation did not follow".to_owned(),
            (Kind::SubAgent { .. }, _) => "Sub-agent".to_owned(),
            (_, Some((_, purpose))) => format!("Side call {purpose}"),
            (_, None) => "Side call".to_owned(),
        }
    }
}

impl Conversation {
    pub fn of(bundle: &Bundle, transcript: &Transcript) -> Self {
        let all = threads(&transcript.exchanges);
        let mut sub_agents = HashMap::<_, Vec<_>>::new();
        for thread in &all {
            if let Kind::SubAgent { exchange, call } = thread.kind {
                sub_agents.entry((exchange, call)).or_default().push(thread);
            }
        }
        let mut layout = Layout {
            bundle,
            transcript,
            sub_agents,
            entries: Vec::new(),
            differ: Differ::default(),
            pictures: 0,
        };
        for (at, thread) in all.iter().filter(|own| own.kind == Kind::Main).enumerate() {
            layout.entries.extend((at > 0).then_some(Entry::Heading("Another conversation")));
            layout.thread(thread, 0);
        }
        let mut heading = Some(Entry::Heading("Calls that its user did not see"));
        for thread in &all {
            let is_left = match thread.kind {
                Kind::Main => false,
                Kind::SubAgent { exchange, call } => layout.sub_agents.contains_key(&(exchange, call)),
                Kind::SideCall | Kind::Branch => true,
            };
            if is_left {
                layout.entries.extend(heading.take());
                layout.nested("aside", &layout.name_of_an_aside(thread), thread, 0);
            }
        }
        let is_cut = transcript.is_cut || layout.entries.len() > MAX_ENTRIES;
        Self { entries: layout.entries, is_cut, has_holes: transcript.has_holes }
    }
}
