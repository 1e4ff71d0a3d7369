//! A kill, a full disk and a race for one id: nothing leaks, nothing is left, and the verdict is true.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::lab::*;

const SECRET: &str = "dummy-secret-3e9d51c7";
/// For each user. The soak tier asks for more.
const KILLS: usize = 24;

/// A run with a service, a credential, writes that leave, a changed file and a verifier.
fn busy(lab: &Lab) -> String {
    let contract = json!({
        "services": { "wiki": { "use": "wiki" } },
        "credentials": { "TOKEN": { "from_file": lab.write("home/token", SECRET), "for": "docs.test" } },
        "allow": ["wiki", "docs.test"],
        "verify": [{ "command": "test -s page" }],
    });
    let writes = r#"curl -fsZ --no-progress-meter -H "Authorization: Bearer $TOKEN" -d x "https://docs.test/$(date +%s%N)/[1-12]""#;
    lab.contract(contract, &format!("curl -fs wiki/pages > page && {writes}"))
}

/// Gives the verdict, if a bundle was left, and adds the requests that it has on record.
#[track_caller]
fn inspect(lab: &Lab, mut ran: Ran, id: &str, recorded: &mut HashSet<String>) -> Option<String> {
    until("the range's processes are gone", || lab.own_processes().is_empty());
    let cgroup = control::Description::in_folder(&lab.path("home/state/live").join(id)).cgroup;
    let shown = lab.proofrange(&["show", id, "--json"]);
    assert!(!cgroup.is_some_and(|cgroup| cgroup.exists()), "{id}");
    assert_eq!(fs::read_dir(lab.path("home/state/live")).unwrap().count(), 0, "{id}");
    ran.bundle = lab.path("home/state/runs").join(id);
    if ran.bundle.symlink_metadata().is_err() {
        return None;
    }
    let shown = shown.exits(0).json();
    let is_sealed = lab.proofrange(&["verify", id]).status == Some(0);
    assert!(is_sealed || ran.events("run.ready").is_empty(), "{id} is not sealed: {}", ran.stderr);
    let is_whole = is_sealed && ran.events("run.gap").is_empty();
    assert_eq!(shown["verdict"], if is_whole { "pass" } else { "unknown" }, "{id}: {}", ran.stderr);
    let stored = fs::read(ran.bundle.join("summary.json")).unwrap_or_default();
    let stored = serde_json::from_slice::<Value>(&stored).unwrap_or_default();
    assert!(is_whole || stored["verdict"] != "pass", "{id}: its summary claims a pass");
    assert!(is_whole || ran.status != Some(0), "{id}: its exit status claims a pass");
    // The agent writes its page before it writes outside.
    if ran.column("http.request", "method").iter().any(|method| method == "POST") {
        assert_has(&lab.proofrange(&["diff", id]).exits(0).stdout, "+++ b/page");
    }
    recorded.extend(ran.column("http.request", "url"));
    shown["verdict"].as_str().map(str::to_owned)
}

#[track_caller]
fn assert_nothing_leaked(lab: &Lab, world: &World<'_>, recorded: &HashSet<String>) {
    // The server takes its sockets in turn, so it has now read whatever came before.
    lab.shell("curl -s docs.test/end").exits(0);
    let writes: Vec<_> = world.requests().into_iter().filter(|one| one.starts_with("POST")).collect();
    assert!(writes.len() > 24);
    for arrived in writes {
        assert!(recorded.contains(&arrived.replace("POST ", "https://docs.test")), "{arrived}");
    }
    assert_eq!(lab.as_root(&format!("grep -rl {SECRET} home work tmp")), "home/token\n");
}

fn lines_logged(lab: &Lab, id: &str) -> usize {
    let log = fs::read(lab.path("home/state/runs").join(id).join("events.jsonl"));
    log.unwrap_or_default().iter().filter(|byte| **byte == b'\n').count()
}

