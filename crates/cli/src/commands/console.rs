//! `console`: serves the page on which a person watches, approves, reviews and stops runs.

use clap::Args;
use control::Home;
use evidence::{Outgoing, Status};
use report::console::{Console, Operator};
use serde_json::{Value, json};

use super::review::{self, Reviewed};
use super::stop;
use crate::failure::{Done, Failure};
use crate::flags::Person;
use crate::print;
use crate::views::blocked::meaning;

#[derive(Args)]
pub struct Arguments {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

/// Does for the console's buttons what `stop` and `review` do, in the name of whoever started it.
struct ConsoleUser {
    home: Home,
    name: String,
}

impl Operator for ConsoleUser {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn stop(&self, run: Option<&str>) -> Result<Vec<String>, String> {
        let results = stop::stop_runs(&self.home, run).map_err(|failure| failure.to_string())?;
        Ok(results
            .iter()
            .map(|(id, result)| stop::outcome(id, result).unwrap_or_else(|failure| failure.to_string()))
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

impl ConsoleUser {
    fn mark(&self, run: &str, mark: Option<(u64, bool)>, note: Option<String>) -> Result<Reviewed, String> {
        let marked = |wanted| {
            mark.iter().filter(|(_, right)| *right == wanted).map(|(seq, _)| seq.to_string()).collect()
        };
        let review = review::Arguments {
            run: run.to_owned(),
            right: marked(true),
            wrong: marked(false),
            raw: None,
            person: Person { name: Some(self.name()), note },
        };
        review::mark(&self.home, &review).map_err(|failure| failure.to_string())
    }
}

pub fn run(home: Home, arguments: Arguments, json: bool) -> Done {
    let (port, name) = (arguments.port.unwrap_or(0), Person { name: arguments.name, note: None }.name());
    let console = Console::bind(port, home.clone(), Box::new(ConsoleUser { home, name }), meaning)
        .map_err(|error| Failure::new(format!("cannot listen on port {port}: {error}")))?;
    print::say(
        "Open this address. Whoever has it can approve and stop your runs. Ctrl-C ends the console; the runs go on.",
    );
    print::out(&if json { json!({ "url": console.address()? }).to_string() } else { console.address()? });
    console.serve()?;
    Ok(Status::Yes)
}
