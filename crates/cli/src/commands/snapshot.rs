//! `snapshot`: saves the files of every host of a live run, and lists and removes what was saved.

use clap::{ArgGroup, Args};
use contract::show_size;
use control::{Home, Live, Order};
use evidence::Status;
use range::{Refusal, Snapshot};
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::RUN_HELP;
use crate::print::{self, safe};

#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
pub struct Arguments {
    #[arg(help = RUN_HELP, group = "what", requires = "name")]
    run: Option<String>,
    /// What to call it, for `run --snapshot`
    #[arg(long, requires = "run")]
    name: Option<String>,
    /// List the snapshots
    #[arg(long, group = "what")]
    list: bool,
    /// Remove this one
    #[arg(long, value_name = "NAME", group = "what")]
    remove: Option<String>,
}

pub fn run(home: &Home, Arguments { run, name, remove, .. }: Arguments, json: bool) -> Done {
    match (run.zip(name), remove) {
        (Some((run, name)), _) => save(home, &run, name, json)?,
        (None, Some(name)) => Snapshot::remove(home, &name)?,
        (None, None) => list(home, json),
    }
    Ok(Status::Yes)
}

fn save(home: &Home, run: &str, name: String, json: bool) -> Result<(), Failure> {
    let failed = |cause: &str| Refusal::new(format!("cannot save {run}: {cause}"));
    let ended = || failed("it has ended").help("`run --save NAME` saves a run at its end");
    let live = Live::with_bundle(home, &home.resolve(run)?).ok_or_else(ended)?;
    let size = match live.order::<Result<u64, String>>(Order::Snapshot { name: name.clone() }) {
        Ok(Some(saved)) => saved.map_err(|cause| failed(&cause)),
        Ok(None) => Err(failed("it is starting or ending")),
        Err(_) => Err(failed("its supervisor does not answer")),
    }?;
    if json {
        print::out_value(&json!({ "name": name, "run_id": live.description.run_id, "size": size }));
    }
    print::say(&format!(
        "Saved {}. `proofrange run FILE --snapshot {name}` starts from it.",
        show_size(size)
    ));
    Ok(())
}

fn list(home: &Home, json: bool) {
    let all = Snapshot::list(home);
    if json {
        let row = |one: &Snapshot| json!({ "name": one.name, "run_id": one.run_id, "taken": one.taken, "size": one.size() });
        return print::out_value(&all.iter().map(row).collect());
    }
    for one in &all {
        print::out(&safe(&format!(
            "{}  {:.0}  {}  from {}",
            one.name,
            one.taken,
            show_size(one.size()),
            one.run_id
        )));
    }
    if all.is_empty() {
        print::say("There is no snapshot.");
    }
}
