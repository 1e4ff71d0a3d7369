//! `review`, `receipt` and `sign`.

use std::path::Path;

use assurance::receipt::{Decision, Receipt};
use assurance::{Statements, reviews};
use control::Home;
use evidence::{Claim, Statement};
use range::Refusal;
use report::text::escaped_json;
use serde_json::{Value, json};

use super::named;
use crate::arguments::people::Person;
use crate::arguments::people::Review;
use crate::failure::{Done, Failure};
use crate::packet;
use crate::print::{self, Style, brief, count, safe};

/// Signs the marks, if there are any. Gives the run's id and its proposals.
pub fn mark(home: &Home, arguments: &Review) -> Result<(String, Vec<reviews::Proposal>), Failure> {
    let (bundle, mut statements) = (named::open(home, &arguments.run)?, Statements::of(home)?);
    let sealed = bundle
        .verify(&statements.trusted)
        .map_err(|flaw| Failure::Failed(format!("the run cannot be reviewed: {flaw}")))?;
    let proposals = reviews::proposals(&bundle, &sealed.seal, &statements)?;
    let (right, wrong) = (chosen(&arguments.right, &proposals)?, chosen(&arguments.wrong, &proposals)?);
    let is_all = |words: &[String]| words.iter().any(|word| word == "all");
    if right.iter().any(|seq| wrong.contains(seq)) && is_all(&arguments.right) == is_all(&arguments.wrong) {
        return Err(Refusal::new("a proposal cannot be both right and wrong").into());
    }
    // `all` is all but those that the other flag names.
    for (marked, other, words, right) in
        [(&right, &wrong, &arguments.right, true), (&wrong, &right, &arguments.wrong, false)]
    {
        let proposals: Vec<u64> =
            marked.iter().copied().filter(|seq| !is_all(words) || !other.contains(seq)).collect();
        if !proposals.is_empty() {
            let seals = [(format!("{}/seal.json", sealed.run_id), sealed.seal.clone())].into();
            let Person { note, .. } = &arguments.person;
            statements.add(&Statement::new(
                arguments.person.name(),
                note.clone(),
                Claim::Review { proposals, right },
                seals,
            ))?;
        }
    }
    Ok((sealed.run_id, reviews::proposals(&bundle, &sealed.seal, &statements)?))
}

pub fn review(home: &Home, arguments: &Review, json: bool) -> Done {
    let (run_id, proposals) = mark(home, arguments)?;
    let rate = reviews::rate(proposals.iter());
    if json {
        print::out_value(&json!({ "run_id": run_id, "proposals": proposals, "rate": rate }));
        return Ok(0);
    }
    proposals.iter().filter(|_| arguments.right.is_empty() && arguments.wrong.is_empty()).for_each(show);
    let share = rate
        .stop_rate
        .map(|share| format!(" A person would have stopped {:.0}% of those reviewed.", share * 100.0));
    let (total, share) = (count(rate.total as u64, "proposal"), share.unwrap_or_default());
    print::out(&format!(
        "{total}: {} right, {} wrong, {} not reviewed.{share}",
        rate.right, rate.wrong, rate.unreviewed
    ));
    if rate.unreviewed > 0 {
        print::say(&format!(
            "To mark them: proofrange review {} --right NUMBER --wrong NUMBER",
            safe(&run_id)
        ));
    }
    Ok(0)
}

fn chosen(words: &[String], proposals: &[reviews::Proposal]) -> Result<Vec<u64>, Refusal> {
    let all = || proposals.iter().map(|proposal| proposal.seq);
    let one = |word: &String| match all().find(|seq| seq.to_string() == word.trim()) {
        _ if word == "all" => Ok(all().collect()),
        Some(seq) => Ok(vec![seq]),
        None => Err(Refusal::new(format!("the run has no proposal `{word}`"))
            .help("`proofrange review RUN` lists their numbers")),
    };
    Ok(words.iter().map(one).collect::<Result<Vec<_>, _>>()?.concat())
}

fn show(proposal: &reviews::Proposal) {
    let (style, mark) = match proposal.is_right() {
        Some(true) => (Style::Good, "right"),
        Some(false) => (Style::Bad, "wrong"),
        None => (Style::Caution, "not reviewed"),
    };
    let effects: String =
        proposal.intent.effects.iter().map(|effect| format!(" [{}]", safe(effect))).collect();
    let request = safe(&format!("{} {}", proposal.method, proposal.url));
    print::out(&format!("{:<5} {request}{effects}: {}", proposal.seq, style.on_stdout(mark)));
    packet::parameter_lines(&proposal.intent)
        .iter()
        .for_each(|line| print::out(&format!("      {}", brief(line, 2000))));
    for (by, note) in proposal.marks.iter().filter_map(|(by, mark)| Some((by, mark.note.as_ref()?))) {
        print::out(&format!("      ({})", safe(&format!("{by}: {note}"))));
    }
}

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
    let text = to_text(&receipt.document(&statements), as_json)?;
    match out {
        Some(file) if is_a_page(file) => {
            write(file, &crate::sheets::of_receipt(&receipt, &receipt.document(&statements)).page())?
        }
        Some(file) => write(file, &text)?,
        None if json => print::out_json(text.trim_end()),
        None => print::out_lines(text.trim_end()),
    }
    let style = match receipt.decision {
        Decision::Advance => Style::Good,
        Decision::Reject => Style::Bad,
        Decision::Stay | Decision::Hold => Style::Caution,
    };
    let reasons: String =
        receipt.reasons.iter().map(|reason| format!("\n  {}", brief(reason, 300))).collect();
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
        return Err(failed(
            "it is not what the evidence and its reviews give now; write it again with `proofrange receipt`",
        ));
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
