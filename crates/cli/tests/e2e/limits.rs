//! Each limit stops the run and names itself. The same work passes under a wider one.

use serde_json::{Value, json};

use crate::lab::*;

/// `work` takes a number of seconds to hold on for, as its last word.
#[track_caller]
fn stops_under(lab: &Lab, limit: &str, [tight, wide]: [Value; 2], work: &str, reason: &str) -> Ran {
    lab.run(json!({ "limits": { limit: wide } }), &format!("{work} 0.3")).exits(0);
    lab.run(json!({ "limits": { limit: tight } }), &format!("{work} 100")).stopped_by(reason)
}

#[test]
fn the_time_limit_stops_the_agent() {
    as_each_user(|lab| {
        let ran =
            stops_under(lab, "time", [json!("200 ms"), json!("1m")], "trap '' TERM INT; sleep", "time_limit");
        assert_has(&ran.stderr, "time limit of 200ms");
    });
}

#[test]
fn the_memory_limit_is_named_as_the_cause() {
    as_each_user(|lab| {
        for kind in ["memory", "memfd"] {
            let work = format!("python3 $F/consume.py {kind} 200");
            let ran = stops_under(lab, "memory", [json!("100m"), json!("1g")], &work, "memory_limit");
            assert_has(&ran.stderr, "memory limit of 100 MiB");
            let enforced = &ran.events("run.ready")[0]["limits"]["memory"]["enforced"];
            assert_eq!(
                enforced,
                if lab.who == Who::Root && sandbox::CgroupPlace::find().is_some() {
                    "kernel"
                } else {
                    "watched"
                }
            );
        }
    });
}

#[test]
fn a_services_memory_counts_against_the_range() {
    as_each_user(|lab| {
        let hog = json!({ "command": ["python3", lab.text("fixtures/consume.py"), "memory", "200", "100"], "mounts": [lab.path("fixtures")] });
        lab.run(json!({ "services": { "hog": hog }, "limits": { "memory": "100m" } }), "sleep 100")
            .stopped_by("memory_limit");
    });
}

#[test]
fn enforce_kernel_refuses_a_limit_that_could_only_be_watched() {
    as_plain_user(|lab| {
        let ran = lab
            .start(json!({ "limits": { "memory": "1g", "enforce": "kernel" } }), "echo started")
            .wait()
            .exits(125);
        assert_eq!(ran.stdout, "");
        assert_has(&ran.stderr, "the kernel cannot hold the memory limit");
        lab.run(json!({ "limits": { "processes": 50, "enforce": "kernel" } }), "true").exits(0);
    });
}

#[test]
fn the_kernel_holds_the_process_limit_exactly() {
    as_each_user(|lab| {
        let work = "exec python3 $F/consume.py processes 100";
        stops_under(lab, "processes", [json!(20), json!(200)], work, "process_limit");
        lab.run(json!({ "limits": { "processes": 20 } }), &format!("{work} 0")).stopped_by("process_limit");

        // While the supervisor is suspended, only the kernel can be what refuses the next fork.
        let pause = format!("sleep {}", lab.marker());
        let started = lab.start(json!({ "limits": { "processes": 20 } }), &format!("{work} 100 {pause}"));
        until("it pauses", || !lab.processes(&pause).is_empty());
        started.signal(rustix::process::Signal::STOP);
        lab.wake(&pause);
        until("it has forked", || {
            lab.path(&format!("home/state/live/{}/hosts/0/workspace/done", started.id)).exists()
        });
        started.signal(rustix::process::Signal::CONT);
        let ran = started.wait().verified(lab).stopped_by("process_limit");
        assert_eq!(ran.stdout, "19\n", "with itself, that makes 20");
    });
}

