//! `review`: a shadow run's proposals, and what a person makes of each.

use assurance::{Statements, reviews};
use control::Home;
use evidence::{Claim, Statement};
use range::Refusal;
use serde_json::json;

use super::named;
use crate::arguments::people::{Person, Review};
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
