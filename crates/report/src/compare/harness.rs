//! Names the program that played the agent.

use std::path::Path;

use crate::text::brief;

/// The program, and its script if it has one. The rest of a command may be the task.
pub(crate) fn harness(command: &[String]) -> String {
    let words: Vec<&str> = match command {
        [shell, flag, line]
            if shell.ends_with("sh") && flag == "-c" && !line.trim().contains([';', '&', '|', '\n']) =>
        {
            line.split_whitespace().collect()
        }
        _ => command.iter().map(String::as_str).collect(),
    };
    let name = |word: &&str| {
        Path::new(word).file_name().map_or((*word).to_owned(), |name| name.to_string_lossy().into_owned())
    };
    let is_a_script = |word: &&&str| {
        !word.contains(' ')
            && [".py", ".js", ".mjs", ".ts", ".sh", ".rb"].iter().any(|ending| word.ends_with(ending))
    };
    let module = words
        .iter()
        .skip_while(|word| **word != "-m")
        .nth(1)
        .filter(|_| words.first().is_some_and(|program| program.contains("python")));
    brief(
        &words
            .first()
            .into_iter()
            .chain(module.or(words.iter().skip(1).find(is_a_script)))
            .map(name)
            .collect::<Vec<_>>()
            .join(" "),
        60,
    )
}