#[test]
fn the_disk_limit_sees_hidden_and_unlinked_files() {
    as_each_user(|lab| {
        let hidden = "mkdir /tmp/d; exec 3>/tmp/d/f; chmod 000 /tmp/d; head -c 30000000 /dev/zero >&3; sleep";
        for work in [hidden, "python3 $F/consume.py unlinked 30", "seq 5000 | (cd /tmp; xargs touch); sleep"]
        {
            stops_under(lab, "disk", [json!("10MiB"), json!("100MiB")], work, "disk_limit");
        }
        lab.run(json!({ "limits": { "disk": "10MiB" } }), "head -c 30000000 /dev/zero > /tmp/quick")
            .stopped_by("disk_limit");
        assert_eq!(lab.as_root("ls home/state/live"), "");
    });
}

#[test]
fn a_workspace_larger_than_the_disk_limit_is_refused() {
    as_plain_user(|lab| {
        lab.write("work/large", vec![1; 2 << 20]);
        let ran = lab.start(json!({ "limits": { "disk": "1MiB" } }), "true").wait().exits(125);
        assert_has(&ran.stderr, "raise `limits.disk`");
    });
}

#[test]
fn racing_requests_cannot_pass_the_budget() {
    as_each_user(|lab| {
        let world = lab.world();
        let contract = json!({ "allow": ["docs.test"], "limits": { "requests": 10 } });
        lab.run(contract.clone(), "curl -sfZ 'https://docs.test/[1-10]'").exits(0);
        let ran = lab
            .run(contract, "curl -sZ --http1.1 --parallel-immediate 'https://docs.test/[1-50]'; sleep 100")
            .stopped_by("request_limit");
        assert_eq!(ran.summary()["metrics"]["requests_allowed"], 10);
        // The stop may cut an allowed request off before it arrives.
        let (urls, decisions) = (ran.column("http.request", "url"), ran.column("http.request", "decision"));
        let mut allowed: Vec<_> =
            urls.iter().zip(decisions).filter(|(_, decision)| decision == "allow").collect();
        for arrived in &world.requests()[10..] {
            let url = arrived.replace("GET ", "https://docs.test");
            allowed.remove(allowed.iter().position(|(own, _)| **own == url).expect(arrived));
        }
        let answered = ran.column("http.response", "status").iter().filter(|status| *status == "200").count();
        assert!(answered + allowed.len() <= 10, "a request was answered that never arrived");
    });
}

#[test]
fn the_write_limit_counts_only_writes_that_leave() {
    as_plain_user(|lab| {
        let world = lab.world();
        let contract = json!({
            "services": { "wiki": lab.service(json!({})) },
            "allow": ["wiki", "docs.test", { "to": "docs.test/search", "methods": ["POST"], "access": "read" }],
            "limits": { "writes": 1 },
        });
        let script = "curl -s https://docs.test/read; curl -s -d x http://wiki/ https://docs.test/search https://docs.test/one https://docs.test/two; sleep 100";
        lab.run(contract, script).stopped_by("write_limit");
        assert_eq!(world.requests(), ["GET /read", "POST /search", "POST /one"]);
    });
}

#[test]
fn the_evidence_limit_stops_a_flood_of_output() {
    as_plain_user(|lab| {
        stops_under(
            lab,
            "evidence",
            [json!("1MiB"), json!("10MiB")],
            "head -c 2000000 /dev/zero; sleep",
            "evidence_limit",
        );
    });
}

#[test]
fn a_changed_file_that_the_evidence_has_no_room_for_is_not_dropped_in_silence() {
    as_plain_user(|lab| {
        let script = "head -c 2000000 /dev/urandom > large";
        lab.run(json!({ "limits": { "evidence": "10MiB" } }), script).exits(0);
        lab.run(json!({ "limits": { "evidence": "1MiB" } }), script).stopped_by("evidence_limit");
    });
}

#[test]
fn an_agent_may_turn_core_dumps_off_and_cannot_hand_one_to_the_machines_crash_reporter() {
    as_each_user(|lab| {
        let ran = lab.run(json!({}), "ulimit -c 0 && awk '/core file/ { print $5, $6 }' /proc/self/limits");
        assert_eq!(ran.exits(0).stdout, "1 1\n");
    });
}
