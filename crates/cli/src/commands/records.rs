//! `twin record` and `twin replay`, and `verify` and `sign` for a record.

use std::path::{Path, PathBuf};

use assurance::twin::record::{self, Folder, Record};
use assurance::twin::{Runner, Subject};
use control::Home;
use evidence::Status;
use range::Refusal;
use serde_json::json;

use super::named::{TRUST_HELP, trusted};
use crate::arguments::people::Person;
use crate::failure::{Done, Failure};
use crate::print::{self, Style, brief, count, safe};

pub fn record(
    runner: &mut Runner,
    [before, after]: [&Path; 2],
    accepted: Vec<String>,
    out: &Path,
    json: bool,
) -> Done {
    let record = record::record(runner, [&Subject::load(before)?, &Subject::load(after)?], accepted, out)?;
    let name = safe(&out.to_string_lossy());
    match json {
        true => print::out_value(&json!(record)),
        false => print::out_lines(std::fs::read_to_string(out.join("record.md"))?.trim_end()),
    }
    record.after.withheld.iter().for_each(|left| print::warn(&format!("not packed as it is: {left}")));
    print::say(&match record.verified {
        true => format!(
            "\n{}: the record is in {name}. To sign it off: proofrange sign {name}",
            Style::Good.on_stderr("VERIFIED")
        ),
        false => format!(
            "\n{}: {}. The record is in {name}.",
            Style::Bad.on_stderr("NOT VERIFIED"),
            brief(&record.reasons.join("; "), 600)
        ),
    });
    reserve(&record);
    Ok(Status::of(record.verified).code())
}

fn reserve(record: &Record) {
    if let Some(words) = record.reservation() {
        print::warn(&words);
    }
}

fn open(home: &Home, path: &Path, keys: &[PathBuf]) -> Result<Result<Folder, Refusal>, Failure> {
    let folder = Folder::at(path).ok_or_else(|| {
        Refusal::new(format!("{} is not a change record", path.display()))
            .help("`proofrange twin record` writes one")
    })?;
    let explain = |flaw: Refusal| if flaw.message.contains("trust") { flaw.help(TRUST_HELP) } else { flaw };
    Ok(Folder::open(&folder, &trusted(home, keys)?).map_err(explain))
}

pub fn verify(home: &Home, path: &Path, keys: &[PathBuf], json: bool) -> Done {
    let opened = open(home, path, keys)?;
    match &opened {
        Ok(Folder { record, key, .. }) if json => print::out_value(
            &json!({ "verified": true, "key": key, "record": record, "reservation": record.reservation() }),
        ),
        Err(flaw) if json => print::out_value(&json!({ "verified": false, "error": flaw.message })),
        Ok(Folder { record, key, .. }) => {
            let says = if record.verified { "the change works" } else { "the change does NOT work" };
            print::out(&format!(
                "{}: a change record, which says that {says}; {}\n  key   {key}",
                Style::Good.on_stdout("verified"),
                count(record.sign_offs.len() as u64, "sign-off")
            ));
            if let Some(words) = record.reservation() {
                print::out(&format!("  {}   {words}", Style::Caution.on_stdout("but")));
            }
        }
        Err(flaw) => {
            print::out(&format!("{}: {}", Style::Bad.on_stdout("not verified"), brief(&flaw.message, 500)));
            flaw.help.iter().for_each(|help| print::say(&format!("help: {help}")));
        }
    }
    Ok(Status::of(opened.is_ok()).code())
}

pub fn sign(home: &Home, path: &Path, person: &Person, json: bool) -> Done {
    let failed = |flaw: Refusal| Failure::Failed(format!("cannot sign {}: {}", path.display(), flaw.message));
    let (mut home, mut folder) = (home.clone(), open(home, path, &[])?.map_err(failed)?);
    home.create()?;
    folder.sign(person.name(), person.note.clone(), &home).map_err(failed)?;
    json.then(|| print::out_value(&json!({ "by": person.name(), "decision": "verified" })));
    reserve(&folder.record);
    print::say(&safe(&format!("{} has signed off the change in {}.", person.name(), path.display())));
    Ok(0)
}

pub fn replay(
    home: &Home,
    runner: &mut Runner,
    path: &Path,
    keys: &[PathBuf],
    is_live: bool,
    json: bool,
) -> Done {
    let folder = open(home, path, keys)?.map_err(|flaw| Refusal {
        message: format!("the record does not verify: {}", flaw.message),
        ..flaw
    })?;
    let differences = record::replay(runner, &folder, is_live)?;
    match differences.as_slice() {
        _ if json => print::out_value(
            &json!({ "same": differences.is_empty(), "verified": folder.record.verified, "differences": differences }),
        ),
        [] => print::out(&format!(
            "{}: every case and workflow gave what the record says, before and after",
            Style::Good.on_stdout("SAME")
        )),
        all => all.iter().for_each(|one| {
            print::out(&format!("{}: {}", Style::Bad.on_stdout("DIFFERENT"), brief(one, 600)))
        }),
    }
    Ok(Status::of(differences.is_empty()).code())
}
