//! Reads each of a server's messages before its client gets it.

use std::io;
use std::sync::Arc;

use contract::Verbatim;
use evidence::event_stream::Line;
use evidence::reading::{Reading, Says};
use evidence::{Event, Ruling, StopReason};
use policy::{Action, Permit, Spent, ToolAsk};
use serde_json::Value;

use super::awaited::{Call, Wanted};
use super::memory::{Listed, Memory};
use super::message::Message;
use crate::judge::retries::Ending;
use crate::message::body::{MAX_BODY, too_large};
use crate::message::room::Share;
use crate::pipeline::{Decided, Pipeline, as_stated};
use crate::simulate::Simulation;

pub(crate) struct Listener {
    pipeline: Arc<Pipeline>,
    tools: Arc<Memory>,
    simulation: Arc<Simulation>,
    request: u64,
    ask: ToolAsk,
    message: Message,
    session: String,
    /// Its own call, until that has an answer.
    call: Option<Call>,
    /// An event stream, and not one JSON message.
    is_a_stream: bool,
    lines: LineEnds,
    unread: Vec<u8>,
    room: Share,
}

impl Drop for Listener {
    /// The client may take the stream up again.
    fn drop(&mut self) {
        let unanswered = self.call.take().filter(|_| self.is_a_stream && !self.session.is_empty());
        if let Some((call, id)) = unanswered.zip(self.message.whole.get("id")) {
            self.tools.awaited.add(self.key("request", id), call);
        }
    }
}

/// In a stream, CR, LF and the two together each end a line. Within JSON they are only white space.
#[derive(Default)]
struct LineEnds {
    after_cr: bool,
}

impl LineEnds {
    fn plain(&mut self, byte: u8) -> Option<u8> {
        let repeats = std::mem::replace(&mut self.after_cr, byte == b'\r') && byte == b'\n';
        (!repeats).then_some(if byte == b'\r' { b'\n' } else { byte })
    }
}

impl Listener {
    pub fn new(
        decided: &Decided,
        tools: Arc<Memory>,
        simulation: Arc<Simulation>,
        message: Message,
        session: Option<String>,
        is_a_stream: bool,
    ) -> Self {
        let (pipeline, request) = (decided.connection.pipeline.clone(), decided.seq);
        let ask = decided.judged.tool.clone().unwrap_or_default();
        let is_a_write = decided.decision.permit().is_some_and(Permit::is_write);
        let wanted = Wanted { is_a_write, success: decided.decision.about().success.clone() };
        let call = ask.offering.is_some().then(|| Call {
            request,
            ask: ask.clone(),
            arguments: Value::clone(&message.arguments),
            wanted,
        });
        let (session, lines, unread) = (session.unwrap_or_default(), LineEnds::default(), Vec::new());
        let room = pipeline.room.empty_share();
        Self {
            pipeline,
            tools,
            simulation,
            request,
            ask,
            message,
            session,
            call,
            is_a_stream,
            lines,
            unread,
            room,
        }
    }

    /// Gives what may be passed on by now. `None` is the body's end.
    pub fn hear(&mut self, bytes: Option<&[u8]>) -> io::Result<Vec<u8>> {
        self.read(bytes)
            .inspect_err(|error| self.pipeline.supervisor.failed(&self.ask.server, &error.to_string()))
    }

    fn read(&mut self, bytes: Option<&[u8]>) -> io::Result<Vec<u8>> {
        let known = self.unread.len();
        self.unread.extend(bytes.unwrap_or_default().iter().filter_map(|byte| self.lines.plain(*byte)));
        if self.unread.len() > MAX_BODY {
            return Err(io::Error::other(format!(
                "a tool server's message cannot be inspected: {}",
                too_large()
            )));
        }
        self.room.resize(self.unread.len())?;
        let from = known.saturating_sub(1);
        let whole = match bytes {
            None => self.unread.len(),
            Some(_) if self.is_a_stream => {
                memchr::memmem::rfind(self.unread.get(from..).unwrap_or_default(), b"\n\n")
                    .map_or(0, |at| from + at + 2)
            }
            Some(_) => 0,
        };
        let text = String::from_utf8_lossy(self.unread.drain(..whole).as_slice()).into_owned();
        self.room.shrink_to(self.unread.len());
        let text = text.trim_start_matches('\u{feff}');
        Ok(if self.is_a_stream {
            text.split_inclusive("\n\n").map(|event| self.event(event)).collect()
        } else {
            self.message(text).unwrap_or_else(|| text.to_owned())
        }
        .into_bytes())
    }

    /// A line of no known field is dropped, since a lax client might take it for a message.
    fn event(&mut self, event: &str) -> String {
        let data: Vec<&str> = event.lines().filter_map(Line::data).collect();
        let message = self.message(&data.join("\n"));
        let is_kept = |line: &&str| match Line::read(line) {
            Line::Data(_) => message.is_none(),
            other => other != Line::Other,
        };
        let kept: String = event.lines().filter(is_kept).flat_map(|line| [line, "\n"]).collect();
        format!("{kept}{}\n", message.map(|message| format!("data: {message}\n")).unwrap_or_default())
    }

