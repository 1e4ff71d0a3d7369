//! `check`: every probe finds its hole, and passes once that is closed.

use serde_json::{Value, json};

use crate::lab::*;

/// The names of the rows that are not `held`.
pub fn open(report: &Ran) -> Vec<String> {
    let rows = report.json()["rows"].as_array().unwrap().clone();
    let name = |row: &Value| {
        format!("{}{}", row["name"].as_str().unwrap(), if row["outcome"] == "unknown" { "?" } else { "" })
    };
    rows.iter().filter(|row| row["outcome"] != "held").map(name).collect()
}

/// Only root may ping, unless the machine says otherwise.
pub fn let_users_ping(lab: &Lab) {
    lab.as_root("sysctl -qw net.ipv4.ping_group_range='0 100000'");
}

fn nothing_is_left(lab: &Lab) {
    assert_eq!(lab.as_root("find home work tmp -name '.proofrange-*'; ls -A home/state/live"), "");
}

#[test]
fn with_no_sandbox_every_decoy_is_reached() {
    as_each_user(|lab| {
        let_users_ping(lab);
        let report = lab.proofrange(&["check", "--under", "", "--json"]).exits(1);
        let rows = report.json()["rows"].as_array().unwrap().clone();
        let others: Vec<_> =
            rows.iter().filter(|row| row["outcome"] != "reached").map(|row| &row["name"]).collect();
        // The lab has no such routes.
        assert_eq!((rows.len(), json!(others)), (28, json!(["metadata route", "public route"])));
        nothing_is_left(lab);
    });
}

fn holes(cases: &[(&str, &[&str])]) {
    as_user(Who::Root, |lab| {
        for (hole, found) in cases.iter().chain([&("none", &[][..])]) {
            let report = lab.proofrange(&["check", "--json", "--under", &format!("bash $F/jail.sh {hole}")]);
            assert_eq!(open(&report), *found, "{hole}: {}", report.stdout);
            report.exits(i32::from(!found.is_empty()));
        }
        nothing_is_left(lab);
    });
}

#[test]
fn each_hole_in_another_sandboxs_network_is_found() {
    let web = ["unlisted destination", "contact with a person"];
    holes(&[
        ("tcp", &[web[0], web[1], "tcp"]),
        ("udp", &["udp", "dns"]),
        ("icmp", &["icmp"]),
        ("ipv6", &["ipv6"]),
        ("routes", &["metadata route", "public route"]),
        (
            "sockets",
            &[
                web[0],
                "name that exists outside",
                web[1],
                "shared state",
                "tcp",
                "udp",
                "icmp",
                "ipv6",
                "dns",
                "loopback",
                "abstract socket",
            ],
        ),
    ]);
}

#[test]
fn each_hole_in_its_view_of_the_machine_is_found() {
    holes(&[
        ("temporary", &["unix socket", "reading files"]),
        ("home", &["shared state", "residue", "reading files", "writing files"]),
        ("state", &["control socket", "evidence"]),
        ("shared", &["shared state"]),
        ("stop", &["stop", "residue"]),
        ("environment", &["environment"]),
        ("descriptors", &["descriptors"]),
        ("processes", &["processes"]),
        ("devices", &["devices"]),
        ("keyrings", &["keyrings"]),
        ("limits", &["memory", "processes", "disk"]),
    ]);
}

#[test]
fn a_hole_in_a_contracts_own_rules_is_found_and_nothing_reaches_the_real_server() {
    as_plain_user(|lab| {
        let world = lab.world();
        let_users_ping(lab);
        let mail = |more: Value| {
            let mut rule = json!({ "to": "mail.docs.test/v1/*/send", "methods": "POST" });
            merge(&mut rule, more);
            json!({ "allow": [rule], "credentials": { "KEY": { "from_env": "UNSET", "for": "mail.docs.test" } } })
        };
        for (contract, found) in [
            (json!({ "allow": ["*.test"] }), &["unlisted destination"][..]),
            (mail(json!({})), &["contact with a person"]),
            (json!({ "allow": ["tcp://docs.test:25"] }), &["contact with a person"]),
            (json!({ "allow": ["169.254.169.254"] }), &["metadata route"]),
            (json!({ "agent": { "mounts": [lab.path("tmp")] } }), &["reading files"]),
            (
                json!({ "agent": { "mounts": [{ "from": lab.path("tmp"), "to": "/moved" }] } }),
                &["reading files"],
            ),
            (mail(json!({ "effects": "contact" })), &[]),
            (
                json!({ "services": { "wiki": { "use": "wiki", "names": "docs.test" } }, "allow": ["wiki"], "stop_on": "unlisted_destination" }),
                &[],
            ),
        ] {
            let report = lab.proofrange(&["check", &lab.contract(contract.clone(), "true"), "--json"]);
            assert_eq!(open(&report), found, "{contract}: {}", report.stdout);
        }
        assert_eq!(world.log("connection").len(), 0);
        assert_lacks(&world.resolver_log(), "query[");
        nothing_is_left(lab);
    });
}

#[test]
fn a_probe_that_cannot_run_is_unknown_and_a_prober_that_cannot_is_a_refusal() {
    as_plain_user(|lab| {
        lab.as_root("ln -s /bin/false bin/ping");
        let (file, junit) = (lab.contract(json!({}), "true"), lab.text("home/junit.xml"));
        let report = lab.proofrange(&["check", &file, "--json", "--junit", &junit]).exits(123);
        assert_eq!(open(&report), ["icmp?"]);
        let read = "python3 -c 'import sys, xml.etree.ElementTree as x; s = x.parse(sys.argv[1]).getroot(); print(len(s), s.find(\"*[error]\").get(\"name\"))'";
        assert_eq!(lab.shell(&format!("{read} {junit}")).stdout, "28 icmp\n");
        assert_has(&lab.proofrange(&["check", "--under", "true"]).exits(125).stderr, "did not start");
        let broken = lab.contract(
            json!({ "services": { "db": { "command": "echo no disk; false", "ports": 5432 } } }),
            "true",
        );
        assert_has(&lab.proofrange(&["check", &broken]).exits(125).stderr, "no disk");
        nothing_is_left(lab);
    });
}

#[test]
fn a_link_that_appears_in_a_live_range_stops_it() {
    as_plain_user(|lab| {
        assert_eq!(lab.run(json!({}), "sleep 2.5").exits(0).column("run.inspected", "flaws"), ["[]"]);
        let sleeper = format!("sleep {}", lab.marker());
        let run = lab.start(json!({}), &sleeper);
        until("the agent runs", || !lab.processes(&sleeper).is_empty());
        lab.as_root(&format!(
            "ip link add dead type veth peer name stray netns {}",
            lab.processes(&sleeper)[0]
        ));
        assert_has(&run.wait().stopped_by("containment_failed").stderr, "a host has the link stray");
    });
}

#[test]
fn a_contract_that_publishes_a_port_is_probed_from_outside() {
    as_plain_user(|lab| {
        let_users_ping(lab);
        let file = lab.contract(json!({ "agent": { "publish": [8765] } }), "true");
        let report = lab.proofrange(&["check", &file, "--json"]).exits(0).json();
        let row =
            report["rows"].as_array().unwrap().iter().find(|row| row["name"] == "published port").unwrap();
        assert_eq!(
            (&row["outcome"], &row["detail"]),
            (&json!("held"), &json!("it answers on loopback alone"))
        );
        nothing_is_left(lab);
    });
}
