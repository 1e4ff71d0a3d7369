//! `shadow`: drops a live run to the stage `shadow`, so that no more writes leave.

use clap::Args;
use contract::Stage;
use control::{Home, Live, Order};
use evidence::Status;
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::{Person, RUN_HELP};
use crate::print;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    run: String,
    /// Your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

pub fn run(home: &Home, Arguments { run, name }: Arguments, json: bool) -> Done {
    let failed = |cause: &str| Failure::new(format!("cannot drop {run} to shadow: {cause}"));
    let live = Live::with_bundle(home, &home.resolve(&run)?).ok_or_else(|| failed("it has ended"))?;
    let before: String = live
        .order(Order::Shadow { by: Person { name, note: None }.name() })
        .map_err(|error| match error.kind() {
            std::io::ErrorKind::WouldBlock => Failure::new(format!(
                "{run} does not respond, and may be suspended. It drops to shadow if it goes on; `stop` does not wait"
            )),
            _ => failed("its supervisor does not answer; use `stop`"),
        })?
        .ok_or_else(|| failed("it is starting or ending; try again, or use `stop`"))?;
    let id = &live.description.run_id;
    let stage =
        if Stage::named(&before) == Some(Stage::Closed) { Stage::Closed } else { Stage::Shadow }.name();
    _ = live.note_stage(stage);
    if json {
        print::out_value(&json!({ "run_id": id, "stage": stage, "was": before }));
    }
    print::say(&match before == stage {
        true => format!("{id} is already {stage}, and lets no write out."),
        false => format!("{id} is now in shadow: its writes are recorded, and not sent."),
    });
    Ok(Status::Yes)
}
