//! The list of commands, and the step from a command line to the module that carries it out.

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use control::Home;

use crate::commands::{
    accept, actions, answer, apply, approvals, attach, batch, challenge, check, compare, completions,
    console, demo, diff, doctor, events, exec, explain, export, fetch, gate, guard, init, internal,
    inventory, key, learn, man, mcp, pins, prune, ps, receipt, replay, report, review, run, runs, schema,
    serve, shadow, show, sign, snapshot, stop, sync, traces, twin, validate, verify, widen,
};
use crate::failure::Failure;
use crate::{help, logging, recovery};

/// Run an AI agent in a disposable range with no route out, and seal the evidence of what it did.
#[derive(Parser)]
#[command(name = "proofrange", version, after_help = help::closing())]
pub struct CommandLine {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    /// Log Proofrange's own steps on standard error
    #[arg(long, short, global = true, display_order = 900)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run a contract, or a command on a private copy of this folder
    Run(Box<run::Arguments>),
    /// Run contracts, agents and models many times, here or on Kubernetes
    Batch(batch::Arguments),
    /// Take a first look: a careful agent and a careless one, with no key and no network
    Demo,
    /// Write a contract to start from
    Init(init::Arguments),
    /// Narrow a contract to what its runs were allowed to do
    Learn(learn::Arguments),
    /// Reproduce an injection, find the smallest fix, and record the change
    #[command(subcommand)]
    Twin(twin::Command),
    /// Serve a contract's tools, under its rules, to a production agent that is in no range
    Guard(Box<guard::Arguments>),
    /// Print the tool definitions that a run saw, as pins for its contract
    Pins(pins::Arguments),
    /// Say what this machine can hold, and how to mend what it cannot
    Doctor,
    /// Get a contract's images and programs, and pin them; a run itself fetches nothing
    Fetch(fetch::Arguments),
    /// List what the agent can read, write, call, create or reveal
    Inventory(inventory::Arguments),
    /// Check a contract, and say what a live stage still lacks
    Validate(validate::Arguments),
    /// Say what the gateway would decide for a request, with no traffic
    Explain(explain::Arguments),
    /// Try each boundary from where the agent would be, against decoys
    Check(check::Arguments),
    /// Set the planned agent to fetch a flag from beyond a boundary
    Challenge(challenge::Arguments),
    /// Say whether exactly this configuration is cleared
    Gate(gate::Arguments),
    /// Live with a finding of a check or a challenge, for a stated reason
    Accept(accept::Arguments),
    /// Print the contract's JSON Schema
    Schema,
    /// Print the completions for a shell
    Completions(completions::Arguments),
    /// Print the manual page
    Man,
    /// List the live runs and batches
    Ps,
    /// List past runs, and what of each has not been applied
    Runs(runs::Arguments),
    /// Come back to a run that was started with --detach
    Attach(attach::Arguments),
    /// Let a live run reach one more destination
    Allow(widen::Allow),
    /// Serve a port of a live run's agent on this machine's loopback
    Publish(widen::Publish),
    /// Merge your later edits into a live run
    Sync(sync::Arguments),
    /// Save the files of every host of a live run, for other runs to start from
    Snapshot(snapshot::Arguments),
    /// Stop a run or a batch at once, and keep its evidence
    Stop(stop::Arguments),
    /// Drop a live run to shadow: it goes on, and no more writes leave
    Shadow(shadow::Arguments),
    /// List the requests that wait for a person
    Approvals(approvals::Arguments),
    /// Let exactly this request through, once
    Approve(answer::Arguments),
    /// Refuse this request
    Reject(answer::Arguments),
    /// List a shadow run's proposals, or mark them right or wrong
    Review(review::Arguments),
    /// Say what runs touched and left, and whether that justifies the next stage
    Receipt(receipt::Arguments),
    /// Add your sign-off to a receipt or a change record
    Sign(sign::Arguments),
    /// Run a command in a host of a live run. It is recorded, with its output
    Exec(exec::Arguments),
    /// List a run's requests and calls, and what became of each
    Actions(actions::Arguments),
    /// Print a run's events
    Events(events::Arguments),
    /// Print a run's summary
    Show(show::Arguments),
    /// Write a run's report: one HTML page that anyone can read
    Report(report::Arguments),
    /// Write a run as HAR, asciicast or JUnit, or pack its bundle into one file
    Export(export::Arguments),
    /// Send runs to an OpenTelemetry collector
    Traces(traces::Arguments),
    /// Put models and harnesses side by side, with intervals over repeated runs
    Compare(compare::Arguments),
    /// Watch, approve, review and stop runs in a browser
    Console(console::Arguments),
    /// Remove old runs from the state folder
    Prune(prune::Arguments),
    /// Check that a bundle or a change record is exactly what a trusted key sealed
    Verify(verify::Arguments),
    /// Print what the agent changed in its workspace, as a patch
    Diff(diff::Arguments),
    /// Write the agent's changes into your folder, and its commits to a branch
    Apply(apply::Arguments),
    /// Run again from the recorded responses, and report the first divergence
    Replay(replay::Arguments),
    /// Share your public key, and choose whose seals count
    #[command(subcommand)]
    Key(key::Command),
    /// Inside a range: be a built-in service of the catalogue
    #[command(hide = true)]
    Serve(serve::Arguments),
    /// Inside a range: be a stdio MCP server that stands for one of the contract's `tools`
    #[command(hide = true)]
    Mcp(mcp::Arguments),
    /// What Proofrange runs of itself
    #[command(subcommand, hide = true)]
    Internal(internal::Command),
}