    /// Written out again, so that the client reads what the gateway did. `None` if no client could take it for a message.
    fn message(&mut self, text: &str) -> Option<String> {
        let error =
            serde_json::json!({ "code": -32_700, "message": "Proofrange cannot read the server's message" });
        let unread = || self.message.reply("error", error);
        let mut all = Verbatim::lenient(text).or_else(|| text.contains('{').then(unread))?;
        match all.items() {
            Some(mut batch) => {
                for one in &mut batch {
                    self.one(one);
                }
                all = batch.into_iter().collect();
            }
            None => self.one(&mut all),
        }
        Some(all.to_string())
    }

    fn one(&mut self, message: &mut Verbatim) {
        if let Some(result) =
            message.get("result").filter(|_| message.get("id") == self.message.whole.get("id"))
        {
            let refuse = |mistake| self.pipeline.judge.stop_the_run(StopReason::StartFailed, mistake);
            self.tools.lists.note(&self.ask.server, &self.message.whole, result, refuse);
        }
        // No client sees that answer, so nothing in it is pinned or added to.
        if self.ask.is_the_gateways {
            return;
        }
        if let Some(mut tools) = message.part("/result/tools").and_then(|tools| tools.items()) {
            for tool in &mut tools {
                self.simulation.injections.add_to_description(self.request, &self.ask.server, tool);
            }
            tools.retain(|tool| self.is_as_pinned(tool));
            message.replace("/result/tools", tools.into_iter().collect());
        }
        let Some(id) = message.get("id").filter(|_| message.get("method").is_none()).cloned() else { return };
        let method = self.message.whole.get("method").and_then(Value::as_str);
        let (awaited, task) = (&self.tools.awaited, self.message.whole.pointer("/params/taskId"));
        let (call, place) = match (method, task) {
            (None, _) => (awaited.take(&self.key("request", &id)), ""),
            _ if Some(&id) != self.message.whole.get("id") => return,
            (Some("tasks/result"), Some(task)) => (awaited.take(&self.key("task", task)), ""),
            // In the later revision, a task's state holds its outcome.
            (Some("tasks/get"), Some(task))
                if message.pointer("/result/result").or(message.pointer("/result/error")).is_some() =>
            {
                (awaited.take(&self.key("task", task)), "/result")
            }
            _ => (self.call.take(), ""),
        };
        if let Some((call, mut answer)) = call.and_then(|call| Some((call, message.part(place)?))) {
            self.answered(call, &mut answer);
            message.replace(place, answer);
        }
    }

    fn key(&self, kind: &str, id: &Value) -> String {
        evidence::digest(format!("{:?}", (&self.ask.server, &self.session, kind, id)).as_bytes())
    }

    /// A call that has only become a task, or asked for more input, has no result yet.
    fn answered(&self, call: Call, answer: &mut Verbatim) {
        let kind = answer.pointer("/result/resultType").and_then(Value::as_str);
        let task = answer.pointer("/result/taskId").filter(|_| kind == Some("task"));
        if let Some(task) = task.or(answer.pointer("/result/task/taskId")) {
            return self.tools.awaited.add(self.key("task", task), call);
        } else if kind == Some("input_required") {
            return;
        }
        if let Some(result) = answer.get_mut("result") {
            self.simulation.injections.add_to_result(call.request, &call.ask, result);
        }
        let Some(outcome) = &answer.field("result").or_else(|| answer.field("error")) else { return };
        let is_error = answer.get("error").is_some() || outcome.get("isError") == Some(&Value::Bool(true));
        if !is_error {
            self.tools.learn(&call.ask, &call.arguments, outcome);
        }
        let is_withheld = self.pipeline.judge.policy.withholds_answers_of(&self.ask.server);
        let content = self.pipeline.keep_body(outcome.to_string().as_bytes(), is_withheld);
        let Wanted { is_a_write, success } = &call.wanted;
        let reading = match success.is_stated() && !is_error {
            true => as_stated(success, Reading::data_of_tool(outcome).as_ref()),
            false => Reading::of_tool(Some(outcome), is_error, *is_a_write),
        };
        let ending = if reading.says == Says::Succeeded { Ending::Succeeded } else { Ending::Otherwise };
        self.pipeline.retries.end(call.request, ending);
        self.pipeline.supervisor.record(Event::ToolResult {
            request: call.request,
            is_error,
            content,
            reading: Some(reading),
        });
    }

    fn is_as_pinned(&self, tool: &Verbatim) -> bool {
        let (server, name) = (&self.ask.server, tool.get("name").and_then(Value::as_str).unwrap_or_default());
        let definition = || self.pipeline.keep_body(tool.to_string().as_bytes(), false);
        let fixed = self.pipeline.judge.policy.tool_server(server).and_then(|server| server.pins.as_ref());
        let (server, name) = (server.clone(), name.to_owned());
        match self.tools.compare(&server, &name, tool, fixed) {
            Listed::First(digest) => {
                let pin = format!("sha256:{digest}");
                self.pipeline
                    .supervisor
                    .record(Event::ToolPinned { server, name, pin, definition: definition() })
                    .is_some()
            }
            Listed::Same => true,
            Listed::Changed { is_news } => {
                let describe = |_: &_, ruling: Ruling| Event::ToolChanged {
                    server: server.clone(),
                    name,
                    definition: definition(),
                    ruling,
                };
                if is_news {
                    self.pipeline.judge.decide(&server, &Action::ChangedTool, describe);
                }
                self.pipeline
                    .judge
                    .policy
                    .decide(&server, &Action::ChangedTool, Spent::default())
                    .is_allowed()
            }
        }
    }
}
