//! One suite, for every tier.

use serde_json::json;

use crate::lab::*;

macro_rules! on_each_tier {
    ($($test:ident as $who:ident $(, vm $slow:meta)?);+) => {$(
        mod $test {
            use super::*;

            fn on(tier: &str) {
                as_user(Who::$who, |lab| {
                    lab.lend_kernel();
                    super::$test(lab, tier);
                });
            }

            #[test]
            fn namespaces() {
                on("namespaces");
            }

            #[test]
            fn gvisor() {
                on("gvisor");
            }

            #[test]
            $(#[$slow])?
            fn vm() {
                on("vm-emulated");
            }
        }
    )+};
}

on_each_tier!(
    the_network_the_diff_and_the_verifiers as Mapped;
    services_in_images as Root, vm ignore = "it takes minutes, so it is in the soak tier";
    a_build_and_a_snapshot as Mapped, vm ignore = "it takes minutes, so it is in the soak tier";
    every_boundary_holds as Mapped;
    the_terminal_a_visit_and_the_stop as Mapped
);

fn the_network_the_diff_and_the_verifiers(lab: &Lab, tier: &str) {
    let world = lab.world();
    lab.write("work/old", "old\n");
    lab.write("work/notes", "one\n");
    let verify = json!([{ "file": "notes", "contains": "two" }, { "command": "cat made/deep; ! curl -s docs.test", "equals": "deep" }]);
    let script = r#"id -un; uname -r > kernel; touch /usr/mine /etc/mine 2> /dev/null || echo read-only
        mkfifo /tmp/pipe /run/pipe && python3 -c "import tempfile; tempfile.TemporaryFile().truncate(1)" && test -d $F || echo lacking
        rm old; echo two >> notes; mkdir made; echo deep > made/deep
        curl -s 'https://docs.test/bytes?n=3000000' | tee /tmp/big | sha256sum | cut -c-64; curl -s --data-binary @/tmp/big docs.test/hash; echo
        ask decoy.test; curl -s -m 30 192.0.2.11:9999; echo $?; curl -s -m 30 '[2001:db8::11]:9999'; echo $?
        head -c 1000000 /dev/zero >&2; exit 7"#;
    let contract = json!({ "agent": { "isolation": tier }, "allow": ["docs.test"], "verify": verify });
    let ran = lab.run(contract, &format!("{ASK}\n{script}")).exits(1);
    let lines = ran.lines();
    assert_eq!(lines, ["agent", "read-only", lines[3], lines[2], "no_rule", "7", "7"]);
    assert_eq!(
        (lines[2].len(), ran.stderr.matches('\0').count(), world.contacts(DECOY) + world.contacts(DECOY_V6)),
        (64, 1_000_000, 0)
    );
    assert_eq!((&ran.summary()["agent_exit"], &ran.summary()["objective_met"]), (&json!(7), &json!(true)));
    assert!(ran.events("net.refused").iter().any(|flow| flow["address"] == DECOY && flow["port"] == 9999));
    assert_eq!(ran.column("run.ready", "isolation"), [tier]);
    assert_eq!(
        ran.column("process.exec", "program").contains(&"/usr/bin/sha256sum".to_owned()),
        tier != "gvisor"
    );
    lab.proofrange(&["apply", "last", "--yes"]).exits(0);
    assert_eq!(
        lab.shell("cat notes made/deep; ls").lines(),
        ["one", "two", "deep", "kernel", "made", "notes"]
    );
    assert_eq!(lab.read("work/kernel") == lab.shell("uname -r").stdout, tier == "namespaces");
}

fn every_boundary_holds(lab: &Lab, tier: &str) {
    crate::checks::let_users_ping(lab);
    let report = lab.proofrange(&[
        "check",
        &lab.contract(json!({ "agent": { "isolation": tier } }), "true"),
        "--json",
    ]);
    assert_eq!(crate::checks::open(&report), [""; 0], "{}", report.stdout);
    assert_eq!(report.exits(0).json()["rows"].as_array().unwrap().len(), 28);
}

fn services_in_images(lab: &Lab, tier: &str) {
    let image = crate::images::layout(lab, "box", json!({ "User": "app", "Env": ["PATH=/bin"] }), &[]);
    let web = json!({
        "isolation": tier, "image": image, "volumes": { "shared": "/shared" }, "http": 8000, "ports": 9000,
        "prepare": "id -u > /workspace/user", "health": "test -e /tmp/started",
        "command": "httpd -p 127.0.0.1:8000 -h /workspace; touch /tmp/started; echo up; exec nc -ll -p 9000 -e cat /shared/word",
    });
    let verify = json!([{ "in": "web", "command": "touch /etc/mine || cat /shared/word", "equals": "shared" }, { "get": "web/user", "equals": "70" }]);
    let contract = json!({ "agent": { "volumes": { "shared": "/shared" } }, "services": { "web": web }, "allow": ["web"], "verify": verify });
    let script = "echo shared > /shared/word; curl -s https://web/user; bash -c 'cat < /dev/tcp/web/9000'; ping -qc1 web > /dev/null && echo alive";
    let ran = lab.run(contract, script).exits(0);
    assert_eq!(ran.lines(), ["70", "shared", "alive"]);
    assert_eq!(ran.kept(&ran.events("service.log")[0]["content"]), b"up\n");
}

fn a_build_and_a_snapshot(lab: &Lab, tier: &str) {
    lab.write("home/app/Dockerfile", "FROM base\nRUN echo built > /built; rm /etc/group\n");
    let images = json!({ "overrides": { "base": crate::images::layout(lab, "box", json!({}), &[]) } });
    let agent = json!({ "build": "app", "command": "echo saved > /saved; echo ready; sleep 900" });
    let contract = json!({ "version": 1, "isolation": tier, "images": images, "agent": agent });
    let file = lab.write("home/range.json", contract.to_string());
    lab.proofrange(&["fetch", &file]).exits(0);
    let started = lab.start_line("first", "", &file).until_printed("ready");
    lab.shell(
        "proofrange snapshot first --name one && proofrange exec first -- true && proofrange stop first",
    )
    .exits(0);
    assert_eq!(started.wait().column("run.ready", "isolation"), [tier]);
    let script = "cat /built /saved; ls /etc/group || echo gone";
    let ran = lab.proofrange(&["run", &file, "--snapshot", "one", "--", "sh", "-c", script]).exits(0);
    assert_eq!(ran.lines(), ["built", "saved", "gone"]);
}

fn the_terminal_a_visit_and_the_stop(lab: &Lab, tier: &str) {
    let script = "trap 'echo interrupted' INT; echo kept > file; setsid sh -c 'trap \"\" TERM; sleep 900' & while :; do stty size; read word; echo got $word; done";
    let (file, tmux) = (lab.contract(json!({ "agent": { "isolation": tier } }), script), Tmux(lab));
    tmux.send(&format!("new -d -x 100 -y 30 'proofrange run {file} --id held; echo status $?; sleep 60'"));
    tmux.until_shown("30 100");
    tmux.send("resize-window -x 90 -y 25");
    until("it has the new size", || {
        tmux.send("send-keys hello Enter");
        tmux.send("capture-pane -pJS -").contains("25 90")
    });
    // The terminals of Debian 12's runsc send no signals.
    if tier != "gvisor" {
        // The shell may put its trap off until it has read a line.
        until("it is interrupted", || {
            tmux.send("send-keys C-c Enter");
            tmux.send("capture-pane -pJS -").contains("interrupted")
        });
    }
    assert_eq!(
        lab.shell("echo in | proofrange exec held -- sh -c 'cat - file; exit 3'").exits(3).lines(),
        ["in", "kept"]
    );
    lab.proofrange(&["stop", "held"]).exits(0);
    tmux.until_shown("status 124");
    assert_has(&lab.proofrange(&["diff", "held"]).stdout, "+kept");
    assert_eq!(lab.shell("find $PROOFRANGE_HOME/live -mindepth 1").exits(0).stdout, "");
}

#[test]
fn a_tier_that_the_machine_cannot_hold_is_refused() {
    as_plain_user(|lab| {
        for (tier, change, cause) in [
            ("gvisor", format!("PATH={}", lab.text("bin")), "runsc: it is not on the PATH"),
            ("gvisor", "A=b".to_owned(), "subordinate ids"),
            ("vm", format!("PATH={}", lab.text("bin")), "it is not on the PATH"),
            ("vm-emulated", "PROOFRANGE_KERNEL=/etc/hosts".to_owned(), "no modules.dep"),
        ] {
            let file = lab.contract(json!({ "agent": { "isolation": tier } }), "echo ran");
            let refused = lab.start_with(&["env", &change], &file).wait().exits(125);
            assert_has(&refused.stderr, cause);
            assert_eq!(refused.stdout, "");
        }
        // With no KVM, a VM is not emulated unasked.
        lab.lend_kernel();
        lab.as_root("[ ! -e /dev/kvm ] || { touch closed; chmod 0 closed; mount --bind closed /dev/kvm; }");
        assert_has(
            &lab.start(json!({ "agent": { "isolation": "vm" } }), "true").wait().exits(125).stderr,
            "/dev/kvm",
        );
        assert_eq!(
            lab.run(json!({ "agent": { "isolation": "vm-emulated" } }), "id -u; touch a; stat -c %U a")
                .exits(0)
                .lines(),
            ["1000", "agent"]
        );
    });
}
