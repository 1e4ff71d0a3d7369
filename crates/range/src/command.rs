//! Finds the programs that a command of the contract starts.

use contract::Command;

/// Where a host has this binary, if its command starts with it.
pub(crate) const OWN_BINARY: &str = "/run/proofrange";

/// The program that a command starts. For a line of shell, the first word of each of its commands.
pub(crate) fn programs(command: &Command) -> Vec<&str> {
    let is_shell = |program: &str| matches!(program.rsplit('/').next(), Some("sh" | "bash" | "dash" | "zsh"));
    let (program, script) = match command {
        Command::Shell(script) => (None, script.as_str()),
        Command::Words(words) => match words.as_slice() {
            [shell, flags, script, ..]
                if is_shell(shell) && flags.starts_with('-') && flags.contains('c') =>
            {
                (Some(shell), script.as_str())
            }
            words => (words.first(), ""),
        },
    };
    let is_program =
        |word: &&str| !word.contains('=') && !["exec", "env", "then", "do", "if", "!"].contains(word);
    let parts = script.split([';', '&', '|', '(', '\n']);
    program
        .map(String::as_str)
        .into_iter()
        .chain(parts.filter_map(|part| part.split_whitespace().find(is_program)))
        .collect()
}
