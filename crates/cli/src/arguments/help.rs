//! The list of commands, in the order in which people meet them. Clap has no headings for it.

use clap::builder::Styles;
use clap::{Command, CommandFactory, FromArgMatches};

use super::Arguments;

const GROUPS: [(&str, &[&str]); 8] = [
    ("Start", &["demo", "doctor", "init"]),
    ("Run", &["run", "batch", "replay", "diff", "apply"]),
    ("Contracts", &["validate", "explain", "inventory", "fetch", "pins", "schema"]),
    ("Proof before a run", &["check", "challenge", "gate", "accept", "twin"]),
    ("Live runs", &["ps", "stop", "shadow", "exec", "approvals", "approve", "reject", "console"]),
    ("Evidence", &["show", "actions", "events", "verify", "report", "compare", "export"]),
    ("Decisions", &["review", "receipt", "sign"]),
    ("Upkeep", &["key", "prune", "completions", "man"]),
];

pub fn parse() -> Result<Arguments, clap::Error> {
    let command = Arguments::command();
    let template = template(&command);
    Arguments::from_arg_matches(&command.help_template(template).try_get_matches()?)
}

pub fn closing() -> String {
    let rows = evidence::Status::ALL.map(|status| format!("  {:<4} {}\n", status.code(), status.meaning()));
    format!("Exit status of every command:\n{}\nNew here? Try `proofrange demo`.", rows.concat())
}

fn template(all: &Command) -> String {
    let styles = Styles::default();
    let (header, literal) = (styles.get_header(), styles.get_literal());
    let mut text = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (heading, names) in GROUPS {
        text += &format!("\n{header}{heading}:{header:#}\n");
        for (name, about) in
            names.iter().filter_map(|name| Some((name, all.find_subcommand(name)?.get_about()?)))
        {
            text += &format!("  {literal}{name:<11}{literal:#}  {about}\n");
        }
    }
    text + &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(command: &Command) -> impl Iterator<Item = &Command> {
        command.get_subcommands().filter(|one| !one.is_hide_set())
    }

    #[test]
    fn every_command_is_in_one_group() {
        let all = Arguments::command();
        let mut names = Vec::from_iter(shown(&all).map(Command::get_name));
        let mut listed = GROUPS.map(|(_, names)| names).concat();
        names.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, names);
    }

    #[test]
    fn every_argument_has_help_and_every_flag_is_in_the_manual() {
        let (all, manual) = (Arguments::command(), include_str!("../../../../docs/commands.md"));
        let mut lacking = Vec::new();
        for command in shown(&all).flat_map(|one| shown(one).chain([one])) {
            for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
                let is_named = argument.get_long().is_none_or(|flag| manual.contains(&format!("--{flag}")));
                if argument.get_help().is_none() || !is_named {
                    lacking.push(format!("{} {}", command.get_name(), argument.get_id()));
                }
            }
        }
        assert_eq!(lacking, [""; 0]);
    }
}
