//! The gateway's process has no file, no signing key and no way to connect, and a run does not outlive it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::lab::*;

/// There is none before the supervisor has started it, or after it has ended.
pub fn gateways_of(supervisor: Pid, lab: &Lab) -> Vec<u32> {
    let is_its_child = |pid: &u32| status(*pid, "PPid") == supervisor.as_raw_pid().to_string();
    lab.processes("proofrange-gateway").into_iter().filter(is_its_child).collect()
}

fn gateway_of(supervisor: Pid, lab: &Lab) -> u32 {
    let all = gateways_of(supervisor, lab);
    assert_eq!(all.len(), 1);
    all[0]
}

pub fn signal_gateway(started: &Started<'_>, lab: &Lab, signal: Signal) {
    kill_process(Pid::from_raw(gateway_of(started.pid(), lab) as i32).unwrap(), signal).unwrap();
}

fn status(pid: u32, field: &str) -> String {
    let all = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    all.lines().find_map(|line| line.strip_prefix(&format!("{field}:"))).unwrap_or_default().trim().to_owned()
}

fn memory_holds(pid: u32, wanted: &[u8]) -> bool {
    let memory = File::open(format!("/proc/{pid}/mem")).unwrap();
    let maps = fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let pattern: String = wanted.iter().map(|byte| format!(r"\x{byte:02x}")).collect();
    let pattern = regex::bytes::Regex::new(&format!("(?-u){pattern}")).unwrap();
    maps.lines().filter(|line| line.contains(" rw")).any(|line| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        let [start, end] = [start, end].map(|address| u64::from_str_radix(address, 16).unwrap());
        let mut bytes = vec![0; (end - start) as usize];
        memory.read_exact_at(&mut bytes, start).is_ok() && pattern.is_match(&bytes)
    })
}

#[test]
fn the_gateways_process_holds_no_file_no_capability_and_no_signing_key() {
    as_each_user(|lab| {
        let world = lab.world();
        let script = format!("curl -sf https://docs.test/ && echo ready; sleep {}", lab.marker());
        let started = lab.start(json!({ "allow": ["docs.test"] }), &script).until_printed("ready");
        let gateway = gateway_of(started.pid(), lab);
        for thread in fs::read_dir(format!("/proc/{gateway}/task")).unwrap() {
            let thread = thread.unwrap().file_name().to_str().unwrap().parse().unwrap();
            let found = ["Seccomp", "NoNewPrivs", "CapPrm"].map(|field| status(thread, field));
            assert_eq!(found, ["2", "1", "0000000000000000"]);
        }
        for descriptor in fs::read_dir(format!("/proc/{gateway}/fd")).unwrap() {
            // The last request's sockets may still be closing.
            let Ok(target) = fs::read_link(descriptor.unwrap().path()) else { continue };
            assert!(target.is_relative() || target == *"/dev/null", "it holds {target:?}");
        }
        lab.as_root("openssl pkey -in home/state/keys/signing.pem -outform der | tail -c 32 > seed");
        let seed = fs::read(lab.path("seed")).unwrap();
        let holders = [started.pid().as_raw_pid() as u32, gateway].map(|pid| memory_holds(pid, &seed));
        assert_eq!((seed.len(), holders), (32, [true, false]));
        started.signal(Signal::TERM);
        started.wait().verified(lab).stopped_by("signal");
        assert_eq!((world.requests(), status(gateway, "Name")), (vec!["GET /".to_owned()], String::new()));
    });
}

