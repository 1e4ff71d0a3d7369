//! `approvals`, `approve`, `reject` and `shadow`.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use control::{Asked, Fate, Home, Live, Order, Reception};
use evidence::{ApprovalRequest, Client, Waiting};
use range::Refusal;
use serde_json::{Value, json};

use crate::approval;
use crate::arguments::people::Person;
use crate::failure::{Done, Failure};
use crate::print::{self, safe};

const LOOK_EVERY: Duration = Duration::from_millis(200);
/// How long an approver is kept waiting for the server's answer.
const FOR_A_RESULT: Duration = Duration::from_secs(5);

/// The approval requests that `is_wanted`, each with its run. A body is only fetched when its turn comes.
fn pending(
    home: &Home,
    is_wanted: impl Fn(&ApprovalRequest) -> bool,
) -> impl Iterator<Item = (String, Waiting)> {
    Live::list(home).into_iter().flat_map(move |run| {
        let mut approvals = approvals_of(&run).unwrap_or_else(|| {
            if run.is_alive() {
                let id = &run.description.run_id;
                print::warn(&format!("{id} does not answer, so its approval requests are not listed"));
            }
            Vec::new()
        });
        approvals.retain(|(approval, _)| is_wanted(approval));
        approvals.into_iter().filter_map(move |(approval, client)| {
            let request = run.order(Order::Outgoing { id: approval.id.clone() }).ok()??;
            Some((run.description.run_id.clone(), Waiting { approval, client, request }))
        })
    })
}

/// `None` if the run does not respond.
fn approvals_of(run: &Live) -> Option<Vec<(ApprovalRequest, Client)>> {
    run.order(Order::Pending).map(Option::unwrap_or_default).ok()
}

fn not_pending(home: &Home, id: &str) -> Failure {
    Failure::Failed(match Asked::find(home, id).and_then(|mut asked| asked.fate()) {
        Some(Fate { answer: None, is_final: false, .. }) => {
            format!("the approval request `{id}` has no answer yet, and its run is suspended or ending")
        }
        Some(fate) => format!("no approval request `{id}` is pending. {}", fate.words),
        None => format!("no approval request `{id}` is pending, or was in one of the latest runs"),
    })
}

fn as_json((run, Waiting { approval, client, request }): (String, Waiting)) -> Value {
    let mut fields = json!(approval).as_object().cloned().unwrap_or_default();
    let more = [
        ("run_id", json!(run)),
        ("client_waits", json!(client.waits)),
        ("text", json!(report::request::text(&request))),
    ];
    fields.extend(more.map(|(name, value)| (name.to_owned(), value)));
    fields.into()
}

pub fn approvals(home: &Home, id: Option<&str>, json: bool) -> Done {
    let mut all = pending(home, |approval| id.is_none_or(|id| approval.id == id)).peekable();
    match id {
        Some(id) if all.peek().is_none() => return Err(not_pending(home, id)),
        _ if json => print::out_value(&all.by_ref().map(as_json).collect()),
        _ if all.peek().is_none() => print::say("Nothing waits for an approval."),
        _ => {}
    }
    for (run, one) in all {
        let shown = match id {
            Some(_) => format!("{}\n{}", approval::head(&one.approval, one.client), approval::whole(&one)),
            None => approval::screen(&one),
        };
        print::out(&format!("Run {run}\n{shown}\n{}\n", approval::how_to_answer(&one.approval.id)));
    }
    Ok(0)
}

pub fn raw(home: &Home, id: &str) -> Done {
    let (_, one) = pending(home, |approval| approval.id == id).next().ok_or_else(|| not_pending(home, id))?;
    approval::print_raw(&one.request)?;
    Ok(0)
}

/// Asks about each approval request as it comes, until the input ends.
pub fn watch(home: &Home, person: &Person) -> Done {
    if !io::stdin().is_terminal() {
        return Err(Refusal::new("--watch needs a terminal")
            .help("a script can use `approvals --json` and `approve`")
            .into());
    }
    print::say("Waiting for approval requests. Ctrl-C ends the wait; the runs go on.");
    let (mut seen, mut unsettled) = (HashSet::new(), Vec::new());
    loop {
        unsettled.retain_mut(is_still_open);
        let Some((run, one)) = pending(home, |approval| !seen.contains(&approval.id)).next() else {
            std::thread::sleep(LOOK_EVERY);
            continue;
        };
        let id = one.approval.id.clone();
        seen.insert(id.clone());
        print::say(&format!("\nRun {run}\n{}", approval::whole(&one)));
        let Some(word) = ask(Live::named(home, &run), one)? else { return Ok(0) };
        if word != "yes" && word != "no" {
            print::say(&format!("You gave no answer.\n{}", approval::how_to_answer(&id)));
            continue;
        }
        match deliver(home, &id, word == "yes", person) {
            Ok((asked, reception, fate)) => {
                print::say(&told(&id, reception, &fate));
                unsettled.extend((!fate.is_final).then_some((id, asked, fate)));
            }
            Err(failure) => _ = failure.report(),
        }
    }
}

