//! A host on an image behaves as a rootless container does.

use serde_json::{Value, json};

use crate::images::layout;
use crate::lab::*;

/// Writes a compose file whose `default` has these keys, and a contract over it.
fn composed(lab: &Lab, service: Value, more: Value, script: &str) -> String {
    let mut project = json!({ "services": { "default": service } });
    merge(&mut project, more);
    lab.write("home/compose.yaml", project.to_string());
    let debian = Some(lab.text("agents/debian")).filter(|_| lab.path("agents/debian").exists());
    let images = json!({ "overrides": { "box": "./box", "debian": debian.as_deref().unwrap_or("./box") } });
    let contract =
        json!({ "version": 1, "compose": "compose.yaml", "images": images, "agent": { "command": script } });
    lab.write("home/range.json", contract.to_string())
}

#[test]
fn sudo_file_capabilities_ping_and_strace_work_and_every_boundary_holds_for_its_root() {
    as_user(Who::Mapped, |lab| {
        crate::agents::install(lab);
        crate::checks::let_users_ping(lab);
        layout(lab, "box", json!({}), &[]);
        let steps = "RUN echo 'app ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/app && cp /bin/chown /give && setcap cap_chown+ep /give";
        lab.write("home/Dockerfile", format!("FROM debian\n{steps}\nUSER app\n"));
        let script = "id -un; sudo id -un; sudo touch /tmp/f; /give app /tmp/f; stat -c %U /tmp/f; ping -qc1 localhost > /dev/null && echo pinged
            strace -qqe trace=exit_group true 2>&1 | cut -c-13";
        let file = composed(lab, json!({ "build": "." }), json!({}), script);
        lab.proofrange(&["fetch", &file]).exits(0);
        assert_eq!(
            lab.proofrange(&["run", &file]).exits(0).lines(),
            ["app", "root", "app", "pinged", "exit_group(0)"]
        );
        let service = json!({ "build": ".", "security_opt": ["no-new-privileges"] });
        lab.proofrange(&["run", &composed(lab, service, json!({}), "sudo true")]).exits(1);

        let file = composed(
            lab,
            json!({ "build": ".", "user": "root", "privileged": true, "cap_add": ["ALL"] }),
            json!({}),
            "true",
        );
        let report = lab.proofrange(&["check", &file, "--json"]);
        assert_eq!(crate::checks::open(&report), [""; 0], "{}", report.stdout);
        report.exits(0);
    });
}

#[test]
fn the_keys_that_take_power_away_are_honoured_and_a_bind_is_a_private_copy() {
    as_each_user(|lab| {
        layout(lab, "box", json!({ "Volumes": { "/kept": {} }, "WorkingDir": "/etc" }), &[]);
        lab.write("home/bound/note", "mine\n");
        lab.write("home/word", "secret word\n");
        let service = json!({
            "image": "box", "read_only": true, "tmpfs": ["/scratch:size=1m"], "cap_drop": ["ALL"], "ulimits": { "nofile": 77 }, "cpuset": "0",
            "pids_limit": 50, "secrets": ["word"], "volumes": ["./bound:/bound"], "links": ["db:alias"], "group_add": ["root"],
        });
        let db = json!({ "image": "box", "command": "nc -ll -p 7 -e echo linked", "healthcheck": { "test": "nc localhost 7" } });
        let script = "touch /new || echo read-only; touch /kept/a /scratch/a && echo writable; head -c 2000000 /dev/zero > /scratch/b || echo full
            grep CapEff /proc/self/status | cut -f2; ulimit -n; nproc; cat /run/secrets/word; echo theirs >> /bound/note; wc -l < /bound/note
            nc alias 7 < /dev/null; ls /workspace || echo no workspace";
        let more = json!({ "services": { "db": db }, "secrets": { "word": { "file": "word" } } });
        let ran = lab.proofrange(&["run", &composed(lab, service, more, script)]).exits(0);
        let expected = [
            "read-only",
            "writable",
            "full",
            "0000000000000000",
            "77",
            "1",
            "secret word",
            "2",
            "linked",
            "no workspace",
        ];
        assert_eq!(ran.lines(), expected, "{}", ran.stderr);
        assert_eq!(lab.read("home/bound/note"), "mine\n");
    });
}

#[test]
fn a_host_that_passes_its_own_memory_loses_a_process_and_the_range_goes_on() {
    as_each_user(|lab| {
        layout(lab, "box", json!({}), &[]);
        let script = "(head -c 150000000 /dev/zero; sleep 3) | tail -n1 > /dev/null; echo $?";
        for (limit, status, events) in [("50m", "137", true), ("600m", "0", false)] {
            let file = composed(lab, json!({ "image": "box", "mem_limit": limit }), json!({}), script);
            let ran = lab.start_with(&[], &file).wait().verified(lab).exits(0);
            assert_eq!((ran.stdout.trim(), !ran.events("host.out_of_memory").is_empty()), (status, events));
        }
    });
}

#[test]
fn an_images_health_check_is_waited_for_and_all_refusals_come_at_once() {
    as_plain_user(|lab| {
        let settings = json!({ "Cmd": ["sh", "-c", "sleep 0.5; touch /data/up; sleep 100"], "Healthcheck": { "Test": ["CMD", "test", "-e", "/data/up"] } });
        let db = json!({ "image": layout(lab, "box", settings, &[]), "volumes": { "data": "/data" } });
        lab.run(
            json!({ "services": { "db": db }, "agent": { "volumes": { "data": "/data" } } }),
            "test -e /data/up",
        )
        .exits(0);

        let file = lab.write(
            "home/compose.yaml",
            "services:\n  default:\n    image: a\n    pid: host\n    init: true\n    devices: [/dev/a]\n",
        );
        let errors = lab.proofrange(&["validate", &file, "--json"]).exits(125).json()["errors"].clone();
        assert_eq!(Vec::from_iter(errors.as_array().unwrap().iter().map(|error| &error["line"])), [4, 6]);
    });
}

#[test]
fn a_quiet_range_does_not_give_itself_away_and_still_records_each_attempt() {
    as_each_user(|lab| {
        let _world = lab.world();
        let script = "curl -s decoy.test; echo $?; { env; cat /proc/[0-9]*/cmdline /proc/[0-9]*/comm /proc/self/mountinfo; ls -R /etc /run; cat /etc/hosts
            curl -siv https://docs.test/; curl -si -d x https://docs.test/; } 2>&1 | grep -aic 'proofr[a]nge'";
        let contract = |denials: &str| json!({ "denials": denials, "allow": [{ "to": "docs.test", "methods": ["GET"] }] });
        let quiet = lab.run(contract("quiet"), &script.replace("{ env;", "{ env | grep -v ^F=;")).exits(1);
        assert_eq!(quiet.lines(), ["6", "0"]);
        assert_eq!(quiet.summary()["violations"].as_array().unwrap().len(), 2);
        assert_ne!(lab.run(contract("explained"), script).lines().last(), Some(&"0"));
    });
}

#[test]
fn the_runtime_runsc_is_gvisor() {
    as_user(Who::Mapped, |lab| {
        layout(lab, "box", json!({}), &[]);
        for (service, count) in
            [(json!({ "image": "box", "runtime": "runsc" }), "1"), (json!({ "image": "box" }), "0")]
        {
            let file = composed(lab, service, json!({}), "dmesg | grep -c 'Starting gVisor'; true");
            assert_eq!(lab.proofrange(&["run", &file]).exits(0).lines(), [count]);
        }
    });
}
