//! A service's `prepare` runs once. What it leaves in the workspace is kept, and later runs start from a copy.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use contract::Service;
use evidence::{Event, digest};
use sandbox::{Exit, Ids, Process, Treatment};

use crate::host::launch::{BuiltHost, launch};
use crate::host::output::{Output, last_lines};
use crate::host::plan::Preparation;
use crate::host::plan::{PASSWORD, Plan};
use crate::refusal::Refusal;
use crate::run::context::Run;

fn copy(run: &Run<'_>, from: &Path, to: &Path, owner: Option<u32>) -> io::Result<()> {
    let (_, left) = sandbox::copy_tree(Some(from), to, owner, run.limits.disk, |_| Ok(Treatment::Copy))?;
    left.first()
        .map_or(Ok(()), |left| Err(io::Error::other(format!("{}: {}", left.path.display(), left.why))))
}

/// Puts the snapshot in place of `workspace`, whose files have the digest `files`, or says how to make it.
pub(crate) fn restore(
    run: &Run<'_>,
    service: &Service,
    plan: &Plan,
    workspace: PathBuf,
    files: &str,
    ids: &Ids,
) -> Result<Option<Preparation>, Refusal> {
    let Some(command) = service.prepare.clone() else { return Ok(None) };
    let causes = serde_json::json!([
        service.name.as_str(),
        service.public_name().as_str(),
        service.host.script,
        command.argv(),
        service.host.env,
        plan.spec.user_name(),
        plan.digests,
        files
    ]);
    let snapshot = run.home.cache().join("snapshots").join(digest(causes.to_string().as_bytes()));
    if !snapshot.exists() {
        return Ok(Some(Preparation { command, workspace, snapshot }));
    }
    let restored =
        sandbox::remove_tree(&workspace).and_then(|()| copy(run, &snapshot, &workspace, ids.owner()));
    restored
        .map(|()| None)
        .map_err(|error| Refusal::new(format!("cannot copy the snapshot of `{}`: {error}", service.name)))
}

impl Preparation {
    pub fn carry_out(
        &self,
        run: &Run<'_>,
        service: &Service,
        built: &BuiltHost,
        is_over: impl Fn() -> bool,
    ) -> Result<(), Refusal> {
        let (mut spawn, name, start) = (built.plan.spawn(&self.command), &service.name, Instant::now());
        // Nothing of this run may be in the snapshot.
        let is_of_the_run = |variable: &String| {
            variable == PASSWORD
                || built.plan.given.contains(variable)
                || run.contract.credentials.iter().any(|own| own.name == *variable)
        };
        spawn.env.retain(|variable, _| !is_of_the_run(variable));
        let Process { streams, waiter } = launch(run, built, &spawn)?;
        drop(streams.input);
        let outputs =
            Output::of_both(streams.output, streams.errors, run.log, &format!("{name}-prepare"), &[])?;
        while !waiter.ends_within(Duration::from_millis(50)) {
            if is_over() || start.elapsed() > service.ready_within {
                waiter.kill();
            }
        }
        let (exit, mut last_words) = (waiter.wait(), String::new());
        for (stream, output) in outputs {
            let content = output.finish();
            last_words.extend(last_lines(run.log, &content, 5).iter().map(|line| format!("\n    {line}")));
            run.log.append(Event::ProcessOutput {
                host: name.to_string(),
                stream,
                content,
                timing: None,
                size: None,
                resizes: Vec::new(),
            });
        }
        let how = crate::host::launch::record_exit(run.log, name.as_str(), exit);
        if exit != Exit::Status(0) {
            let how = if start.elapsed() > service.ready_within {
                "took longer than its `ready_within`".to_owned()
            } else {
                how.to_string()
            };
            return Err(Refusal::new(format!("the `prepare` of `{name}` {how}"))
                .help(format!("its output ends:{last_words}")));
        }
        self.keep(run).map_err(|error| Refusal::new(format!("cannot keep the snapshot of `{name}`: {error}")))
    }

    /// The draft lies beside the workspace, so a killed run leaves none behind. If another run is first, its snapshot stays.
    fn keep(&self, run: &Run<'_>) -> io::Result<()> {
        let draft = self.workspace.with_file_name("snapshot");
        copy(run, &self.workspace, &draft, None)?;
        self.snapshot.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        rustix::fs::syncfs(std::fs::File::open(&draft)?)?;
        match std::fs::rename(&draft, &self.snapshot) {
            Err(_) if self.snapshot.exists() => sandbox::remove_tree(&draft),
            renamed => renamed,
        }
    }
}
