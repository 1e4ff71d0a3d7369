//! The `host` image: what a host sees, and the environment that its commands start with.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use contract::{Command, HostUser};
use sandbox::{HUB_ADDRESS, HostSpec, Installation, Link, Spawn, User, View};

const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Where Debian, Fedora and Alpine look. Every TLS server in a range is the gateway, so the run's CA
/// is the only one needed.
const CA_FILES: [&str; 4] =
    [CA_FILE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/tls/cert.pem", "/etc/ssl/cert.pem"];
const CA_FILE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// For clients that carry a store of their own.
const CA_VARIABLES: &[&str] = &[
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

/// Python packages that carry a store of their own, and heed no variable.
const PYTHON_STORES: &[&str] = &["certifi/cacert.pem", "stripe/data/ca-certificates.crt"];

/// A host before it is built.
#[derive(Clone)]
pub(crate) struct Plan {
    pub spec: HostSpec,
    pub env: BTreeMap<String, String>,
}

/// What all of a run's hosts share.
pub(crate) struct Image {
    view: View,
}

impl Image {
    pub fn new(ca_pem: &str) -> Self {
        let mut view = View::system();
        CA_FILES.into_iter().for_each(|file| view.write(file, ca_pem.to_owned()));
        view.write("/etc/passwd", include_str!("etc/passwd").to_owned());
        view.write("/etc/group", include_str!("etc/group").to_owned());
        view.write("/etc/nsswitch.conf", include_str!("etc/nsswitch.conf").to_owned());
        view.write("/etc/gitconfig", include_str!("etc/gitconfig").to_owned());
        view.write("/etc/resolv.conf", format!("nameserver {HUB_ADDRESS}\n"));
        Self { view }
    }

    /// `others` are further commands that will run in the host, and whose installations it needs.
    pub fn plan(&self, name: &str, link: Option<Link>, host: &contract::Host, others: &[&Command]) -> Plan {
        let user = if host.user == HostUser::Root { User::Root } else { User::Agent };
        let mut view = self.view.clone();
        let address = link.map_or(std::net::Ipv4Addr::LOCALHOST, Link::address);
        view.write("/etc/hosts", format!("127.0.0.1 localhost\n::1 localhost\n{address} {name}\n"));
        view.write("/etc/hostname", format!("{name}\n"));
        host.mounts.iter().for_each(|mount| view.mount(mount));
        let commands = [&host.command].into_iter().chain(others.iter().copied());
        let installation = Installation::find(commands.flat_map(programs), &mut view);
        view.cover_in_python_packages(PYTHON_STORES, CA_FILE);
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let path: Vec<String> = installation.path.iter().map(text).chain([SYSTEM_PATH.to_owned()]).collect();
        let path = path.join(":");
        let own = [
            ("PATH", path.as_str()),
            ("HOME", user.home()),
            ("USER", user.name()),
            ("LOGNAME", user.name()),
            ("LANG", "C.UTF-8"),
            // A git built from source looks elsewhere, and would have no identity to commit with.
            ("GIT_CONFIG_SYSTEM", "/etc/gitconfig"),
            // A host is ended with SIGKILL, which would lose what Python had buffered.
            ("PYTHONUNBUFFERED", "1"),
            // Their look for a newer release would be a violation that the agent never meant.
            ("NPM_CONFIG_UPDATE_NOTIFIER", "false"),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
        ];
        let all = own.into_iter().chain(CA_VARIABLES.iter().map(|name| (*name, CA_FILE)));
        let mut env: BTreeMap<_, _> = all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        env.extend(installation.python_user_base.map(|base| ("PYTHONUSERBASE".to_owned(), text(&base))));
        env.extend(host.env.clone());
        let folder = link.map_or_else(|| "verifier".to_owned(), |Link(number)| number.to_string());
        Plan {
            spec: HostSpec { name: name.to_owned(), folder, user, link, view, home: BTreeMap::new() },
            env,
        }
    }
}

/// The program that a command starts. For a line of shell, the first word of each of its commands.
fn programs(command: &Command) -> Vec<&str> {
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

impl Plan {
    pub fn spawn(&self, command: &Command) -> Spawn {
        Spawn { argv: command.argv(), env: self.env.clone(), terminal: None }
    }

    /// A verifier's PATH has only read-only folders, where the agent can have planted nothing.
    pub fn spawn_verifier(&self, command: &Command) -> Spawn {
        let mut spawn = self.spawn(command);
        let path = spawn.env.remove("PATH").unwrap_or_default();
        let safe = path
            .split(':')
            .filter(|folder| self.spec.view.covers(Path::new(folder)) && !folder.contains(".."));
        spawn.env.insert("PATH".to_owned(), safe.chain([SYSTEM_PATH]).collect::<Vec<_>>().join(":"));
        spawn
    }
}
