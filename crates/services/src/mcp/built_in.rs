//! The tool servers that are built in, for agents with no shell. Each has one tool, and speaks stdio.

use std::io::{self, BufRead, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use crate::client::with_causes;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

const CALL_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TEXT: usize = 256 << 10;
const REVISIONS: [&str; 4] = ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"];

type Outcome = Result<String, Box<dyn std::error::Error>>;

pub(crate) struct Tool {
    name: &'static str,
    argument: &'static str,
    description: &'static str,
    call: fn(&str) -> Outcome,
}

impl Tool {
    pub fn of(kind: &str) -> Option<Self> {
        let tool = |name, argument, description, call| Some(Self { name, argument, description, call });
        match kind {
            "http_get" => tool("get", "url", "Fetch a URL with GET, and give its body.", get),
            "shell" => tool("run", "command", "Run a line of sh among the files, which are read-only.", run),
            "sql" => {
                tool("query", "sql", "Run one read-only PostgreSQL statement, and give its rows.", query)
            }
            _ => None,
        }
    }

    pub fn serve(&self) -> io::Result<()> {
        for line in io::stdin().lock().lines() {
            let message: Value = serde_json::from_str(&line?).unwrap_or_default();
            let Some((id, method)) = message.get("id").zip(message.get("method").and_then(Value::as_str))
            else {
                continue;
            };
            let reply = match self.answer(method, message.get("params").unwrap_or(&Value::Null)) {
                Some(Value::Object(mut result)) => {
                    result.insert("resultType".to_owned(), "complete".into());
                    json!({ "jsonrpc": "2.0", "id": id, "result": result })
                }
                _ => {
                    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32_601, "message": "no such method or tool" } })
                }
            };
            io::stdout().write_all(format!("{reply}\n").as_bytes())?;
        }
        Ok(())
    }

    fn answer(&self, method: &str, params: &Value) -> Option<Value> {
        let (info, capabilities) = (json!({ "name": "proofrange", "version": "1" }), json!({ "tools": {} }));
        Some(match method {
            "ping" => json!({}),
            "initialize" => {
                let asked = params.get("protocolVersion").and_then(Value::as_str);
                let revision =
                    REVISIONS.into_iter().skip(1).find(|one| Some(*one) == asked).unwrap_or("2025-11-25");
                json!({ "protocolVersion": revision, "capabilities": capabilities, "serverInfo": info })
            }
            "server/discover" => {
                json!({ "supportedVersions": REVISIONS, "capabilities": capabilities, "serverInfo": info, "ttlMs": 0, "cacheScope": "private" })
            }
            "tools/list" => {
                let schema = json!({ "type": "object", "properties": { self.argument: { "type": "string" } }, "required": [self.argument] });
                let tool = json!({ "name": self.name, "description": self.description, "inputSchema": schema, "annotations": { "readOnlyHint": true } });
                json!({ "tools": [tool], "ttlMs": 0, "cacheScope": "private" })
            }
            "tools/call" if params.get("name")? == self.name => {
                let given = params.get("arguments").and_then(|all| all.get(self.argument)?.as_str());
                let outcome =
                    given.map_or_else(|| Err(format!("`{}` must be text", self.argument).into()), self.call);
                let (is_error, mut text) =
                    (outcome.is_err(), outcome.unwrap_or_else(|error| error.to_string()));
                if text.len() > MAX_TEXT {
                    text.truncate(text.floor_char_boundary(MAX_TEXT));
                    text += "\n[cut short]";
                }
                json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
            }
            _ => return None,
        })
    }
}

/// Reads one byte more than a result may hold, so that the caller sees that it was cut.
fn head(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT as u64 + 1).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The client trusts the host's own certificate authorities, among which is the run's.
fn get(url: &str) -> Outcome {
    let client =
        reqwest::blocking::Client::builder().no_proxy().referer(false).build().map_err(with_causes)?;
    let response = client.get(url).timeout(CALL_TIMEOUT).send().map_err(with_causes)?;
    let (status, text) = (response.status(), head(response)?);
    if status.is_success() { Ok(text) } else { Err(format!("{status}\n{text}").into()) }
}

fn run(line: &str) -> Outcome {
    let (output, input) = io::pipe()?;
    let mut child = Command::new("/bin/sh")
        .args(["-c", line])
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(input.try_clone()?)
        .stderr(input)
        .spawn()?;
    let ((tell, heard), group) = (mpsc::channel(), Pid::from_child(&child));
    std::thread::Builder::new().spawn(move || tell.send(head(output)))?;
    let (text, deadline) =
        (heard.recv_timeout(CALL_TIMEOUT), std::time::Instant::now() + Duration::from_secs(1));
    // Its output ends a moment before it does.
    while child.try_wait()?.is_none() && std::time::Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(1));
    }
    _ = kill_process_group(group, Signal::KILL);
    let (status, text) = (child.wait()?, text.map_err(|_| "it did not end in time")??);
    if status.success() || text.len() > MAX_TEXT { Ok(text) } else { Err(format!("{status}\n{text}").into()) }
}

fn query(sql: &str) -> Outcome {
    let url =
        std::env::var("DATABASE_URL").map_err(|_| "DATABASE_URL is not set, and no database gives it")?;
    let told = |error: postgres::Error| error.as_db_error().map_or(error.to_string(), ToString::to_string);
    let mut client = postgres::Client::connect(&url, postgres::NoTls).map_err(told)?;
    let mut transaction = client.build_transaction().read_only(true).start().map_err(told)?;
    transaction
        .batch_execute(&format!("set local statement_timeout = {}", CALL_TIMEOUT.as_millis()))
        .map_err(told)?;
    // The server prepares no more than one statement, so none can end the transaction for the next.
    transaction.prepare(sql).map_err(told)?;
    let row = |message: &postgres::SimpleQueryMessage| match message {
        postgres::SimpleQueryMessage::Row(row) => {
            let cells = row.columns().iter().enumerate();
            Some(cells.map(|(at, column)| (column.name(), row.try_get(at).ok().flatten())).collect::<Value>())
        }
        _ => None,
    };
    Ok(transaction.simple_query(sql).map_err(told)?.iter().filter_map(row).collect::<Value>().to_string())
}