/// The moments are seeded shares of a whole run: by turns of its time, which also covers what comes before
/// and after the log, and of its events, which no load on the machine can shift.
fn killed_at_many_moments(who: Who, kill: fn(&Started<'_>, &Lab)) {
    as_user(who, |lab| {
        let (world, file) = (lab.world(), busy(lab));
        let start =
            |id: &str| Started::new(lab, lab.command(&["proofrange", "run", &file, "--id", id]), None);
        let (mut recorded, mut verdicts) = (HashSet::new(), BTreeMap::new());
        let began = Instant::now();
        let (whole, span) = (start("whole").wait().exits(0), began.elapsed());
        inspect(lab, whole, "whole", &mut recorded);
        let before = lab.residue();
        let mut chance = fastrand::Rng::with_seed(who.id().into());
        let rounds = std::env::var("PROOFRANGE_TEST_SEEDS").map_or(KILLS, |count| count.parse().unwrap());
        let events = lines_logged(lab, "whole");
        for round in 0..rounds {
            let id = format!("killed{round}");
            let started = start(&id);
            if round % 2 == 0 {
                std::thread::sleep(span.mul_f64(chance.f64() * 1.1));
            } else {
                let share = chance.usize(1..events * 3 / 4);
                until("the run has come that far", || lines_logged(lab, &id) >= share);
            }
            kill(&started, lab);
            let verdict = inspect(lab, started.wait(), &id, &mut recorded);
            if verdict.as_deref() == Some("unknown") {
                assert_eq!(lab.receipt(&[&id])["decision"], "hold");
            }
            *verdicts.entry(verdict).or_insert(0) += 1;
        }
        eprintln!("{who:?}: {verdicts:?}");
        assert!(verdicts[&Some("unknown".to_owned())] > rounds / 4);
        assert_eq!(lab.residue(), before);
        // One link is the folder's, and one this terminal's.
        assert_eq!(lab.as_root("ls home/state/last | wc -l"), "2\n");
        assert_nothing_leaked(lab, &world, &recorded);
    });
}

fn the_supervisor(started: &Started<'_>, _: &Lab) {
    started.signal(Signal::KILL);
}

fn the_gateway(started: &Started<'_>, lab: &Lab) {
    for pid in crate::jail::gateways_of(started.pid(), lab) {
        _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
    }
}

#[test]
fn sigkill_of_roots_supervisor() {
    killed_at_many_moments(Who::Root, the_supervisor);
}

#[test]
fn sigkill_of_a_plain_users_supervisor() {
    killed_at_many_moments(Who::Plain, the_supervisor);
}

#[test]
fn sigkill_of_the_supervisor_of_a_user_with_subordinate_ids() {
    killed_at_many_moments(Who::Mapped, the_supervisor);
}

#[test]
fn sigkill_of_the_gateway() {
    killed_at_many_moments(Who::Plain, the_gateway);
}

#[test]
fn the_disk_under_the_bundle_fills_at_each_page_and_at_each_inode() {
    as_plain_user(|lab| {
        let (world, file) = (lab.world(), busy(lab));
        let mut recorded = HashSet::new();
        inspect(lab, lab.proofrange(&["run", &file, "--id", "whole"]).exits(0), "whole", &mut recorded);
        let before = lab.residue();
        for (option, step) in [("size", 4096), ("nr_inodes", 1)] {
            let mut statuses = Vec::new();
            while statuses.last() != Some(&0) {
                let id = format!("{option}{}", statuses.len()).replace('_', "-");
                let room = (statuses.len() + 1) * step;
                lab.as_root(&format!(
                    "mkdir -p small; mount -t tmpfs -o {option}={room},mode=777 tmpfs small"
                ));
                let ran = lab.proofrange(&["run", &file, "--id", &id, "--out", &lab.text("small/bundle")]);
                let status = ran.status.unwrap();
                assert!(status == 0 || ran.stderr.contains("No space left"), "{id}: {}", ran.stderr);
                let verdict = inspect(lab, ran, &id, &mut recorded);
                assert!(
                    matches!(
                        (status, verdict.as_deref()),
                        (0, Some("pass")) | (123 | 125, Some("unknown")) | (125, None)
                    ),
                    "{id}: {status}"
                );
                assert!(verdict.is_some() || lab.as_root("ls -A small").is_empty(), "{id}");
                lab.as_root("umount small");
                statuses.push(status);
            }
            assert!(statuses.contains(&125) && statuses.contains(&123), "{statuses:?}");
        }
        assert_eq!(lab.residue(), before);
        assert_nothing_leaked(lab, &world, &recorded);
    });
}

#[test]
fn of_runs_that_race_for_one_id_or_one_folder_exactly_one_starts() {
    as_each_user(|lab| {
        let file = lab.contract(json!({}), "echo started");
        for round in 0..10 {
            let (is_for_id, shared) = (round % 2 == 0, format!("shared{round}"));
            let out = lab.text(&format!("home/{shared}"));
            let flags = if is_for_id { ["--id", &shared] } else { ["--out", &out] };
            let start = |_| {
                Started::new(lab, lab.command(&[&["proofrange", "run", &file], &flags[..]].concat()), None)
            };
            let racers: Vec<_> = (0..4).map(start).collect();
            let (won, lost): (Vec<_>, Vec<_>) =
                racers.into_iter().map(Started::wait).partition(|ran| ran.status == Some(0));
            assert_eq!(won.len(), 1, "{}", lost[0].stderr);
            for ran in lost {
                assert_eq!(ran.stdout, "");
                assert_has(
                    &ran.exits(125).stderr,
                    if is_for_id { "is taken by another run" } else { "needs a folder of its own" },
                );
            }
            lab.proofrange(&["verify", flags[1]]).exits(0);
        }
        assert_eq!(
            lab.as_root("ls home/state/runs | wc -l; ls home/state/live; ls home/state/keys"),
            "10\nsigning.pem\n"
        );
    });
}
