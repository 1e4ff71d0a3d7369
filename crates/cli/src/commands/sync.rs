//! `sync`: merges the user's later edits into a live run.

use std::time::Duration;

use clap::Args;
use control::{Home, Live, Order};
use edits::Synced;
use evidence::Status;
use serde_json::{Value, json};

use crate::failure::{Done, Failure};
use crate::flags::{Person, RUN_HELP};
use crate::print::{self, count, safe};

const LOOK_EVERY: Duration = Duration::from_millis(400);

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// Go on sending each edit, until the run ends
    #[arg(long)]
    watch: bool,
    /// Also send from another branch, and what takes the agent's work back
    #[arg(long)]
    yes: bool,
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

pub fn run(home: &Home, Arguments { run, watch, yes, name }: Arguments, json: bool) -> Done {
    let failed = |cause: &str| Failure::new(format!("cannot sync {run}: {cause}"));
    let live = Live::with_bundle(home, &home.resolve(&run)?).ok_or_else(|| failed("it has ended"))?;
    let by = Person { name, note: None }.name();
    let send = || match live.order::<Result<Synced, String>>(Order::Sync { by: by.clone(), insists: yes }) {
        Ok(Some(sent)) => sent,
        Ok(None) => Err("it is starting or ending".to_owned()),
        Err(_) => Err("its supervisor does not answer".to_owned()),
    };
    let mut last = send().map_err(|cause| failed(&cause))?;
    tell(&last, json);
    let mut trouble = None;
    while watch && live.is_alive() {
        std::thread::sleep(LOOK_EVERY);
        match send() {
            Ok(synced) => {
                let left = synced.left.iter().filter(|one| !last.left.contains(one)).cloned().collect();
                let news = Synced { written: synced.written.clone(), left };
                if news != Synced::default() {
                    tell(&news, json);
                }
                (last, trouble) = (synced, None);
            }
            // A run that is ending fails once or twice, and an `apply` is soon over.
            Err(cause) => {
                let times = trouble.take().filter(|(own, _)| *own == cause).map_or(1, |(_, times)| times + 1);
                if times == 5 {
                    print::warn(&format!("cannot sync {run}: {cause}"));
                }
                trouble = Some((cause, times));
            }
        }
    }
    Ok(Status::of(last.left.is_empty()))
}

fn tell(Synced { written, left }: &Synced, json: bool) {
    if json {
        let left = left.iter().map(|(path, why)| json!({ "path": path, "why": why }));
        print::out_value(&json!({ "sent": written, "skipped": Value::from_iter(left) }));
    } else {
        written.iter().for_each(|path| print::out(&safe(path)));
    }
    print::say(&format!("Sent {}.", count(written.len() as u64, "change")));
    for (path, why) in left {
        print::warn(&format!("{path} is not sent: {why}"));
    }
}
