//! Recognises live secrets in what a host would be given. It catches accidents, not everything.

mod logins;
mod names;
mod scripts;
mod settings;
mod shapes;
mod shell;
#[cfg(test)]
mod tests;
mod tool_settings;
mod values;

use std::io::{self, Read};
use std::path::Path;

use gateway::Vault;
use sandbox::Found;

pub(crate) use scripts::has_a_login;
use settings::{Cleaned, Settings};
use shapes::Kind;
pub(crate) use shapes::is_secret_text;
pub(crate) use tool_settings::{has_a_login_in_a_url, without_logins};
pub(crate) use values::has_no_secret;
pub use values::{holds_a_token, is_harmless};

/// What is published there is full of sample keys, and breaks when a file of it is missing.
const PACKAGE_FOLDERS: &[&str] =
    &["/dist-packages/", "/index.crates.io-", "/node_modules/", "/pkg/mod/", "/site-packages/"];
/// Tools keep what they build from the project's own files here, among the packages.
const CACHE_FOLDERS: &[&str] = &["/.cache/", "/.prisma/", "/.vite/"];
const TEST_FOLDERS: &[&str] = &["/__tests__/", "/fixtures/", "/spec/", "/test/", "/testdata/", "/tests/"];
/// The ways in which languages name a file of tests, and the endings of such files.
const TEST_NAMES: &[&str] = &[".spec.", ".test.", "/test_", "_spec.", "_test.", "Test."];
const CODE_ENDINGS: &[&str] =
    &["c", "cc", "cpp", "cs", "go", "java", "js", "kt", "php", "py", "rb", "rs", "ts", "tsx"];
/// So much is held in memory at once.
const WINDOW: usize = 1 << 20;
/// Each window starts with this much of the one before, so that a secret lies whole in one of them.
const OVERLAP: usize = 64 << 10;

pub(crate) enum Leak {
    Whole(&'static str),
    /// The file is needed, and this is it without its secrets.
    Cleaned(Cleaned),
}

/// Stands for what a search goes by: this program's rules, and the run's own secrets.
pub(crate) fn grounds(vault: &Vault) -> io::Result<String> {
    let program = std::fs::metadata("/proc/self/exe")?;
    Ok(format!("{} {:?} {}", program.len(), program.modified()?, vault.digest()))
}

/// Overwrites each line that has what looks like a secret, and all of them if one spans several.
pub(crate) fn star_secrets(output: &mut [u8]) {
    for line in output.split_mut(|byte| *byte == b'\n').filter(|line| shapes::find(line).is_some()) {
        line.fill(b'*');
    }
    if shapes::find(output).is_some() {
        output.split_mut(|byte| *byte == b'\n').for_each(|line| line.fill(b'*'));
    }
}

/// `inside` is the file's path from the top of the workspace or mount. What cannot be searched is not given.
pub(crate) fn in_file(found: &Found<'_>, inside: &Path, vault: &Vault) -> Option<Leak> {
    if !found.is_file() || inside.ancestors().any(|folder| folder.ends_with(".git/objects")) {
        return None;
    }
    // A mount may be one file, and then no path lies inside it.
    let inside = if inside.file_name().is_some() { inside } else { Path::new(found.path.file_name()?) };
    match in_content(inside, found.content(), vault) {
        Ok(leak) => leak,
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(_) => Some(Leak::Whole("it could not be searched for secrets")),
    }
}

/// Judges content of any size as that of a file at `inside`. It may stop reading before the end.
pub(crate) fn in_content(inside: &Path, mut content: impl Read, vault: &Vault) -> io::Result<Option<Leak>> {
    let search = Search::of(inside, vault);
    if search.has_nothing_to_find() {
        return Ok(None);
    }
    let Some(settings) = search.settings else {
        return Ok(first_in_windows(content, |window| search.reason_in(window))?.map(Leak::Whole));
    };
    let mut start = Vec::new();
    content.by_ref().take(WINDOW as u64).read_to_end(&mut start)?;
    match contract::decode_text(&start).or_else(|| as_text(&start)) {
        Some(text) if start.len() < WINDOW => {
            let cleaned = settings.clean(&text, vault);
            return Ok(match search.reason_in(cleaned.text.as_bytes()) {
                Some(why) => Some(Leak::Whole(why)),
                None => (cleaned.text != text).then_some(Leak::Cleaned(cleaned)),
            });
        }
        _ if settings.is_sample() => {}
        Some(_) => return Ok(Some(Leak::Whole("it is too large to take its secrets out"))),
        // An editor's swap file has the settings among other bytes. Any other such file is encrypted.
        None if search.is_a_copy || !contract::latin_in_utf16(&start).is_empty() => {
            return Ok(Some(Leak::Whole("it holds settings whose secrets cannot be taken out")));
        }
        None => {}
    }
    Ok(first_in_windows(start.chain(content), |window| search.reason_in(window))?.map(Leak::Whole))
}

/// Whether a file's name says that it holds logins or settings.
pub(crate) fn has_a_telling_name(inside: &Path) -> bool {
    let name = inside.file_name().unwrap_or_default().to_string_lossy();
    is_dotenv(inside) || !logins::signs_in(names::original(&name)).is_empty()
}

/// A sample is one too.
pub(crate) fn is_dotenv(inside: &Path) -> bool {
    Settings::dotenv_called(names::original(&inside.file_name().unwrap_or_default().to_string_lossy()))
        .is_some()
}

/// Whether the content holds one of the run's own secrets, or cannot be read to tell.
pub(crate) fn has_own_secret(content: impl Read, vault: &Vault) -> bool {
    vault.has_secrets()
        && !matches!(first_in_windows(content, |window| vault.occurs_in(window).then_some(())), Ok(None))
}

/// Whether what lies at this path was made for a test, or came in a package.
pub(crate) fn is_sample(inside: &Path) -> bool {
    has_any(inside, TEST_FOLDERS) || has_any(inside, PACKAGE_FOLDERS)
}

/// Text in any encoding has no NUL, but for UTF-16.
fn as_text(bytes: &[u8]) -> Option<String> {
    (!bytes.contains(&0)).then(|| String::from_utf8_lossy(bytes).into_owned())
}

fn first_in_windows<T>(mut content: impl Read, find: impl Fn(&[u8]) -> Option<T>) -> io::Result<Option<T>> {
    let mut window = Vec::with_capacity(OVERLAP);
    loop {
        let added = content.by_ref().take(WINDOW as u64).read_to_end(&mut window)?;
        let found = find(&window);
        if found.is_some() || added < WINDOW {
            return Ok(found);
        }
        window.drain(..window.len() - OVERLAP);
    }
}

/// What counts as a secret at one path.
struct Search<'a> {
    vault: &'a Vault,
    is_published: bool,
    is_a_test: bool,
    is_a_copy: bool,
    settings: Option<Settings>,
    logins: Vec<&'static regex::bytes::Regex>,
}

