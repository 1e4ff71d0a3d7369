//! `sign`: adds a person's sign-off to a receipt or a change record.

use std::path::{Path, PathBuf};

use assurance::Statements;
use assurance::receipt::Receipt;
use assurance::twin::record::Folder;
use clap::Args;
use control::Home;
use evidence::Status;
use range::Refusal;
use serde_json::{Value, json};

use super::receipt::write;
use crate::failure::{Done, Failure};
use crate::flags::Person;
use crate::load::{bundles, records};
use crate::print::{self, safe};
use crate::views::receipt::{from_text, to_text};

#[derive(Args)]
pub struct Arguments {
    /// The output of `proofrange receipt`, or a record's folder
    file: PathBuf,
    #[command(flatten)]
    person: Person,
}

pub fn run(home: &Home, Arguments { file, person }: &Arguments, json: bool) -> Done {
    match Folder::at(file) {
        Some(_) => sign_record(home, file, person, json),
        None => sign_receipt(home, file, person, json),
    }
}

/// A person signs what the evidence gives now, and only if that is what they have read.
fn sign_receipt(home: &Home, file: &Path, person: &Person, json: bool) -> Done {
    let failed = |cause: &str| Failure::new(format!("cannot sign {}: {cause}", file.display()));
    let text = std::fs::read_to_string(file).map_err(|error| failed(&error.to_string()))?;
    let read = from_text(&text).filter(|(read, _)| read.get("receipt") == Some(&json!(1)));
    let (read, is_json) =
        read.ok_or_else(|| failed("it is not a receipt; `proofrange receipt RUN --out FILE` writes one"))?;
    let open = |run: &Value| {
        let named = |key| run.get(key).and_then(Value::as_str).unwrap_or_default();
        bundles::open(home, named("bundle"))
            .or_else(|failure| bundles::open(home, named("run_id")).map_err(|_| failure))
    };
    let bundles: Vec<_> = read
        .get("runs")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .map(open)
        .collect::<Result<_, _>>()?;
    let mut statements = Statements::of(home)?;
    let receipt = Receipt::of(&bundles, &statements)?;
    if bundles.is_empty() || receipt.digest() != Receipt::digest_of(&read) {
        let (then, now) = (read.get("decision").and_then(Value::as_str), receipt.decision.name());
        let change = then
            .filter(|then| *then != now)
            .map(|then| format!(" (it says `{then}`, and they give `{now}`)"));
        return Err(failed(&format!(
            "it is not what the evidence and its reviews give now{}; write it again with `proofrange receipt`",
            change.unwrap_or_default()
        )));
    }
    let statement = receipt
        .sign_off(person.name(), person.note.clone())
        .ok_or_else(|| failed("a run in it has no good seal"))?;
    let stored = statements.add(&statement)?;
    write(file, &to_text(&receipt.document(&statements), is_json)?)?;
    if json {
        print::out_value(
            &json!({ "by": statement.by, "decision": receipt.decision, "receipt": receipt.digest(), "statement": stored.to_string_lossy() }),
        );
    }
    print::say(&format!(
        "{} has signed the decision `{}`, in {}.",
        safe(&statement.by),
        receipt.decision.name(),
        safe(&file.to_string_lossy())
    ));
    Ok(Status::Yes)
}

fn sign_record(home: &Home, path: &Path, person: &Person, json: bool) -> Done {
    let failed = |flaw: Refusal| Failure::new(format!("cannot sign {}: {}", path.display(), flaw.message));
    let (mut home, mut folder) = (home.clone(), records::open(home, path, &[])?.map_err(failed)?);
    home.create()?;
    folder.sign(person.name(), person.note.clone(), &home).map_err(failed)?;
    if json {
        print::out_value(&json!({ "by": person.name(), "decision": "verified" }));
    }
    records::warn_of_reservation(&folder.record);
    print::say(&safe(&format!("{} has signed off the change in {}.", person.name(), path.display())));
    Ok(Status::Yes)
}
