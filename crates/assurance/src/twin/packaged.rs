//! A server that `npx` or `uvx` would download as it starts. A range has no way out, so its twin `needs` the package.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// What such a command runs.
#[derive(Debug, PartialEq)]
pub(super) struct Packaged {
    is_from_npm: bool,
    /// With its extras, if it is Python's.
    package: String,
    /// As it is written, such as `1.2.0` or `latest`.
    version: Option<String>,
    /// `None` if it is the package's own.
    program: Option<String>,
    pub arguments: Vec<String>,
}

/// A host's `needs` and its `command`.
pub(super) type Pinned = (Vec<String>, Vec<String>);

impl Packaged {
    /// `None` for another command, and for one with an option whose effect a twin would lack.
    pub fn of(command: &[String]) -> Option<Self> {
        let (launcher, words) = command.split_first()?;
        let is_from_npm = match Path::new(launcher).file_name()?.to_str()? {
            "npx" | "bunx" | "pnpx" => true,
            "uvx" => false,
            _ => return None,
        };
        let (mut words, mut named) = (words.iter(), None);
        let first = loop {
            let word = words.next()?;
            match word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value))) {
                ("-y" | "--yes" | "-q" | "--quiet" | "--silent" | "--", _) => {}
                ("-p" | "--package", value) if is_from_npm && named.is_none() => {
                    named = Some(value.or_else(|| words.next().map(String::as_str))?)
                }
                ("--from", value) if !is_from_npm => {
                    named = Some(value.or_else(|| words.next().map(String::as_str))?)
                }
                _ if word.starts_with('-') => return None,
                _ => break word,
            }
        };
        let written = named.unwrap_or(first);
        let apart =
            written.split_once("==").or(written.rsplit_once('@').filter(|(name, _)| !name.is_empty()));
        let (package, version) =
            apart.map_or((written, None), |(name, version)| (name, Some(version.to_owned())));
        let is_a_name = package.matches('/').count() == usize::from(package.starts_with('@'))
            && !package.starts_with('.')
            && package.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-[,]".contains(c));
        let (package, program, arguments) =
            (package.to_owned(), named.map(|_| first.clone()), words.cloned().collect());
        is_a_name.then_some(Self { is_from_npm, package, version, program, arguments })
    }

    fn need_without_a_version(&self) -> String {
        if self.is_from_npm { format!("npm:{}@", self.package) } else { format!("pip:{}==", self.package) }
    }

    /// The entry of `needs` that has it, in its own version if it names one.
    pub fn among<'a>(&self, needs: &'a [String]) -> Option<&'a String> {
        let exact = self.version.as_ref().filter(|own| is_exact(own));
        let is_it = |version: &str| exact.is_none_or(|exact| exact == version);
        needs.iter().find(|need| need.strip_prefix(&self.need_without_a_version()).is_some_and(is_it))
    }

    /// Asks its registry, through this machine's own client, what the command would run today.
    pub fn pin(&self) -> Option<Pinned> {
        self.pin_by(&|words| {
            let (program, words) = words.split_first()?;
            let said = Command::new(program).args(words).current_dir("/").output().ok()?;
            said.status.success().then(|| String::from_utf8_lossy(&said.stdout).into_owned())
        })
    }

    fn pin_by(&self, ask: &dyn Fn(&[&str]) -> Option<String>) -> Option<Pinned> {
        let name = self.package.rsplit('/').next()?.split('[').next()?;
        let (runtime, version, program) = if self.is_from_npm {
            let wanted = format!("{}@{}", self.package, self.version.as_deref().unwrap_or("latest"));
            let said: Value =
                serde_json::from_str(&ask(&["npm", "view", &wanted, "name", "version", "bin", "--json"])?)
                    .ok()?;
            let newest = said.as_array().map_or(Some(&said), |all| all.last())?;
            let programs = newest.get("bin")?.as_object()?;
            let own = programs.keys().find(|own| *own == name).or(programs.keys().next())?;
            ("nodejs=24", newest.get("version")?.as_str()?.to_owned(), own.clone())
        } else {
            let newest = || {
                let said =
                    ask(&["python3", "-m", "pip", "index", "versions", "--ignore-requires-python", name])?;
                Some(said.split_once('(')?.1.split_once(')')?.0.to_owned())
            };
            (
                "python=3.13",
                self.version.clone().filter(|own| own != "latest").or_else(newest)?,
                name.to_owned(),
            )
        };
        let command = [self.program.clone().unwrap_or(program)].into_iter().chain(self.arguments.clone());
        Some((vec![runtime.to_owned(), self.need_without_a_version() + &version], command.collect()))
    }
}

fn is_exact(version: &str) -> bool {
    version.starts_with(|c: char| c.is_ascii_digit()) && version.matches('.').count() >= 2
}

#[test]
fn a_launchers_command_becomes_a_pinned_package_and_its_program() {
    let ask = |words: &[&str]| match words[0] {
        "npm" => Some(r#"{"version": "2.0.1", "bin": {"mcp-server-files": "index.js"}}"#.to_owned()),
        _ => Some("mcp-server-git (0.9.1)\nAvailable versions: 0.9.1".to_owned()),
    };
    let pinned = |line: &str| {
        let (needs, command) =
            Packaged::of(&Vec::from_iter(line.split(' ').map(str::to_owned)))?.pin_by(&ask)?;
        Some(format!("{} {}", needs[1], command.join(" ")))
    };
    for (line, expected) in [
        ("npx -y @a/server-files /srv -y", Some("npm:@a/server-files@2.0.1 mcp-server-files /srv -y")),
        ("/usr/bin/npx --package=files@latest other", Some("npm:files@2.0.1 other")),
        (
            "uvx mcp-server-git --repository /r",
            Some("pip:mcp-server-git==0.9.1 mcp-server-git --repository /r"),
        ),
        ("uvx --from a[cli]==1.0 b", Some("pip:a[cli]==1.0 b")),
        ("uvx a@1.2", Some("pip:a==1.2 a")),
        ("uvx --with b a", None),
        ("uvx --from git+https://a.test/b b", None),
        ("npx ./own", None),
        ("node a.js", None),
    ] {
        assert_eq!(pinned(line).as_deref(), expected, "{line}");
    }
}
