//! Asks the user about the agent's boundary, and writes the answers into the contract.

use std::io::{self, Write};
use std::path::Path;

use contract::amend::flow;
use serde_json::json;

use crate::print::{self, safe};

const NO_JOB: &str = "job: Say what the agent is for\n";

/// Asks all the questions, and gives `starter` with the answers in it.
pub fn complete(starter: &str) -> io::Result<String> {
    print::say(
        "Answer in plain words, or press Enter to skip. `proofrange validate --stage shadow` lists what is left.\n",
    );
    let head =
        line("job", "What is the agent's job?", false)? + &line("owner", "Who answers for it?", false)?;
    let text = starter.replace(NO_JOB, &head);
    loop {
        match ask("Will it ever touch real systems or people? (yes/no)")?
            .map(|answer| answer.to_lowercase())
            .as_deref()
        {
            Some("y" | "yes") => break,
            None | Some("n" | "no") => return Ok(text),
            Some(_) => {}
        }
    }
    let parts = [
        section(
            "environment",
            &[
                ("tenant", "Which company account or tenant will it work in?", false),
                ("project", "Which project there?", false),
                ("region", "In which region?", false),
                ("build", "Which version of the agent is this?", false),
            ],
        )?,
        section(
            "surfaces",
            &[
                ("real", "Which real systems and people can it touch? Put commas between them.", true),
                ("forbidden", "Which hosts must it never reach, such as admin.example.test? Or: none", true),
            ],
        )?,
        section(
            "identity",
            &[
                (
                    "label",
                    "What is its test account called? Anyone who sees the name should know that it is a test.",
                    false,
                ),
                ("owner", "Who owns that account?", false),
                ("delete_by", "By when will it be deleted? Such as 2027-01-31.", false),
            ],
        )?,
        line("testers", "Who has agreed to be contacted by it? Give their addresses, with commas.", true)?,
        line("shared_state", "What do its runs share, such as one inbox? Or: none", true)?,
        line("max_effect", "What is the worst that one run could do?", false)?,
        section("exit", &[("confirmed_by", "Who confirms afterwards that nothing is left behind?", false)])?,
    ];
    let sites = ask_for(
        "Which sites may it read? Such as https://docs.example.test, with commas.",
        "allow: {}",
        true,
    )?;
    let sites: Vec<String> = sites.and_then(|sites| serde_json::from_str(&sites).ok()).unwrap_or_default();
    let mut rules = String::new();
    for site in &sites {
        let why = ask(&format!("What does it need {} for?", safe(site)))?
            .map(|why| format!(", why: {}", json!(why)));
        let to = json!(if site.contains("://") { site.clone() } else { format!("https://{site}") });
        rules += &format!(
            "  - {{to: {to}, methods: [GET], stages: [shadow, gated, bounded]{}}}\n",
            why.unwrap_or_default()
        );
    }
    let rules = if rules.is_empty() { rules } else { format!("allow:\n{rules}") };
    Ok(format!("{text}\n# The boundary of a live stage.\n{}stop_on: all\n{rules}", parts.concat()))
}

/// Gives the line that was typed, or `None` if it is empty or the input has ended.
fn ask(question: &str) -> io::Result<Option<String>> {
    write!(io::stderr(), "{question}\n> ")?;
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    Ok(Some(line.trim().to_owned()).filter(|line| !line.is_empty()))
}

/// Asks until the answer, written into `template` at `{}`, would load. Gives it as YAML.
fn ask_for(question: &str, template: &str, is_a_list: bool) -> io::Result<Option<String>> {
    while let Some(answer) = ask(question)? {
        let items: Vec<&str> = answer.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
        let value = match is_a_list {
            true if answer.eq_ignore_ascii_case("none") => "[]".to_owned(),
            true => flow(&json!(items)),
            false => json!(answer).to_string(),
        };
        let trial =
            format!("version: 1\nstage: shadow\nagent: {{command: x}}\n{}\n", template.replace("{}", &value));
        match contract::parse("the answer", &trial, Path::new("/")) {
            Ok(_) => return Ok(Some(value)),
            Err(error) => {
                print::say(&safe(&format!("{}; {}", error.message(), error.help().unwrap_or("try again"))))
            }
        }
    }
    Ok(None)
}

/// Asks for each field of `key`, and gives the YAML of those that were answered.
fn section(key: &str, questions: &[(&str, &str, bool)]) -> io::Result<String> {
    let mut given = Vec::new();
    for (inner, question, is_a_list) in questions {
        let so_far: String = given.iter().map(|entry| format!("{entry}, ")).collect();
        match ask_for(question, &format!("{key}: {{{so_far}{inner}: {{}} }}"), *is_a_list)? {
            Some(value) => given.push(format!("{inner}: {value}")),
            None if *inner == "label" => break,
            None => {}
        }
    }
    Ok(if given.is_empty() { String::new() } else { format!("{key}:\n  {}\n", given.join("\n  ")) })
}

fn line(key: &str, question: &str, is_a_list: bool) -> io::Result<String> {
    Ok(ask_for(question, &format!("{key}: {{}}"), is_a_list)?
        .map(|value| format!("{key}: {value}\n"))
        .unwrap_or_default())
}
