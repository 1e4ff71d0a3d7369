//! `console`.

use control::Home;
use evidence::Outgoing;
use report::console::{Console, Operator};
use serde_json::{Value, json};

use super::review::Reviewed;
use crate::arguments::people::Person;
use crate::arguments::people::Review;
use crate::failure::{Done, Failure};
use crate::print;

struct AtTheConsole {
    home: Home,
    name: String,
}

impl Operator for AtTheConsole {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn stop(&self, run: Option<&str>) -> Result<Vec<String>, String> {
        let results = super::live::stop_runs(&self.home, run).map_err(|failure| failure.to_string())?;
        Ok(results
            .iter()
            .map(|(id, result)| {
                super::live::outcome(id, result).unwrap_or_else(|failure| failure.to_string())
            })
            .collect())
    }

    fn review(&self, run: &str, mark: Option<(u64, bool)>, note: Option<String>) -> Result<Value, String> {
        Ok(self.mark(run, mark, note)?.as_json(mark.is_none()))
    }

    fn marks(&self, run: &str) -> Result<Value, String> {
        Ok(self.mark(run, None, None)?.as_json(false))
    }

    fn note(&self, run: &str, seq: u64, note: Option<String>) -> Result<Value, String> {
        let Reviewed { proposals, .. } = self.mark(run, None, None)?;
        let own = proposals.iter().find(|one| one.seq == seq).and_then(|one| one.marks.get(&self.name));
        let right = own.ok_or("a note is kept with a mark, so press Right or Wrong")?.right;
        self.review(run, Some((seq, right)), note)
    }

    fn proposal(&self, run: &str, seq: u64) -> Result<Outgoing, String> {
        self.mark(run, None, None)?.outgoing(seq).map_err(|refusal| refusal.message)
    }
}

impl AtTheConsole {
    fn mark(&self, run: &str, mark: Option<(u64, bool)>, note: Option<String>) -> Result<Reviewed, String> {
        let marked = |wanted| {
            mark.iter().filter(|(_, right)| *right == wanted).map(|(seq, _)| seq.to_string()).collect()
        };
        let review = Review {
            run: run.to_owned(),
            right: marked(true),
            wrong: marked(false),
            raw: None,
            person: Person { name: Some(self.name()), note },
        };
        super::review::mark(&self.home, &review).map_err(|failure| failure.to_string())
    }
}

pub fn console(home: Home, arguments: crate::arguments::report::Console, json: bool) -> Done {
    let (port, name) = (arguments.port.unwrap_or(0), Person { name: arguments.name, note: None }.name());
    let console =
        Console::bind(port, home.clone(), Box::new(AtTheConsole { home, name }), super::reports::meaning)
            .map_err(|error| Failure::Failed(format!("cannot listen on port {port}: {error}")))?;
    print::say(
        "Open this address. Whoever has it can approve and stop your runs. Ctrl-C ends the console; the runs go on.",
    );
    print::out(&if json { json!({ "url": console.address()? }).to_string() } else { console.address()? });
    Ok(console.serve().map(|()| 0)?)
}
