//! The help. It lists the commands in groups, for which Clap has no headings of its own, and gives each examples.

use clap::Command;
use clap::builder::Styles;

/// Each heading with its commands, in the order in which people meet them.
pub const GROUPS: [(&str, &[&str]); 8] = [
    ("Start", &["demo", "doctor", "init"]),
    ("Run", &["run", "batch", "guard", "replay", "runs", "diff", "apply"]),
    ("Contracts", &["learn", "validate", "explain", "inventory", "fetch", "pins", "schema"]),
    ("Proof before a run", &["check", "challenge", "gate", "accept", "twin"]),
    (
        "Live runs",
        &[
            "ps",
            "stop",
            "shadow",
            "attach",
            "allow",
            "publish",
            "sync",
            "snapshot",
            "exec",
            "approvals",
            "approve",
            "reject",
            "console",
        ],
    ),
    ("Evidence", &["show", "actions", "events", "verify", "report", "compare", "export", "traces"]),
    ("Decisions", &["review", "receipt", "sign"]),
    ("Upkeep", &["key", "prune", "completions", "man"]),
];

/// Command lines, without the program's name.
pub const EXAMPLES: &str = include_str!("examples.txt");

/// The text that ends the help: the table of exit statuses.
pub fn closing() -> String {
    let rows = evidence::Status::ALL.map(|status| format!("  {:<4} {}\n", status.code(), status.meaning()));
    format!("Exit status of every command:\n{}\nNew here? Try `proofrange demo`.", rows.concat())
}

/// Makes the help of `all` list its commands in their groups.
pub fn with_groups(all: Command) -> Command {
    let template = template(&all);
    all.help_template(template)
}

/// Puts each command's examples after its options, and before what else it has there.
pub fn with_examples(all: Command) -> Command {
    all.mut_subcommands(|command| examples_of(command, ""))
}

fn examples_of(command: Command, parents: &str) -> Command {
    let start = format!("{parents}{} ", command.get_name());
    let own = EXAMPLES.lines().filter(|line| line.starts_with(&start) || *line == start.trim_end());
    let lines = String::from_iter(own.map(|line| format!("\n  proofrange {line}")));
    let rest = command.get_after_help().map(|rest| format!("\n\n{rest}")).unwrap_or_default();
    match lines.is_empty() {
        true => command,
        false => command
            .after_help(format!("Examples:{lines}{rest}"))
            .mut_subcommands(|one| examples_of(one, &start)),
    }
}

/// A copy of `all` without the hidden commands, which the generators of completions and manuals would offer.
pub fn visible(all: &Command) -> Command {
    let shown = all.get_subcommands().filter(|one| !one.is_hide_set()).cloned();
    let own = Command::new("proofrange")
        .version(range::VERSION)
        .about(all.get_about().cloned().unwrap_or_default());
    own.args(all.get_arguments().cloned())
        .subcommands(shown)
        .subcommand_required(true)
        .disable_help_subcommand(true)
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
