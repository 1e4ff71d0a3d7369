//! `doctor`: builds a real range, then says what holds it.

use std::path::Path;

use control::Home;
use evidence::Status;
use range::{Refusal, RunSpec, Streams};
use sandbox::{CgroupPlace, Ids, Tier};
use serde_json::json;

use crate::failure::Done;
use crate::print::{self, Style};

const TRIAL: &str = "{version: 1, agent: {command: 'true'}}";
/// Below this, a fast port scan can outrun the record of packets.
const ENOUGH_QUEUE: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Health {
    Good,
    /// Runs work, at some cost.
    Limited,
    Broken,
}

struct Finding {
    name: &'static str,
    health: Health,
    detail: String,
    fix: Option<String>,
}

impl Finding {
    fn good(name: &'static str, detail: impl Into<String>) -> Self {
        Self { name, health: Health::Good, detail: detail.into(), fix: None }
    }

    fn limited(name: &'static str, detail: &str, fix: &str) -> Self {
        Self { name, health: Health::Limited, detail: detail.to_owned(), fix: Some(fix.to_owned()) }
    }

    fn broken(name: &'static str, refusal: Refusal) -> Self {
        Self { name, health: Health::Broken, detail: refusal.message, fix: refusal.help }
    }
}

pub fn run(mut home: Home, json: bool) -> Done {
    let state = match home.create() {
        Ok(()) => Finding::good("state", home.root().to_string_lossy()),
        Err(error) => Finding::broken(
            "state",
            Refusal::new(error).help("set PROOFRANGE_HOME to a folder that you can write"),
        ),
    };
    let scratch = if state.health == Health::Good { home.root().to_owned() } else { std::env::temp_dir() };
    let findings = [
        range(&scratch),
        users(),
        memory(),
        landlock(),
        capture(),
        tier("gvisor", Tier::Gvisor),
        tier("vm", Tier::Kvm),
        state,
        build(),
    ];
    let works = findings.iter().all(|finding| finding.health != Health::Broken);
    let word = |finding: &Finding| match finding.health {
        Health::Good => ("ok", Style::Good),
        Health::Limited => ("limited", Style::Caution),
        Health::Broken => ("broken", Style::Bad),
    };
    if json {
        let check =
            |f: &Finding| json!({ "name": f.name, "status": word(f).0, "detail": f.detail, "fix": f.fix });
        print::out_value(&json!({ "ok": works, "checks": findings.iter().map(check).collect::<Vec<_>>() }));
        return Ok(Status::of(works));
    }
    for finding in &findings {
        let (word, style) = word(finding);
        print::out(&format!(
            "{} {:<9} {}",
            style.on_stdout(&format!("{word:<8}")),
            finding.name,
            print::safe(&finding.detail)
        ));
        if let Some(fix) = &finding.fix {
            print::out(&format!("{:<18} fix: {}", "", print::safe_lines(fix)));
        }
    }
    print::out(if works {
        "\nThis machine can hold a range."
    } else {
        "\nThis machine cannot hold a range yet."
    });
    Ok(Status::of(works))
}

fn range(scratch: &Path) -> Finding {
    let trial = || -> Result<(), Refusal> {
        let folder = tempfile::Builder::new().prefix("doctor-").tempdir_in(scratch)?;
        let contract = contract::parse("the trial", TRIAL, folder.path()).map_err(Refusal::new)?;
        let spec = RunSpec::new("doctor", Streams::OutputOnly);
        let summary = range::run(contract, &spec, Home::at(folder.path())?)?.summary;
        let cause = summary.gaps.first().or(summary.stop_detail.as_ref()).cloned().unwrap_or_default();
        if summary.exit_status() != Status::Yes.code() {
            return Err(Refusal::new(format!("a trial run did not pass: {cause}")));
        }
        Ok(())
    };
    let kernel = rustix::system::uname().release().to_string_lossy().into_owned();
    match trial() {
        Ok(()) => Finding::good(
            "range",
            format!("a trial run passed, in namespaces on Linux {kernel}, which hosts share"),
        ),
        Err(refusal) => Finding::broken("range", refusal),
    }
}

fn users() -> Finding {
    match Ids::detect() {
        Ok(Ids::Single) => Finding::limited(
            "users",
            "a host has one user, so `chown`, `su` and servers that drop privileges fail, and it keeps your groups",
            "install `uidmap`, then as root: usermod --add-subuids 100000-165535 --add-subgids 100000-165535 USER",
        ),
        Ok(ids @ Ids::Spare { .. }) => Finding::good(
            "users",
            format!("a host has {} ids, none of them this machine's root", ids.count()),
        ),
        Ok(ids) => {
            Finding::good("users", format!("a host has {} ids: yours, and subordinate ones", ids.count()))
        }
        Err(error) => Finding::broken("users", error.into()),
    }
}

fn memory() -> Finding {
    match CgroupPlace::find() {
        Some(place) => {
            Finding::good("memory", format!("the kernel holds the limit, with {}", place.version()))
        }
        None => Finding::limited(
            "memory",
            "the limit is watched, so it can be overshot: this user may make no memory cgroup",
            "on a machine with cgroup v2 and systemd: systemd-run --user --scope proofrange run …",
        ),
    }
}

fn landlock() -> Finding {
    match sandbox::landlock_version() {
        Some(abi) => Finding::good("landlock", format!("ABI {abi}")),
        None => Finding::limited(
            "landlock",
            "absent, so read-only mounts have no second wall",
            "use Linux 5.19 or later, with `landlock` in its `lsm=` list",
        ),
    }
}

/// Looks for a tier's runtime, and boots nothing.
fn tier(name: &'static str, tier: Tier) -> Finding {
    match sandbox::Wall::files(tier) {
        Ok(files) => Finding::good(
            name,
            Vec::from_iter(files.iter().map(|file| file.to_string_lossy())).join(", with "),
        ),
        Err(error) => Finding::limited(
            name,
            &error.to_string(),
            &format!("only `isolation: {name}` needs it; see docs/tiers.md"),
        ),
    }
}

/// Cargo reads the repository's own settings only in a checkout, and not for `cargo install --git`.
fn build() -> Finding {
    match option_env!("AWS_LC_SYS_NO_JITTER_ENTROPY") {
        Some("1") => Finding::good("build", range::VERSION),
        _ => Finding::limited(
            "build",
            "its TLS library seeds itself from the processor's jitter, which adds about 55 ms to each run",
            "install a release, or build with AWS_LC_SYS_NO_JITTER_ENTROPY=1",
        ),
    }
}

fn capture() -> Finding {
    let most =
        std::fs::read_to_string("/proc/sys/net/core/rmem_max").ok().and_then(|text| text.trim().parse().ok());
    match most {
        Some(most @ ENOUGH_QUEUE..) => {
            Finding::good("capture", format!("the packet queue holds {}", contract::show_size(most)))
        }
        _ => Finding::limited(
            "capture",
            "the packet queue may be small, so a fast port scan can leave a gap, and the verdict `unknown`",
            "as root: sysctl -w net.core.rmem_max=4194304",
        ),
    }
}
