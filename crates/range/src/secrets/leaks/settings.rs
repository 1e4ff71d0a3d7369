//! Takes the secrets out of files of settings that a project cannot do without.

use contract::dotenv::{self, Entry};
use gateway::Vault;

use super::shapes::is_secret_text;
use super::{shell, values};

const DOTENV_STARTS: &[&str] = &[".env.", ".env-", ".env_", ".envrc", ".flaskenv", ".dev.vars"];
const SAMPLE_ENDINGS: &[&str] = &["example", "sample", "template", ".dist"];
/// A line of a `.env` that starts so is meant for a shell.
const COMMANDS: &[&str] =
    &["[", "[[", "case", "declare", "elif", "else", "for", "if", "readonly", "test", "then"];
const MAX_NAMES_TOLD: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Settings {
    GitConfig,
    /// A sample's passwords are made up, so it loses only what has the shape of a live secret.
    Dotenv {
        is_script: bool,
        is_sample: bool,
    },
}

#[derive(Default)]
pub(crate) struct Cleaned {
    pub text: String,
    /// The variables that have lost their values.
    emptied: Vec<String>,
}

impl Cleaned {
    /// What the copy lacks, in words that follow "a copy".
    pub fn loss(&self) -> String {
        let told = self.emptied.get(..MAX_NAMES_TOLD).unwrap_or(&self.emptied).join(", ");
        match self.emptied.len() {
            0 => "without its credentials".to_owned(),
            1..=MAX_NAMES_TOLD => format!("with no value for {told}"),
            all => format!("with no value for {told} and {} more", all - MAX_NAMES_TOLD),
        }
    }

    fn note(&mut self, name: &str) {
        if !name.is_empty() && !self.emptied.iter().any(|known| known == name) {
            self.emptied.push(name.to_owned());
        }
    }
}

impl Settings {
    pub fn dotenv_called(name: &str) -> Option<Self> {
        let is_sample = SAMPLE_ENDINGS.iter().any(|end| name.ends_with(end));
        (name.ends_with(".env") || DOTENV_STARTS.iter().any(|start| name.starts_with(start)))
            .then_some(Self::Dotenv { is_script: name.starts_with(".envrc"), is_sample })
    }

    pub fn is_sample(self) -> bool {
        matches!(self, Self::Dotenv { is_sample: true, .. })
    }

    pub fn clean(self, text: &str, vault: &Vault) -> Cleaned {
        match self {
            Self::GitConfig => Cleaned { text: clean_git_config(text, vault), emptied: Vec::new() },
            Self::Dotenv { is_script, is_sample } => Dotenv { vault, is_script, is_sample }.clean(text),
        }
    }
}

struct Dotenv<'a> {
    vault: &'a Vault,
    is_script: bool,
    is_sample: bool,
}

impl Dotenv<'_> {
    /// Every name stays, and so does each value that is no secret. A setting that is commented out counts
    /// like any other.
    fn clean(&self, mut text: &str) -> Cleaned {
        let mut cleaned = Cleaned::default();
        while let Some(entry) = dotenv::entries(text).next() {
            let line = self.is_for_a_shell(&entry).then(|| shell::first_line(text)).flatten();
            let length = match line.filter(|line| line.end > 0) {
                Some(line) => self.add_commands(text, &line, &mut cleaned),
                None => self.add_entry(&entry, &mut cleaned),
            };
            text = text.get(length..).unwrap_or_default();
        }
        cleaned
    }

    /// A shell ends a value at a space or a `;`, where a library reads on to the end of the line. So a
    /// `.env` is read as the library does, unless the line clearly goes on with more.
    fn is_for_a_shell(&self, entry: &Entry<'_>) -> bool {
        let head = entry.head.trim_start().trim_start_matches("export ").trim_start();
        match head.strip_prefix(entry.name).filter(|_| !entry.name.is_empty()).map(str::trim) {
            _ if entry.is_comment() => false,
            Some("=" | ":")
                if !head.ends_with(&format!("{}=", entry.name)) || entry.value.starts_with(' ') =>
            {
                false
            }
            Some("=") => self.is_script || sets_another(entry.value),
            _ => {
                let first = entry.head.split_whitespace().chain(entry.value.split_whitespace()).next();
                self.is_script || first.is_some_and(|word| COMMANDS.contains(&word))
            }
        }
    }

    /// Gives the entry's length.
    fn add_entry(&self, entry: &Entry<'_>, cleaned: &mut Cleaned) -> usize {
        let (value, comment) = entry.split_at_comment();
        let line_end = entry.value.split_at(entry.value.trim_end_matches(['\r', '\n']).len()).1;
        cleaned.text += entry.head;
        if self.is_secret(entry.name, value, &[entry.head, value].concat()) {
            cleaned.text += line_end;
            cleaned.note(entry.name);
        } else if self.is_secret("", comment, comment) {
            cleaned.text.extend([value, line_end]);
        } else {
            cleaned.text += entry.value;
        }
        entry.head.len() + entry.value.len()
    }

    /// Gives the line's length.
    fn add_commands(&self, text: &str, line: &shell::Line, cleaned: &mut Cleaned) -> usize {
        let mut copied = 0;
        for place in &line.words {
            let word = text.get(place.clone()).unwrap_or_default();
            let (name, value) = assignment(word).unwrap_or(("", word));
            if self.is_secret(name, value, word) {
                cleaned.text += text.get(copied..place.end - value.len()).unwrap_or_default();
                // A command keeps the number of its arguments.
                cleaned.text += if name.is_empty() { "''" } else { "" };
                cleaned.note(name);
                copied = place.end;
            }
        }
        cleaned.text += text.get(copied..line.end).unwrap_or_default();
        line.end
    }

    /// `whole` has both the name and the value, as they are written.
    fn is_secret(&self, name: &str, value: &str, whole: &str) -> bool {
        let seems_so =
            || if name.is_empty() { values::tells_a_secret(value) } else { !values::is_plain(name, value) };
        is_secret_text(whole, self.vault) || (!self.is_sample && seems_so())
    }
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=')
        .filter(|(name, _)| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Whether the first word of `value` is followed by another variable's setting.
fn sets_another(value: &str) -> bool {
    let rest = shell::word_length(value).and_then(|length| value.get(length..)).unwrap_or_default();
    let next = rest.trim_start_matches([' ', '\t', ';', '&']);
    next.starts_with("export ")
        || (rest.starts_with([' ', '\t'])
            && assignment(next).is_some_and(|(name, _)| name == name.to_uppercase()))
}

fn clean_git_config(text: &str, vault: &Vault) -> String {
    let without_login = |line: &str| match line.split_once("://") {
        Some((before, rest)) if before.ends_with("http") || before.ends_with("https") => {
            let host_starts =
                rest.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
            format!("{before}://{}", rest.get(host_starts..).unwrap_or_default())
        }
        _ => line.to_owned(),
    };
    let is_safe = |line: &String| {
        let key = line.trim_start().to_lowercase();
        !["extraheader", "password", "token"].iter().any(|secret| key.starts_with(secret))
            && !is_secret_text(line, vault)
    };
    text.split_inclusive('\n').map(without_login).filter(is_safe).collect()
}