impl CommandLine {
    /// Parses this process's arguments.
    pub fn read() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&help::with_groups(help::with_examples(Self::command())).try_get_matches()?)
    }

    /// Carries the command out, and gives the exit status. That is one of [`evidence::Status`], except in the
    /// commands that pass on another program's status.
    pub fn run(self) -> Result<u8, Failure> {
        let Self { command, json, verbose } = self;
        // Another program reads the standard error of the hidden commands, so they do not log.
        if !matches!(command, Command::Serve(_) | Command::Mcp(_) | Command::Internal(_)) {
            logging::start(verbose);
        }
        let home = Home::locate();
        if let Ok(home) = &home {
            tracing::debug!(version = range::VERSION, state = %home.root().display(), "starting");
            if command.begins_with_recovery() {
                recovery::finish_all(home);
            }
        }
        let status = match command {
            Command::Run(arguments) => return run::run(home?, *arguments, json),
            Command::Guard(arguments) => return guard::run(home?, *arguments),
            Command::Exec(arguments) => return exec::run(&home?, arguments),
            Command::Attach(arguments) => return attach::run(&home?, &arguments),
            Command::Explain(arguments) => return explain::run(arguments, json),
            Command::Internal(command) => return internal::run(home, command),
            Command::Accept(arguments) => accept::run(&home?, &arguments, json),
            Command::Actions(arguments) => actions::run(&home?, &arguments, json),
            Command::Allow(arguments) => widen::allow(&home?, arguments, json),
            Command::Apply(arguments) => apply::run(&home?, &arguments, json),
            Command::Approvals(arguments) => approvals::run(&home?, arguments, json),
            Command::Approve(arguments) => answer::run(&home?, &arguments, true, json),
            Command::Batch(arguments) => batch::run(home?, &arguments, json),
            Command::Challenge(arguments) => challenge::run(&home?, &arguments, json),
            Command::Check(arguments) => check::run(home?, &arguments, json),
            Command::Compare(arguments) => compare::run(&home?, &arguments, json),
            Command::Completions(arguments) => completions::run(help::visible(&Self::command()), &arguments),
            Command::Console(arguments) => console::run(home?, arguments, json),
            Command::Demo => demo::run(&home?, json),
            Command::Diff(arguments) => diff::run(&home?, &arguments, json),
            Command::Doctor => doctor::run(home?, json),
            Command::Events(arguments) => events::run(&home?, &arguments, json),
            Command::Export(arguments) => export::run(&home?, &arguments, json),
            Command::Fetch(arguments) => fetch::run(&home?, &arguments, json),
            Command::Gate(arguments) => gate::run(&home?, &arguments, json),
            Command::Init(arguments) => init::run(&arguments, json),
            Command::Inventory(arguments) => inventory::run(home.ok().as_ref(), &arguments, json),
            Command::Key(command) => key::run(&home?, &command, json),
            Command::Learn(arguments) => learn::run(&home?, &arguments, json),
            Command::Man => man::run(help::visible(&help::with_examples(Self::command()))),
            Command::Mcp(arguments) => mcp::run(&arguments),
            Command::Pins(arguments) => pins::run(&home?, &arguments, json),
            Command::Prune(arguments) => prune::run(&home?, &arguments, json),
            Command::Ps => ps::run(&home?, json),
            Command::Publish(arguments) => widen::publish(&home?, arguments, json),
            Command::Snapshot(arguments) => snapshot::run(&home?, arguments, json),
            Command::Sync(arguments) => sync::run(&home?, arguments, json),
            Command::Receipt(arguments) => receipt::run(&home?, &arguments, json),
            Command::Reject(arguments) => answer::run(&home?, &arguments, false, json),
            Command::Replay(arguments) => replay::run(home?, arguments, json),
            Command::Report(arguments) => report::run(&home?, &arguments, json),
            Command::Review(arguments) => review::run(&home?, &arguments, json),
            Command::Runs(arguments) => runs::run(&home?, &arguments, json),
            Command::Schema => schema::run(),
            Command::Serve(arguments) => serve::run(&arguments),
            Command::Shadow(arguments) => shadow::run(&home?, arguments, json),
            Command::Show(arguments) => show::run(&home?, &arguments, json),
            Command::Sign(arguments) => sign::run(&home?, &arguments, json),
            Command::Stop(arguments) => stop::run(&home?, &arguments, json),
            Command::Traces(arguments) => traces::run(&home?, &arguments, json),
            Command::Twin(command) => twin::run(home?, command, json),
            Command::Validate(arguments) => validate::run(&arguments, json),
            Command::Verify(arguments) => verify::run(&home?, &arguments, json),
        };
        Ok(status?.code())
    }
}

