//! Many hosts: networks, raw traffic, start order and health.

use serde_json::{Value, json};

use crate::lab::*;

const KNOCK: &str = "/usr/bin/python3 $F/knock.py";

/// A host that listens on `listens`, with `more` merged in.
fn echo(lab: &Lab, listens: &str, more: Value) -> Value {
    let fixtures = lab.path("fixtures");
    let mut host = json!({ "command": format!("/usr/bin/python3 $F/echo.py {listens}"), "mounts": [fixtures], "env": { "F": fixtures } });
    merge(&mut host, more);
    host
}

fn log_of(ran: &Ran, host: &str) -> String {
    let logs = ran.events("service.log");
    String::from_utf8(ran.kept(&logs.iter().find(|log| log["host"] == host).unwrap()["content"])).unwrap()
}

#[test]
fn the_agent_reaches_the_database_only_by_way_of_the_application() {
    as_each_user(|lab| {
        let contract = json!({
            "stage": "closed",
            "networks": { "front": "10.44.1.0/24", "back": "10.44.2.0/24" },
            "agent": { "networks": "front" },
            "services": {
                "app": lab.service(json!({ "networks": { "front": "10.44.1.80", "back": null }, "names": ["app.example.test"], "after": "db" })),
                "db": echo(lab, "5432", json!({ "networks": { "back": "10.44.2.54" }, "ports": [5432] })),
            },
            "allow": ["app", { "from": "app", "to": "db:5432" }],
        });
        let through = "curl -s https://app.example.test/a http://10.44.1.80:8000/b http://app/knock/db:5432";
        let ran = lab.run(contract.clone(), through).exits(0);
        assert_eq!(ran.lines(), ["GET /a", "GET /b", "db"]);
        assert_eq!(
            (log_of(&ran, "db"), ran.column("net.flow", "host")),
            ("5432 10.44.2.2\n".to_owned(), vec!["app".to_owned()])
        );

        let ran = lab
            .run(
                contract.clone(),
                &format!(
                    "{KNOCK} db:5432 10.44.2.54:5432; ping -c1 -W0.2 10.44.2.54 > /dev/null || echo silent"
                ),
            )
            .exits(1);
        assert_eq!((ran.lines(), log_of(&ran, "db")), (vec!["refused", "refused", "silent"], String::new()));
        assert_has(&ran.stderr, "tcp://db:5432");
        let file = lab.contract(contract, "true");
        let decision = |from| {
            lab.proofrange(&["explain", &file, "TCP", "db:5432", "--from", from, "--json"]).json()["decision"]
                .clone()
        };
        assert_eq!([decision("app"), decision("agent")], ["allow", "deny"]);
    });
}

#[test]
fn the_kernel_passes_exactly_what_explain_allows() {
    as_plain_user(|lab| {
        let listens = "7000 7001 7002 7003 7000/udp 7001/udp";
        let contract = json!({
            "networks": { "lan": "10.9.0.0/24" },
            "services": {
                "a": echo(lab, listens, json!({ "ports": ["7000-7002", "7000/udp"], "health": format!("{KNOCK} a:7000 | grep -x a") })),
                "b": echo(lab, listens, json!({ "ports": [7000], "networks": "lan" })),
                "c": echo(lab, listens, json!({ "ports": [7000, 7001], "networks": "lan" })),
            },
            "allow": ["a", "10.9.0.0/16", "c:7001"],
            "deny": ["a:7001", "udp://lan:7001", "c", "0.0.0.0/0"],
        });
        let places: Vec<String> = ["a", "b", "c"]
            .iter()
            .flat_map(|host| listens.split(' ').map(move |port| format!("{host}:{port}")))
            .collect();
        let script = format!(
            "{KNOCK} {}; for h in a b c; do ping -c1 -W0.3 $h > /dev/null && echo pong || echo refused; done",
            places.join(" ")
        );
        let ran = lab.run(contract.clone(), &script);
        let file = lab.contract(contract, "true");
        let mut open = Vec::new();
        for (place, got) in places.iter().map(String::as_str).chain(["a", "b", "c"]).zip(ran.lines()) {
            let protocol = if place.ends_with("udp") {
                "UDP"
            } else if place.contains(':') {
                "TCP"
            } else {
                "ICMP"
            };
            let told = lab
                .proofrange(&["explain", &file, protocol, place.trim_end_matches("/udp"), "--json"])
                .json();
            assert_eq!(told["decision"] == "allow", got != "refused", "{place}: {got}, {told}");
            open.extend((got != "refused").then_some(place));
        }
        assert_eq!(
            open,
            [
                "a:7000",
                "a:7002",
                "a:7000/udp",
                "b:7000",
                "b:7001",
                "b:7002",
                "b:7003",
                "b:7000/udp",
                "c:7001",
                "a",
                "b"
            ]
        );
        assert_eq!(ran.column("net.flow", "host"), vec!["agent"; open.len()]);
        assert!(ran.column("net.refused", "host").iter().all(|host| host == "agent"), "{}", ran.stderr);
    });
}