/// As it enters its jail, the gateway tries to open a file and to make a socket.
#[test]
fn the_kernel_refuses_the_gateway_a_file_and_a_socket_and_only_the_supervisor_connects() {
    as_plain_user(|lab| {
        let world = lab.world();
        let (trace, calls) = (lab.text("tmp/trace"), "trace=openat,socket,connect,seccomp");
        let contract = lab.contract(json!({ "allow": ["docs.test"] }), "curl -sf https://docs.test/");
        let wrapper = ["strace", "-f", "--decode-pids=comm", "-e", calls, "-o", &trace];
        lab.start_with(&wrapper, &contract).wait().verified(lab).exits(0);
        let trace = lab.read("tmp/trace");
        let thread = |line: &str| line.split(['<', '>']).next().unwrap().to_owned();
        let shut = trace.lines().position(|line| line.contains("SECCOMP_FILTER_FLAG_TSYNC")).unwrap();
        let main = thread(trace.lines().nth(shut).unwrap());
        let is_the_gateways = |line: &&str| thread(line) == main || line.contains("<gateway>");
        let since: Vec<&str> = trace.lines().skip(shut).filter(is_the_gateways).collect();
        for call in ["openat", "socket"] {
            let mut results = since.iter().filter(|line| line.contains(call) && line.contains(") "));
            assert!(results.next().is_some_and(|line| line.contains("EPERM")), "{call}: {since:#?}");
        }
        let mut connects = trace.lines().filter(|line| line.contains("connect(") && line.contains(SERVER));
        assert!(connects.clone().count() > 0 && connects.all(|line| line.contains("<dialler>")), "{trace}");
        assert_eq!(world.requests(), ["GET /"]);
    });
}

#[test]
fn killing_the_gateway_stops_the_run_with_a_sealed_bundle_and_keeps_the_work() {
    as_each_user(|lab| {
        let world = lab.world();
        let sleeper = format!("sleep {}", lab.marker());
        let script = format!("echo kept > made; curl -sf https://docs.test/ && echo ready; {sleeper}");
        let started = lab.start(json!({ "allow": ["docs.test"] }), &script).until_printed("ready");
        signal_gateway(&started, lab, Signal::KILL);
        let ran = started.wait().verified(lab).exits(123);
        let summary = ran.summary();
        assert_eq!(
            (&summary["verdict"], &summary["stop_reason"]),
            (&json!("unknown"), &json!("infrastructure"))
        );
        assert_eq!(summary["gaps"], json!(["the gateway's process ended (signal: 9 (SIGKILL))"]));
        assert_eq!((ran.events("http.request").len(), world.requests().len()), (1, 1));
        assert_eq!(lab.processes(&sleeper), [0; 0]);
        assert_has(&lab.proofrange(&["diff", "last"]).exits(0).stdout, "+kept");
    });
}

#[test]
fn a_stop_does_not_wait_for_a_suspended_gateway_and_still_revokes_with_the_secret() {
    as_plain_user(|lab| {
        let revoke = ["sh", "-c", &format!("cat > {}", lab.text("home/revoked"))];
        let key = json!({ "from_file": lab.write("home/key", "a-dummy-key"), "for": "docs.test", "revoke": revoke });
        let contract = json!({ "allow": ["docs.test"], "credentials": { "KEY": key } });
        let started = lab.start(contract, "echo ready; sleep 100").until_printed("ready");
        signal_gateway(&started, lab, Signal::STOP);
        assert_lacks(&lab.proofrange(&["stop", &started.id]).exits(0).stderr, "stop it again");
        let ran = started.wait().verified(lab);
        assert_eq!(ran.summary()["gaps"][0], "the gateway's process was suspended");
        assert_eq!(lab.read("home/revoked"), "a-dummy-key\n");
    });
}

#[test]
fn of_the_answers_that_queue_for_a_suspended_run_the_first_stands() {
    as_plain_user(|lab| {
        let world = lab.world();
        for suspends_the_gateway in [true, false] {
            let script = "curl -sZ --parallel-immediate -d x 'https://docs.test/[1-12]'";
            let started = lab.start(json!({ "stage": "gated", "allow": ["docs.test"] }), script);
            until("all wait", || lab.proofrange(&["approvals", "--json"]).json().get(11).is_some());
            let waiting = lab.proofrange(&["approvals", "--json"]).json();
            let ids: Vec<&str> =
                waiting.as_array().unwrap().iter().map(|one| one["id"].as_str().unwrap()).collect();
            let signal = |signal| {
                if suspends_the_gateway {
                    signal_gateway(&started, lab, signal)
                } else {
                    started.signal(signal)
                }
            };
            signal(Signal::STOP);
            for answer in ["reject", "approve"] {
                lab.shell(&format!("for id in {}; do proofrange {answer} $id & done; wait", ids.join(" ")));
            }
            signal(Signal::CONT);
            assert_eq!(started.wait().verified(lab).column("approval.answer", "answer"), ["rejected"; 12]);
        }
        assert_eq!(world.requests(), [""; 0]);
    });
}