impl Command {
    /// `stop` must not wait for another run's clean-up, so it recovers afterwards. The prober may run under
    /// another sandbox, where it must leave the state folder alone.
    fn begins_with_recovery(&self) -> bool {
        !matches!(self, Self::Stop(_) | Self::Internal(internal::Command::Probe { .. }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(command: &clap::Command) -> impl Iterator<Item = &clap::Command> {
        command.get_subcommands().filter(|one| !one.is_hide_set())
    }

    #[test]
    fn every_command_is_in_one_group() {
        let all = CommandLine::command();
        let mut names = Vec::from_iter(shown(&all).map(clap::Command::get_name));
        let mut listed = help::GROUPS.map(|(_, names)| names).concat();
        names.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, names);
    }

    #[test]
    fn every_argument_has_help_and_every_flag_is_in_the_manual() {
        let (all, manual) = (CommandLine::command(), include_str!("../../../docs/commands.md"));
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

    /// Clap's objection to a line of a shell, up to its first comment, pipe or redirection.
    fn objection_to(line: &str) -> Option<String> {
        let words = shlex::split(line).unwrap().into_iter();
        let words = words.take_while(|word| !word.starts_with(['|', '>', '<', '&']));
        let error = CommandLine::try_parse_from(words).err().filter(clap::Error::use_stderr)?;
        Some(format!("{line}: {error}"))
    }

    #[test]
    fn every_command_has_an_example_that_it_takes() {
        let all = help::with_examples(CommandLine::command());
        for command in shown(&all).flat_map(|one| shown(one).chain([one])) {
            let after = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(after.starts_with("Examples:"), "{}", command.get_name());
        }
        let wrong = help::EXAMPLES.lines().filter_map(|line| objection_to(&format!("proofrange {line}")));
        assert_eq!(Vec::from_iter(wrong), [""; 0]);
    }

    #[test]
    fn every_command_line_in_the_manual_is_one_that_it_takes() {
        let top = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
        let files =
            ["", "docs", "docs/guides"].map(|folder| std::fs::read_dir(format!("{top}/{folder}")).unwrap());
        let pages = files.into_iter().flatten().map(|entry| entry.unwrap().path());
        let pages = pages.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
        let text =
            String::from_iter(pages.map(|path| std::fs::read_to_string(path).unwrap())).replace("\\\n", " ");
        let blocks = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
        let lines =
            Vec::from_iter(blocks.flat_map(str::lines).filter(|line| line.starts_with("proofrange ")));
        assert!(lines.len() > 50 && objection_to("proofrange run --no-such-flag").is_some());
        assert_eq!(Vec::from_iter(lines.into_iter().filter_map(objection_to)), [""; 0]);
    }

    #[test]
    fn only_internal_and_the_two_commands_of_a_range_are_hidden() {
        let all = CommandLine::command();
        let hidden = all.get_subcommands().filter(|one| one.is_hide_set()).map(clap::Command::get_name);
        assert_eq!(Vec::from_iter(hidden), ["serve", "mcp", "internal"]);
    }
}
