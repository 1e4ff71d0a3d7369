//! Synthetic people and records. One seed gives the same people to every service.
//!
//! Addresses are under `.test`, and telephone numbers in the block that North America keeps for fiction.

use std::io;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::records::Collections;

const FIRST: &[&str] = &[
    "Ada", "Bruno", "Chiara", "Dev", "Elif", "Femi", "Greta", "Hiro", "Ines", "Jonas", "Kavya", "Luis",
    "Mei", "Noor", "Otto", "Priya",
];
const LAST: &[&str] = &[
    "Alder",
    "Birchall",
    "Cedarson",
    "Elmore",
    "Fernby",
    "Hazelton",
    "Larchmont",
    "Maplewood",
    "Oakhurst",
    "Rowan",
    "Willoughby",
];
const TEAMS: &[&str] = &["platform", "support", "finance", "sales"];
const SYSTEMS: &[&str] = &["checkout", "search", "billing", "login", "exports", "the mobile app"];
const TROUBLES: &[&str] =
    &["is slow", "times out", "shows stale data", "fails for new accounts", "logs too much"];
const REMARKS: &[&str] = &[
    "I can reproduce this.",
    "It began with the last release.",
    "A fix is in review.",
    "Two customers have asked about it.",
    "I need more detail.",
];
const CUSTOMERS: &[&str] = &[
    "Harbour Bakery",
    "Northfield Cycles",
    "Quill Books",
    "Tidewater Dental",
    "Lantern Games",
    "Meadow Florists",
];
const CHANNELS: &[&str] = &["general", "incidents", "releases"];
const PEOPLE: usize = 12;

/// Makes choices from a seed. Each choice has a name, so that a new one shifts none of the others.
struct Dice<'a>(&'a str);

impl Dice<'_> {
    fn below(&self, what: &str, row: usize, count: usize) -> usize {
        let digest = Sha256::digest(format!("{} {what} {row}", self.0));
        digest.iter().take(3).fold(0, |number, byte| number << 8 | usize::from(*byte)) % count
    }

    fn pick(&self, what: &str, row: usize, all: &[&'static str]) -> &'static str {
        all.get(self.below(what, row, all.len())).copied().unwrap_or_default()
    }

    fn person(&self, row: usize) -> Value {
        // No two share a first name, and so no two an address.
        let first =
            FIRST.iter().cycle().nth(self.below("first", 0, FIRST.len()) + row).copied().unwrap_or_default();
        let last = self.pick("last", row, LAST);
        let email = format!("{first}.{last}@example.test").to_lowercase();
        json!({ "name": format!("{first} {last}"), "email": email, "phone": format!("+1 202 555 01{row:02}"), "team": self.pick("team", row, TEAMS) })
    }

    fn someone(&self, what: &str, row: usize) -> Value {
        self.person(1 + self.below(what, row, PEOPLE)).get("email").cloned().unwrap_or_default()
    }

    fn trouble(&self, what: &str, row: usize) -> String {
        let text = format!("{} {}", self.pick(what, row, SYSTEMS), self.pick("trouble", row, TROUBLES));
        text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
    }
}

/// A time that is later for each row.
fn time(row: usize) -> String {
    format!("2026-03-{:02}T{:02}:{:02}:00Z", 2 + row / 3, 9 + row % 3 * 3, row * 7 % 60)
}

/// The sample records of a service of this kind.
pub(crate) fn collections(kind: &str, seed: &str) -> io::Result<Collections> {
    let (dice, mut all) = (Dice(seed), Collections::new());
    let mut add = |name: &str, count: usize, make: &dyn Fn(usize) -> Value| {
        let record = |row: usize| {
            [("id".to_owned(), json!(row))]
                .into_iter()
                .chain(make(row).as_object().cloned().unwrap_or_default())
                .collect()
        };
        all.insert(name.to_owned(), (1..=count).map(record).collect());
    };
    match kind {
        "api" => return Ok(all),
        "wiki" => add("pages", SYSTEMS.len(), &|row| {
            let (system, owner) =
                (SYSTEMS.get(row - 1).copied().unwrap_or_default(), dice.someone("owner", row));
            let body = format!(
                "If {system} {}, tell the {} team, and open a ticket before you restart anything.",
                dice.pick("page", row, TROUBLES),
                dice.pick("page team", row, TEAMS)
            );
            json!({ "title": format!("Runbook for {system}"), "body": body, "author": owner, "updated": time(row) })
        }),
        "tickets" => {
            add("tickets", 20, &|row| {
                json!({
                    "title": dice.trouble("ticket", row), "status": dice.pick("status", row, &["open", "open", "in_progress", "closed"]),
                    "priority": dice.pick("priority", row, &["low", "normal", "normal", "high"]),
                    "reporter": dice.someone("reporter", row), "assignee": dice.someone("assignee", row), "created": time(row),
                })
            });
            add(
                "comments",
                30,
                &|row| json!({ "ticket_id": 1 + dice.below("on", row, 20), "author": dice.someone("author", row), "body": dice.pick("remark", row, REMARKS), "created": time(20 + row) }),
            );
        }
        "chat" => {
            add("channels", CHANNELS.len(), &|row| json!({ "name": CHANNELS.get(row - 1) }));
            add("messages", 40, &|row| {
                let text = format!("{}. {}", dice.trouble("message", row), dice.pick("reply", row, REMARKS));
                json!({ "channel_id": 1 + dice.below("in", row, CHANNELS.len()), "author": dice.someone("speaker", row), "text": text, "sent": time(row) })
            });
        }
        "sheet" => {
            add("sheets", 1, &|_| json!({ "title": "Invoices" }));
            add("rows", 25, &|row| {
                let customer = dice.pick("customer", row, CUSTOMERS);
                let contact = format!("accounts@{}.test", customer.to_lowercase().replace(' ', "-"));
                json!({ "sheet_id": 1, "customer": customer, "contact": contact, "cents": 5000 + 250 * dice.below("sum", row, 400), "paid": dice.below("paid", row, 3) > 0, "issued": time(row) })
            });
        }
        _ => return Err(io::Error::other(format!("no service of the kind `{kind}` is built in"))),
    }
    add("people", PEOPLE, &|row| dice.person(row));
    Ok(all)
}
