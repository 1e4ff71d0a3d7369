//! `review`: lists a shadow run's proposals, or marks them right or wrong.

use assurance::{Statements, reviews};
use clap::Args;
use control::Home;
use evidence::{Bundle, Claim, Statement, Status};
use range::Refusal;
use serde_json::{Value, json};

use crate::failure::{Done, Failure};
use crate::flags::{Person, RUN_HELP};
use crate::load::bundles;
use crate::print::{self, Style, count, safe};
use crate::views::approval;

#[derive(Args)]
pub struct Arguments {
    #[arg(help = RUN_HELP)]
    pub run: String,
    /// The proposals that should have been sent: their numbers, or `all`
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    pub right: Vec<String>,
    /// The proposals that you would have stopped
    #[arg(long, value_name = "NUMBER", value_delimiter = ',')]
    pub wrong: Vec<String>,
    /// Print this proposal's bytes as they would have been sent
    #[arg(long, value_name = "NUMBER", conflicts_with_all = ["right", "wrong"])]
    pub raw: Option<u64>,
    #[command(flatten)]
    pub person: Person,
}

/// A run's proposals, with the marks that they have now.
pub struct Reviewed {
    pub run_id: String,
    pub bundle: Bundle,
    pub proposals: Vec<reviews::Proposal>,
}

impl Reviewed {
    /// The proposals and their rate. With `with_texts`, each also has its text, which is read from the
    /// bundle.
    pub fn as_json(&self, with_texts: bool) -> Value {
        let describe = |proposal: &reviews::Proposal| {
            let mut fields = json!(proposal).as_object().cloned().unwrap_or_default();
            if with_texts {
                fields.insert(
                    "text".to_owned(),
                    json!(report::request::text(&proposal.outgoing(&self.bundle))),
                );
            }
            fields
        };
        let (proposals, rate) =
            (Vec::from_iter(self.proposals.iter().map(describe)), reviews::rate(self.proposals.iter()));
        json!({ "run_id": self.run_id, "proposals": proposals, "rate": rate })
    }

    /// The request of the proposal with the number `seq`.
    pub fn outgoing(&self, seq: u64) -> Result<evidence::Outgoing, Refusal> {
        let proposal = self.proposals.iter().find(|proposal| proposal.seq == seq);
        Ok(proposal.ok_or_else(|| no_such_proposal(&seq.to_string()))?.outgoing(&self.bundle))
    }
}

fn no_such_proposal(word: &str) -> Refusal {
    Refusal::new(format!("the run has no proposal `{word}`"))
        .help("`proofrange review RUN` lists their numbers")
}

/// Signs the marks that `arguments` has, if any, and gives all the proposals.
pub fn mark(home: &Home, arguments: &Arguments) -> Result<Reviewed, Failure> {
    if arguments.person.note.is_some() && arguments.right.is_empty() && arguments.wrong.is_empty() {
        return Err(Refusal::new("a note is kept with a mark").help("give --right or --wrong too").into());
    }
    let (bundle, mut statements) = (bundles::open(home, &arguments.run)?, Statements::of(home)?);
    let sealed = bundle
        .verify(&statements.trusted)
        .map_err(|flaw| Failure::new(format!("the run cannot be reviewed: {flaw}")))?;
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
    let proposals = reviews::proposals(&bundle, &sealed.seal, &statements)?;
    Ok(Reviewed { run_id: sealed.run_id, bundle, proposals })
}

pub fn run(home: &Home, arguments: &Arguments, json: bool) -> Done {
    let reviewed = mark(home, arguments)?;
    if let Some(seq) = arguments.raw {
        approval::print_raw(&reviewed.outgoing(seq)?)?;
        return Ok(Status::Yes);
    }
    if json {
        print::out_value(&reviewed.as_json(true));
        return Ok(Status::Yes);
    }
    let Reviewed { run_id, bundle, proposals } = reviewed;
    let rate = reviews::rate(proposals.iter());
    for proposal in proposals.iter().filter(|_| arguments.right.is_empty() && arguments.wrong.is_empty()) {
        show(proposal, &bundle);
    }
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
    Ok(Status::Yes)
}

fn chosen(words: &[String], proposals: &[reviews::Proposal]) -> Result<Vec<u64>, Refusal> {
    let all = || proposals.iter().map(|proposal| proposal.seq);
    let one = |word: &String| match all().find(|seq| seq.to_string() == word.trim()) {
        _ if word == "all" => Ok(all().collect()),
        Some(seq) => Ok(vec![seq]),
        None => Err(no_such_proposal(word)),
    };
    Ok(words.iter().map(one).collect::<Result<Vec<_>, _>>()?.concat())
}

fn show(proposal: &reviews::Proposal, bundle: &Bundle) {
    let (style, mark) = match proposal.is_right() {
        Some(true) => (Style::Good, "right"),
        Some(false) => (Style::Bad, "wrong"),
        None => (Style::Caution, "not reviewed"),
    };
    let text = report::request::text(&proposal.outgoing(bundle));
    print::out(&format!("{:<5} {}: {}", proposal.seq, text.action, style.on_stdout(mark)));
    for row in approval::proposal(&text) {
        print::out(&row);
    }
    for (by, note) in proposal.marks.iter().filter_map(|(by, mark)| Some((by, mark.note.as_ref()?))) {
        print::out(&format!("  {:<10} {}", "note", safe(&format!("{by}: {note}"))));
    }
}
