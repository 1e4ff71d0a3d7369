//! `receipt` and `sign`.

use std::path::Path;

use assurance::Statements;
use assurance::receipt::{Decision, Receipt};
use control::Home;
use report::text::escaped_json;
use serde_json::{Value, json};

use super::named;
use crate::arguments::people::Person;
use crate::failure::{Done, Failure};
use crate::print::{self, Style, brief, safe};

pub fn to_text(document: &Value, as_json: bool) -> Result<String, Failure> {
    match as_json {
        true => Ok(escaped_json(&format!("{document:#}\n"))),
        false => crate::yaml::to_text(document)
            .map_err(|error| Failure::Failed(format!("cannot write YAML: {error}"))),
    }
}

fn write(file: &Path, text: &str) -> Result<(), Failure> {
    std::fs::write(file, text)
        .map_err(|error| Failure::Failed(format!("cannot write {}: {error}", file.display())))
}

pub fn receipt(home: &Home, runs: &[String], out: Option<&Path>, json: bool) -> Done {
    let is_precious = |file: &&Path| {
        let read = |text: String| serde_saphyr::from_str::<Value>(text.trim_start_matches('\u{feff}')).ok();
        file.metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
            && std::fs::read_to_string(file)
                .ok()
                .and_then(read)
                .is_none_or(|old| old.get("receipt").is_none())
    };
    let is_a_page = |file: &Path| file.extension().is_some_and(|end| end == "html");
    if let Some(file) = out.filter(|file| !is_a_page(file)).filter(is_precious) {
        return Err(Failure::Failed(format!(
            "{} exists, and is not a receipt; name another file",
            file.display()
        )));
    }
    let statements = Statements::of(home)?;
    let bundles = named::open_all(home, runs)?;
    let receipt = Receipt::of(&bundles, &statements)?;
    let as_json = json || out.is_some_and(|file| file.extension().is_some_and(|end| end == "json"));
    let document = receipt.document(&statements);
    let text = to_text(&document, as_json)?;
    match out {
        Some(file) if is_a_page(file) => write(file, &crate::sheets::of_receipt(&receipt, &document).page())?,
        Some(file) => write(file, &text)?,
        None if json => print::out_json(text.trim_end()),
        None => print::out_lines(text.trim_end()),
    }
    let style = match receipt.decision {
        Decision::Advance => Style::Good,
        Decision::Reject => Style::Bad,
        Decision::Stay | Decision::Hold => Style::Caution,
    };
    let reasons = [receipt.reasons.clone(), receipt.corrections(&document)].concat();
    let reasons: String = reasons.iter().map(|reason| format!("\n  {}", brief(reason, 300))).collect();
    print::say(&format!("{}{reasons}", style.on_stderr(&receipt.decision.name().to_uppercase())));
    Ok(0)
}

/// A person signs what the evidence gives now, and only if that is what they have read.
pub fn sign(home: &Home, file: &Path, person: &Person, json: bool) -> Done {
    let failed = |cause: &str| Failure::Failed(format!("cannot sign {}: {cause}", file.display()));
    let text = std::fs::read_to_string(file).map_err(|error| failed(&error.to_string()))?;
    let text = text.trim_start_matches('\u{feff}');
    let as_json = serde_json::from_str::<Value>(text).ok();
    let read = as_json
        .clone()
        .or_else(|| serde_saphyr::from_str(text).ok())
        .filter(|read| read.get("receipt") == Some(&json!(1)));
    let read =
        read.ok_or_else(|| failed("it is not a receipt; `proofrange receipt RUN --out FILE` writes one"))?;
    let open = |run: &Value| {
        let named = |key| run.get(key).and_then(Value::as_str).unwrap_or_default();
        named::open(home, named("bundle"))
            .or_else(|failure| named::open(home, named("run_id")).map_err(|_| failure))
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
    write(file, &to_text(&receipt.document(&statements), as_json.is_some())?)?;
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
    Ok(0)
}
