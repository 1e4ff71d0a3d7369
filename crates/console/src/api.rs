//! What the console's page asks for. Every text in an answer can only be displayed.

use std::io;

use control::{Home, Live};
use evidence::{Answer, Bundle};
use hyper::Method;
use hyper::http::request::Parts;
use report::Meaning;
use report::run::Tail;
use report::text::{brief, safe_lines};
use serde_json::{Value, json};

use crate::approvals;
use crate::followers::Followers;
use crate::operator::Operator;
use crate::past::{Index, Query};
use crate::reply::{self, Reply, field, refusal};
use crate::visitor::Visitor;

/// Answers the calls of the console's page.
pub(crate) struct Api {
    home: Home,
    operator: Box<dyn Operator>,
    meaning: Meaning,
    past: Index,
    followers: Followers,
}

/// One call, but for its path.
pub(crate) struct Asked<'a> {
    pub visitor: &'a Visitor,
    pub head: &'a Parts,
    pub body: Value,
    /// Gives the address of a run's report.
    pub link: &'a (dyn Fn(&str) -> String + Sync),
}

fn displayable(value: Value) -> Value {
    match value {
        Value::String(text) => safe_lines(&text).into(),
        Value::Array(items) => items.into_iter().map(displayable).collect(),
        // Two names must not become one, or a value would be hidden.
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, inner)| (report::text::safe(&key.replace('\\', "\\\\")), displayable(inner)))
            .collect(),
        other => other,
    }
}

fn number(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| format!("`{text}` is not a number"))
}

const NO_SUCH_CALL: &str = "there is no such call";

impl Api {
    pub fn new(home: Home, operator: Box<dyn Operator>, meaning: Meaning) -> io::Result<Self> {
        Ok(Self {
            past: Index::start(home.clone())?,
            home,
            operator,
            meaning,
            followers: Followers::default(),
        })
    }

    /// The id, if a run or a batch has it. The commands would take other words for a path, or for the last run.
    fn known<'a>(&self, run: &'a str) -> Result<&'a str, String> {
        let is_known = !run.is_empty() && !run.starts_with('.') && self.home.runs().join(run).is_dir();
        is_known.then_some(run).ok_or_else(|| format!("there is no run `{run}`"))
    }

    fn bundle(&self, run: &str) -> Result<Bundle, String> {
        Ok(Bundle::at(self.home.runs().join(self.known(run)?)))
    }

    pub fn page(&self, run: &str, link: &dyn Fn(&str) -> String) -> Result<String, String> {
        self.operator.page(self.bundle(run)?.folder(), link)
    }

    /// A GET changes nothing, and all else needs a role.
    pub fn call(&self, asked: &Asked<'_>, path: &[&str]) -> Reply {
        let Visitor { name, may_approve, may_stop, .. } = asked.visitor;
        let result = match (&asked.head.method, path) {
            (&Method::GET, _) => self.watch(asked, path),
            (&Method::POST, ["stop"] | ["runs", _, "stop"]) if !may_stop => {
                return refusal(403, "you do not have the role to stop runs");
            }
            (&Method::POST, ["stop"]) => self.operator.stop(name, None).map(Value::from),
            (&Method::POST, ["runs", run, "stop"]) => {
                self.known(run).and_then(|run| self.operator.stop(name, Some(run))).map(Value::from)
            }
            (&Method::POST, _) if !may_approve => return refusal(403, "you do not have the role to approve"),
            (&Method::POST, _) => self.judge(asked, path),
            _ => Err(NO_SUCH_CALL.to_owned()),
        };
        result.map_or_else(|why| refusal(409, &why), |value| reply::data(200, &displayable(value)))
    }

    fn watch(&self, asked: &Asked<'_>, path: &[&str]) -> Result<Value, String> {
        Ok(match path {
            ["live"] => self.live(asked),
            ["past"] => self.past.search(&Query::new(|name| field(asked.head, name)), asked.link),
            ["approvals", id] => approvals::fate(&self.home, id)?,
            ["runs", run, "events", from] => {
                let bundle = self.bundle(run)?;
                let tail = Tail::of(&bundle, number(from)?).map_err(|error| error.to_string())?;
                self.followers.ask(run, &bundle, |events| tail.described(events.account(), self.meaning))?
            }
            ["runs", run, "proposals"] => self.operator.proposals(self.known(run)?, true)?,
            ["runs", run, "marks"] => self.operator.proposals(self.known(run)?, false)?,
            ["runs", run, "proposals", seq, "raw"] => {
                approvals::raw(&self.operator.proposal(self.known(run)?, number(seq)?)?)
            }
            ["runs", run, "approvals", id] => approvals::card(&self.home, run, id, asked.visitor)?,
            ["runs", run, "approvals", id, "raw"] => {
                approvals::raw(&approvals::outgoing(&self.home, run, id)?)
            }
            ["runs", run, "approvals", id, "fate"] => {
                let is_live = approvals::live(&self.home, run).is_some();
                approvals::described(
                    self.followers.ask(run, &self.bundle(run)?, |events| events.fate(id, is_live))?,
                )?
            }
            _ => return Err(NO_SUCH_CALL.to_owned()),
        })
    }

    fn judge(&self, Asked { visitor, body, .. }: &Asked<'_>, path: &[&str]) -> Result<Value, String> {
        let note = body.get("note").and_then(Value::as_str).map(|note| note.trim().to_owned());
        match path {
            ["runs", run, "proposals", seq, verb @ ("right" | "wrong" | "note")] => {
                let is_right = (*verb != "note").then_some(*verb == "right");
                self.operator.mark(&visitor.name, self.known(run)?, number(seq)?, is_right, note)
            }
            ["approvals", id, verb @ ("approve" | "reject")] => {
                let answer = Answer::new(
                    id,
                    *verb == "approve",
                    visitor.name.clone(),
                    note.filter(|note| !note.is_empty()),
                );
                approvals::answer(&self.home, Answer { signed_in: visitor.signed_in.clone(), ..answer })
            }
            _ => Err(NO_SUCH_CALL.to_owned()),
        }
    }

    fn live(&self, &Asked { visitor, link, .. }: &Asked<'_>) -> Value {
        let describe = |run: &Live| {
            let own = &run.description;
            json!({
                "id": own.run_id, "job": own.job, "stage": own.stage, "started": own.started,
                "report": link(&own.run_id), "command": brief(&report::text::command(&own.command), 120),
                "approvals": approvals::listed(run),
            })
        };
        let runs = Live::list(&self.home);
        self.followers.keep_only(&runs);
        // Side by side, since a stuck run takes its time not to answer.
        let runs: Value = std::thread::scope(|scope| {
            let asking: Vec<_> = runs
                .iter()
                .map(|run| std::thread::Builder::new().spawn_scoped(scope, || describe(run)).map_err(|_| run))
                .collect();
            asking
                .into_iter()
                .filter_map(|thread| {
                    thread.map_or_else(|run| Some(describe(run)), |thread| thread.join().ok())
                })
                .collect()
        });
        let Visitor { name, signed_in, may_approve, may_stop } = visitor;
        let you = json!({ "name": name, "is_signed_in": signed_in.is_some(), "may_approve": may_approve, "may_stop": may_stop });
        json!({ "you": you, "runs": runs })
    }
}