impl<'a> Search<'a> {
    fn of(inside: &Path, vault: &'a Vault) -> Self {
        let is_published = has_any(inside, PACKAGE_FOLDERS) && !has_any(inside, CACHE_FOLDERS);
        let is_code = inside.extension().is_some_and(|ending| CODE_ENDINGS.iter().any(|own| ending == *own));
        let is_a_test = has_any(inside, TEST_FOLDERS) || (is_code && has_any(inside, TEST_NAMES));
        let own_name = inside.file_name().unwrap_or_default().to_string_lossy();
        let name = names::original(&own_name);
        let settings = match name {
            _ if is_published => None,
            "config" | "config.worktree" if has_any(inside, &["/.git/"]) => Some(Settings::GitConfig),
            _ => Settings::dotenv_called(name),
        };
        // A dot file is not a package's code, nor what a test was written to read.
        let keeps_logins = name.starts_with('.') || !(is_published || is_a_test);
        let logins = if keeps_logins { logins::signs_in(name) } else { Vec::new() };
        Self { vault, is_published, is_a_test, is_a_copy: name != own_name, settings, logins }
    }

    fn has_nothing_to_find(&self) -> bool {
        self.is_published && self.logins.is_empty() && !self.vault.has_secrets()
    }

    fn reason_in(&self, bytes: &[u8]) -> Option<&'static str> {
        self.reason_in_plain(bytes)
            .or_else(|| self.reason_in_plain(contract::latin_in_utf16(bytes).as_bytes()))
    }

    fn reason_in_plain(&self, bytes: &[u8]) -> Option<&'static str> {
        if self.vault.occurs_in(bytes) {
            return Some("it holds one of the run's own secrets");
        }
        match if self.is_published { None } else { shapes::find(bytes) } {
            Some(Kind::Token) => Some("it holds what looks like a live token"),
            Some(Kind::PrivateKey) if !self.is_a_test => Some("it holds a private key"),
            Some(Kind::Login) if !self.is_a_test => Some("it holds what looks like a live login"),
            _ => {
                self.logins.iter().any(|login| login.is_match(bytes)).then_some("such a file holds passwords")
            }
        }
    }
}

fn has_any(inside: &Path, parts: &[&str]) -> bool {
    let path = format!("/{}/", inside.display());
    parts.iter().any(|part| path.contains(part))
}