/// Tells of any change in an answered approval request's fate.
fn is_still_open((id, asked, known): &mut (String, Asked, Fate)) -> bool {
    if let Some(fate) = asked.fate().filter(|fate| fate != known) {
        print::say(&safe(&format!("{id}: {}", fate.words)));
        *known = fate;
    }
    !known.is_final
}

/// Gives the word that was typed, or `None` at the end of the input. It asks again if the client leaves.
fn ask(run: Option<Live>, mut one: Waiting) -> io::Result<Option<String>> {
    'asking: loop {
        // What was typed before it was shown is no answer to it.
        _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
        let head = approval::head(&one.approval, one.client);
        write!(
            io::stderr(),
            "{head}\nType yes or no, raw for its bytes, or nothing to leave it, then Enter: "
        )?;
        while !sandbox::readable_within(rustix::stdio::stdin(), Some(LOOK_EVERY)) {
            let mut approvals = run.as_ref().and_then(approvals_of).into_iter().flatten();
            if let Some((_, now)) = approvals.find(|(approval, _)| approval.id == one.approval.id)
                && std::mem::replace(&mut one.client, now).waits != now.waits
            {
                print::say("");
                continue 'asking;
            }
        }
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            return Ok(None);
        }
        match line.trim().to_lowercase() {
            word if word == "raw" => print::say(&approval::raw_rows(&one.request).join("\n")),
            word => return Ok(Some(word)),
        }
    }
}

fn deliver(
    home: &Home,
    id: &str,
    approves: bool,
    person: &Person,
) -> Result<(Asked, Reception, Fate), Failure> {
    let mut asked = Asked::find(home, id).ok_or_else(|| not_pending(home, id))?;
    let reception = asked.answer(approves, person.name(), person.note.clone());
    let is_to_be_sent = matches!(reception, Ok(Reception::Taken { client_waits: true }));
    let fate = asked.fate_within(if is_to_be_sent { FOR_A_RESULT } else { Duration::ZERO });
    let fate = fate.ok_or_else(|| not_pending(home, id))?;
    let broke_off = |error| Failure::Failed(format!("its run broke off the talk ({error}). {}", fate.words));
    Ok((asked, reception.map_err(broke_off)?, fate))
}

fn told(id: &str, reception: Reception, fate: &Fate) -> String {
    let sentences = Vec::from_iter(reception.remark().into_iter().chain([fate.words.as_str()]));
    safe(&format!("{id}: {}", sentences.join(" ")))
}

pub fn answer(home: &Home, id: &str, approves: bool, person: &Person, json: bool) -> Done {
    let (_, reception, fate) = deliver(home, id, approves, person)?;
    let later = if fate.is_final {
        String::new()
    } else {
        format!("\nTo look again: proofrange approvals {}", safe(id))
    };
    let words = told(id, reception, &fate) + &later;
    let Reception::Taken { client_waits } = reception else { return Err(Failure::Failed(words)) };
    if json {
        let Fate { answer, by, outcome, .. } = fate;
        print::out_value(
            &json!({ "id": id, "answer": answer, "by": by, "client_waits": client_waits, "outcome": outcome }),
        );
    }
    print::say(&words);
    Ok(0)
}

pub fn shadow(home: &Home, run: &str, person: &Person, json: bool) -> Done {
    let failed = |cause: &str| Failure::Failed(format!("cannot drop {run} to shadow: {cause}"));
    let live = Live::with_bundle(home, &home.resolve(run)?).ok_or_else(|| failed("it has ended"))?;
    let before: String = live
        .order(Order::Shadow { by: person.name() })
        .map_err(|_| failed("its supervisor does not answer; use `stop`"))?
        .ok_or_else(|| failed("it is starting or ending; try again, or use `stop`"))?;
    let (id, stage) = (&live.description.run_id, if before == "closed" { "closed" } else { "shadow" });
    _ = live.note_stage(stage);
    if json {
        print::out_value(&json!({ "run_id": id, "stage": stage, "was": before }));
    }
    print::say(&match before == stage {
        true => format!("{id} is already {stage}, and lets no write out."),
        false => format!("{id} is now in shadow: its writes are recorded, and not sent."),
    });
    Ok(0)
}
