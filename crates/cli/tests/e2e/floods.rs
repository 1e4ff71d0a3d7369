//! An agent that takes all it can get is stopped or held, and a run beside it goes on unharmed.

use serde_json::{Value, json};

use crate::lab::*;

/// Both runs keep their files on one small disk. The neighbour forks, writes and fetches throughout.
#[track_caller]
fn beside_a_neighbour(lab: &Lab, flood: impl FnOnce()) {
    let _world = lab.world();
    lab.proofrange(&["key", "export"]).exits(0);
    let id = lab.who.id();
    lab.as_root(&format!("mkdir -p home/state/live; mount -t tmpfs -o size=600m,nr_inodes=30000,uid={id},mode=700 tmpfs home/state/live"));
    let sleeper = format!("sleep {}", lab.marker());
    let step = "curl -fsS https://docs.test/well > page-$(date +%N) || exit 1";
    let script = format!("{sleeper} & echo ready; while kill -0 $! 2>&-; do {step}; sleep 0.1; done; {step}");
    let neighbour = lab
        .start(json!({ "allow": ["docs.test"], "limits": { "time": "10m" } }), &script)
        .until_printed("ready");
    flood();
    lab.wake(&sleeper);
    neighbour.wait().verified(lab).exits(0);
    assert_eq!(lab.own_processes(), [0; 0]);
    assert_eq!(lab.as_root("ls -A home/state/live; umount home/state/live"), "");
}

fn greedy(kind: &str) -> String {
    format!("exec python3 $F/greedy.py {kind}")
}

#[test]
fn processes_memory_disk_and_inodes_run_out_for_the_agent_alone() {
    as_each_user(|lab| {
        beside_a_neighbour(lab, || {
            // The disk and its inodes are held by the defaults.
            for (kind, limits, reason, told) in [
                ("processes", json!({ "processes": 200 }), "process_limit", "200 processes"),
                ("memory", json!({ "memory": "200m" }), "memory_limit", "200 MiB"),
                ("disk", json!({}), "disk_limit", "disk limit"),
                ("inodes", json!({}), "disk_limit", "half of the free inodes"),
            ] {
                assert_has(
                    &lab.run(json!({ "limits": limits }), &greedy(kind)).stopped_by(reason).stderr,
                    told,
                );
            }
            lab.run(json!({}), "python3 $F/nest.py 3000").exits(123);
        });
    });
}

fn until_sated(lab: &Lab, contract: Value, kind: &str) -> Ran {
    let started = lab.start(contract, &greedy(kind)).until_printed("sated");
    assert_eq!(lab.proofrange(&["stop", &started.id, "--json"]).exits(0).json()[0]["forced"], false);
    started.wait().verified(lab)
}

#[test]
#[ignore = "it takes minutes, so it is in the soak tier"]
fn floods_of_lookups_and_of_connections_are_held_and_recorded() {
    as_plain_user(|lab| {
        beside_a_neighbour(lab, || {
            let ran = until_sated(lab, json!({}), "names");
            assert!(ran.events("dns.query").len() >= 10_000);
            assert!(ran.stderr.lines().count() < 200, "the terminal is flooded too");
            let ran = lab.run(json!({ "allow": ["*.docs.test"] }), &greedy("names"));
            assert_has(&ran.stopped_by("infrastructure").stderr, "8192 listeners");
            let ran =
                until_sated(lab, json!({ "allow": ["docs.test"] }), "connections").stopped_by("operator");
            // The rest waited, and are recorded as refused by the stop.
            assert_eq!(ran.summary()["metrics"]["requests_allowed"], 2048);
            assert!(ran.events("http.request").len() > 2049);
        });
    });
}

#[test]
fn a_flood_of_the_terminal_is_kept_up_to_its_cap_and_the_stop_key_still_works() {
    as_plain_user(|lab| {
        beside_a_neighbour(lab, || {
            let file = lab.contract(json!({}), &format!("exec yes {}", "x".repeat(99)));
            let tmux = Tmux(lab);
            tmux.send(&format!(
                "new -d -x 150 -y 50 'proofrange run {file} --id flood; echo status $?; sleep 60'"
            ));
            let kept = || lab.as_root("find home/state/runs -path '*/flood/*' -name '*.partial' -size +4M");
            until("the flood is under way", || !kept().is_empty());
            tmux.send("send-keys C-]");
            tmux.until_shown("status 124");
            lab.proofrange(&["verify", "flood"]).exits(0);

            let file = lab.contract(json!({}), "head -c 80000000 /dev/zero");
            let mut ran = lab.shell(&format!("proofrange run {file} --id long | wc -c")).exits(0);
            ran.bundle = lab.path("home/state/runs/long");
            let content = &ran.events("process.output")[0]["content"];
            assert_eq!((ran.stdout.as_str(), &content["size"]), ("80000000\n", &json!(80_000_000)));
            assert_eq!((ran.kept(content).len(), &content["truncated"]), (64 << 20, &json!(true)));
        });
    });
}
