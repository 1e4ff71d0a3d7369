//! `approvals`: shows the requests that wait for a person, or stays and asks about each.

use std::collections::HashSet;
use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use clap::Args;
use control::{Fate, Home, Live, Order, TrackedApproval};
use evidence::{ApprovalRequest, Client, Status, Waiting};
use range::Refusal;
use serde_json::{Value, json};

use super::answer::{deliver, describe, not_pending};
use crate::failure::Done;
use crate::flags::Person;
use crate::print::{self, safe};
use crate::views::approval;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Args)]
pub struct Arguments {
    /// Show all of this approval request
    id: Option<String>,
    /// Print its bytes as they would be sent
    #[arg(long, requires = "id")]
    raw: bool,
    /// Stay, and ask about each one as it comes
    #[arg(long, conflicts_with = "id")]
    watch: bool,
    /// With --watch: your name, for the record [default: $USER]
    #[arg(long = "as", value_name = "NAME", requires = "watch")]
    name: Option<String>,
}

pub fn run(home: &Home, arguments: Arguments, json: bool) -> Done {
    match arguments {
        Arguments { watch: true, name, .. } => watch(home, &Person { name, note: None }),
        Arguments { id: Some(id), raw: true, .. } => raw(home, &id),
        Arguments { id, .. } => list(home, id.as_deref(), json),
    }
}

fn list(home: &Home, id: Option<&str>, json: bool) -> Done {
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
    Ok(Status::Yes)
}

fn raw(home: &Home, id: &str) -> Done {
    let (_, one) = pending(home, |approval| approval.id == id).next().ok_or_else(|| not_pending(home, id))?;
    approval::print_raw(&one.request)?;
    Ok(Status::Yes)
}

/// Asks about each approval request as it comes, until the input ends.
fn watch(home: &Home, person: &Person) -> Done {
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
            std::thread::sleep(POLL_INTERVAL);
            continue;
        };
        let id = one.approval.id.clone();
        seen.insert(id.clone());
        print::say(&format!("\nRun {run}\n{}", approval::whole(&one)));
        let Some(word) = ask(Live::named(home, &run), one)? else { return Ok(Status::Yes) };
        if word.is_empty() {
            print::say(&format!("You gave no answer.\n{}", approval::how_to_answer(&id)));
            continue;
        }
        match deliver(home, &id, word == "yes", person) {
            Ok((asked, reception, fate)) => {
                print::say(&describe(&id, reception, &fate));
                unsettled.extend((!fate.is_final).then_some((id, asked, fate)));
            }
            Err(failure) => _ = failure.report(),
        }
    }
}

/// Prints any change in what became of an answered request, and says whether more can change.
fn is_still_open((id, asked, known): &mut (String, TrackedApproval, Fate)) -> bool {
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
        while !sandbox::readable_within(rustix::stdio::stdin(), Some(POLL_INTERVAL)) {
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
            word if ["yes", "no", ""].contains(&word.as_str()) => return Ok(Some(word)),
            _ => print::say("That is no answer."),
        }
    }
}

/// The waiting requests that `is_wanted` picks, each with its run's id. A body is fetched only when its turn
/// comes.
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

/// The requests that wait in one run, or `None` if the run does not respond.
fn approvals_of(run: &Live) -> Option<Vec<(ApprovalRequest, Client)>> {
    run.order(Order::Pending).map(Option::unwrap_or_default).ok()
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