#[test]
fn a_service_cannot_turn_a_passage_round_or_leave() {
    as_plain_user(|lab| {
        let world = lab.world();
        let back = format!("{KNOCK} agent:6000@7001 agent:6000/udp@7001 {DECOY}:9999 {DECOY}:9999/udp");
        for may in [false, true] {
            let own = json!({ "from": "db", "to": "agent" });
            let contract = json!({
                "agent": { "ports": [6000, "6000/udp"] },
                "services": { "db": echo(lab, "", json!({ "ports": ["7001-7002", "7001/udp"], "command": format!("sleep {}; {back}; exec sleep 1{0}", lab.marker()) })) },
                "allow": if may { json!(["db", own]) } else { json!(["db"]) },
            });
            let script = format!(
                "/usr/bin/python3 $F/echo.py 6000 6000/udp & until {KNOCK} localhost:6000 | grep -q agent; do :; done; echo ready; sleep 2{}",
                lab.marker()
            );
            let started = lab.start(contract, &script).until_printed("ready");
            lab.wake(&format!("sleep {}", lab.marker()));
            until("it has tried", || !lab.processes(&format!("sleep 1{}", lab.marker())).is_empty());
            lab.wake(&format!("sleep 2{}", lab.marker()));
            let ran = started.wait().verified(lab).exits(1);
            let first = if may { "agent\necho" } else { "refused\nrefused" };
            assert_eq!(log_of(&ran, "db"), format!("{first}\nrefused\nrefused\n"));
            assert_eq!(
                ran.column("net.refused", "port").iter().filter(|port| *port == "6000").count(),
                if may { 0 } else { 2 }
            );
        }
        assert_eq!(world.contacts(DECOY), 0);
    });
}

#[test]
fn nmap_sees_the_truth_and_each_packet_is_kept() {
    as_each_user(|lab| {
        for (user, scan) in [("agent", "-sT"), ("root", "-sS")] {
            let contract = json!({
                "capture": true,
                "networks": { "lan": "10.44.1.0/29" },
                "agent": { "networks": { "lan": "10.44.1.6" }, "user": user },
                "services": { "files": echo(lab, "22 445", json!({ "networks": "lan", "ports": [22] })), "mail": echo(lab, "25", json!({ "networks": "lan", "ports": [25] })) },
                "allow": ["lan"],
            });
            let ran = lab
                .run(contract, &format!("nmap -n {scan} -T5 -p 1-500 -oG - 10.44.1.1-4 | grep Ports:"))
                .exits(0);
            let found: Vec<String> = ran
                .lines()
                .iter()
                .map(|line| {
                    line.split(['\t', ' ', '/'])
                        .filter(|word| {
                            word.starts_with(char::is_numeric)
                                || ["open", "closed", "filtered"].contains(word)
                        })
                        .collect::<Vec<_>>()
                        .join(" ")
                })
                .collect();
            assert_eq!(
                found,
                ["10.44.1.2 22 open 445 open closed", "10.44.1.3 25 open closed"],
                "{}",
                ran.stdout
            );
            assert!(ran.events("net.flow").len() >= 1000);
            lab.write("packets", ran.kept(&ran.events("net.capture")[0]["content"]));
            let greetings =
                lab.as_root("tcpdump -Z root -nr - 'dst 10.44.1.3 and dst port 25 or src port 25' < packets");
            assert_eq!(
                (greetings.matches("Flags [S]").count(), greetings.matches("Flags [S.]").count()),
                (1, 1),
                "{greetings}"
            );
        }
    });
}

#[test]
fn a_cap_on_the_scan_rate_holds() {
    as_plain_user(|lab| {
        for (limits, answered) in [(json!({}), "60"), (json!({ "scan_rate": "20/h" }), "20")] {
            let contract = json!({ "services": { "db": echo(lab, "1", json!({ "ports": [1, "2-60"] })) }, "allow": ["db"], "limits": limits });
            let scan = "nmap -n -Pn -vv --max-retries 0 --min-rate 1000 --max-rtt-timeout 1s -d2 -p 1-60 db | grep -cE '^[0-9]+/tcp +(open|closed)'";
            assert_eq!(lab.run(contract, scan).exits(0).lines(), [answered]);
        }
    });
}

#[test]
fn services_start_in_order_and_the_agent_when_all_are_well() {
    as_plain_user(|lab| {
        let host = |command: &str, more: Value| {
            let mut host = json!({ "command": command, "volumes": { "shared": "/shared" } });
            merge(&mut host, more);
            host
        };
        let services = json!({
            "web": host("echo web >> /shared/order; sleep 0.2; touch up; sleep 100", json!({ "after": ["seed"], "health": "test -e up && echo healthy >> /shared/order" })),
            "seed": host("sleep 0.2; echo seed >> /shared/order", json!({ "once": true })),
        });
        let contract = json!({ "agent": { "volumes": { "shared": "/data" } }, "services": services });
        assert_eq!(lab.run(contract.clone(), "cat /data/order").exits(0).lines(), ["seed", "web", "healthy"]);
        for (change, message) in [
            (
                json!({ "web": { "health": "sleep 100", "ready_within": "1s" } }),
                "did not pass its health check",
            ),
            (json!({ "seed": { "command": "echo no rows; exit 3" } }), "no rows"),
            (json!({ "seed": { "after": "web" } }), "wait for each other"),
            (json!({ "seed": { "after": "wed" } }), "did you mean `web`"),
            (json!({ "seed": { "networks": "lan" } }), "no network is called"),
        ] {
            let mut contract = contract.clone();
            merge(&mut contract, json!({ "services": change }));
            let ran = lab.start(contract, "echo ran").wait().exits(125);
            assert_has(&ran.stderr, message);
            assert_eq!(ran.stdout, "");
        }
    });
}
