//! Runs a command of the contract's on the operator's own machine, outside the range.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use contract::{Channel, Contract, Hook, Source};
use rustix::process::{Pid, Signal};
use sandbox::PidFd;
use serde::{Deserialize, Serialize};

const MAX_OUTPUT: u64 = 1 << 20;

/// Holds a console's secret for its OpenID provider. A console that finishes a killed run starts that run's
/// commands, which must not get it.
pub const CONSOLE_SECRET_VARIABLE: &str = "PROOFRANGE_OIDC_SECRET";

/// What every such command of one run starts with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HookEnvironment {
    /// The operator's variables that hold the run's secrets.
    hidden: Vec<String>,
    run_id: String,
    stage: String,
    pub bundle: PathBuf,
}

#[derive(Default)]
pub(crate) struct HookResult {
    /// Why it did not exit 0.
    pub error: Option<String>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

pub(crate) fn secret_variables(contract: &Contract) -> Vec<String> {
    let credentials = contract.credentials.iter().flat_map(|credential| match &credential.source {
        Source::Env { names, .. } => names.clone(),
        Source::Aws { profile: None } => contract::AWS_VARIABLES.map(str::to_owned).into(),
        _ => Vec::new(),
    });
    let webhooks = contract.notify.iter().filter_map(|recipient| match &recipient.channel {
        Channel::WebhookIn(name) => Some(name),
        _ => None,
    });
    credentials.chain(webhooks.cloned()).collect()
}

impl HookEnvironment {
    pub fn new(contract: &Contract, run_id: &str) -> Self {
        let (run_id, stage) = (run_id.to_owned(), contract.stage.name().to_owned());
        Self { hidden: secret_variables(contract), run_id, stage, bundle: PathBuf::new() }
    }

    pub fn run(&self, hook: &Hook, input: &[u8]) -> HookResult {
        let failed = |error: io::Error| HookResult {
            error: Some(format!("it could not run: {error}")),
            ..HookResult::default()
        };
        self.try_to_run(hook, input).unwrap_or_else(failed)
    }

    fn try_to_run(&self, hook: &Hook, input: &[u8]) -> io::Result<HookResult> {
        let program = hook.argv.first().map_or("", String::as_str);
        let mut command =
            Command::new(if program.contains('/') { hook.folder.join(program) } else { program.into() });
        command.args(hook.argv.iter().skip(1)).current_dir(&hook.folder).process_group(0);
        for name in self.hidden.iter().map(String::as_str).chain([CONSOLE_SECRET_VARIABLE]) {
            _ = command.env_remove(name);
        }
        command.envs([("PROOFRANGE_RUN_ID", &self.run_id), ("PROOFRANGE_STAGE", &self.stage)]);
        command.env("PROOFRANGE_BUNDLE", &self.bundle);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (stdout, stderr) = (child.stdout.take().map(collect), child.stderr.take().map(collect));
        // It is short, so the pipe takes it whether or not the command reads.
        _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        let pid = Pid::from_child(&child);
        let in_time = PidFd::open(pid)?.ended_within(hook.timeout);
        // Its number is not free for another process until it has been waited for.
        _ = rustix::process::kill_process_group(pid, Signal::KILL);
        let status = child.wait()?;
        let error = match in_time {
            false => Some(format!("it did not end within {}", contract::show_duration(hook.timeout))),
            true => (!status.success()).then(|| format!("it ended with {status}")),
        };
        let [stdout, stderr] =
            [stdout, stderr].map(|all| all.and_then(|all| all.recv_timeout(Duration::from_secs(1)).ok()));
        let error = error.or_else(|| stdout.is_none().then(|| "its output could not be read".to_owned()));
        Ok(HookResult { error, stdout: stdout.unwrap_or_default(), stderr: stderr.unwrap_or_default() })
    }
}

/// Gives its output, or why it failed.
pub fn run_hook(contract: &Contract, run_id: &str, hook: &Hook, input: &[u8]) -> Result<Vec<u8>, String> {
    let HookResult { error, stdout, stderr } = HookEnvironment::new(contract, run_id).run(hook, input);
    error.map_or(Ok(stdout), |error| Err(format!("{error}. {}", String::from_utf8_lossy(&stderr).trim())))
}

fn collect(mut stream: impl Read + Send + 'static) -> mpsc::Receiver<Vec<u8>> {
    let (give, all) = mpsc::channel();
    _ = crate::threads::spawn("hook", move || {
        let mut bytes = Vec::new();
        _ = stream.by_ref().take(MAX_OUTPUT).read_to_end(&mut bytes);
        _ = io::copy(&mut stream, &mut io::sink());
        give.send(bytes)
    });
    all
}
