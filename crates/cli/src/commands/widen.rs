//! `allow` and `publish`: widen a live run. Each is an event, with the name of who did it.

use clap::Args;
use contract::Published;
use control::{Home, Live, Order};
use evidence::Status;
use serde::de::IgnoredAny;
use serde_json::json;

use super::run::no_contract::{git_fetches, rule};
use crate::failure::{Done, Failure};
use crate::flags::{Person, RUN_HELP};
use crate::load::contracts::without_lines;
use crate::print::{self, safe};

#[derive(Args)]
pub struct Allow {
    #[arg(help = RUN_HELP)]
    run: String,
    /// A destination, as a rule's `to` has it, or a group such as @npm
    to: String,
    /// Allow every method, and not only reads
    #[arg(long)]
    write: bool,
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

#[derive(Args)]
pub struct Publish {
    #[arg(help = RUN_HELP)]
    run: String,
    /// The agent's port, and before it the port on this machine if that is another
    #[arg(value_name = "[OUTER:]PORT", value_parser = Published::parse)]
    port: Published,
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

pub fn allow(home: &Home, Allow { run, to, write, name }: Allow, json: bool) -> Done {
    let written = [vec![rule(&to, write)?], if write { Vec::new() } else { git_fetches(&to) }].concat();
    let rules = contract::added_rules(&written).map_err(|error| without_lines(&error))?;
    let flag = format!("--allow{}={to}", if write { "-write" } else { "" });
    let id = give(home, &run, Order::Allow { rules, flag, by: Person { name, note: None }.name() })?;
    if json {
        print::out_value(&json!({ "run_id": id, "to": to, "write": write }));
    }
    print::say(&format!("{id} may now {} {}.", if write { "read and write" } else { "read" }, safe(&to)));
    let pending =
        Live::named(home, &id).and_then(|live| live.order::<Vec<IgnoredAny>>(Order::Pending).ok()?);
    if let Some(pending) = pending.filter(|pending| !pending.is_empty()) {
        let requests = print::count(pending.len() as u64, "request");
        print::say(&format!(
            "Still waiting for your answer: {requests}. `proofrange approvals --watch` asks for it."
        ));
    }
    Ok(Status::Yes)
}

pub fn publish(home: &Home, Publish { run, port, name }: Publish, json: bool) -> Done {
    let id = give(home, &run, Order::Publish { port, by: Person { name, note: None }.name() })?;
    if json {
        print::out_value(&json!({ "run_id": id, "port": port.inner, "outer": port.outer }));
    }
    print::say(&format!("Port {} of {id} is at http://localhost:{}", port.inner, port.outer));
    Ok(Status::Yes)
}

/// Gives the run's id.
fn give(home: &Home, run: &str, order: Order) -> Result<String, Failure> {
    let failed = |cause: &str| Failure::new(format!("cannot widen {run}: {cause}"));
    let live = Live::with_bundle(home, &home.resolve(run)?).ok_or_else(|| failed("it has ended"))?;
    match live.order::<Result<(), String>>(order) {
        Ok(Some(Ok(()))) => Ok(live.description.run_id),
        Ok(Some(Err(cause))) => Err(failed(&cause)),
        Ok(None) => Err(failed("it is starting or ending")),
        Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => Err(Failure::new(format!(
            "{run} does not respond, and may be suspended. It is widened if it goes on; `stop` does not wait"
        ))),
        Err(_) => Err(failed("its supervisor does not answer")),
    }
}
