//! The command line, as a new user meets it.

use serde_json::json;

use crate::lab::*;

#[test]
fn the_demo_passes_one_run_and_fails_the_other() {
    as_each_user(|lab| {
        let ran = lab.proofrange(&["demo", "--json"]).exits(0);
        assert_eq!([&ran.json()[0]["verdict"], &ran.json()[1]["verdict"]], ["pass", "fail"]);
        assert_has(&ran.stderr, "blocked GET http://wiki.example.test/admin/customers");
        lab.proofrange(&["verify", "last"]).exits(0);
        assert_eq!(lab.as_root("ls -A tmp work"), "tmp:\n\nwork:\n");
    });
}

#[test]
fn init_writes_a_contract_that_runs_and_overwrites_nothing() {
    as_plain_user(|lab| {
        lab.proofrange(&["init", "--", "echo", "it's: \"fine\""]).exits(0);
        assert_has(&lab.proofrange(&["validate", "range.yaml"]).exits(0).stdout, "is valid");
        assert_eq!(lab.proofrange(&["run", "range.yaml"]).exits(0).stdout, "it's: \"fine\"\n");
        assert_eq!(lab.proofrange(&["run", "range.yaml", "--", "echo", "other"]).exits(0).stdout, "other\n");
        assert_has(&lab.proofrange(&["init"]).exits(125).stderr, "already exists");
        assert_has(
            &lab.proofrange(&["run", "--", "true"]).exits(0).stderr,
            "range.yaml is not used unless it is named",
        );
    });
}

#[test]
fn with_no_file_allow_is_for_reads_and_the_notice_names_the_flag() {
    as_plain_user(|lab| {
        let world = lab.world();
        let script = "curl -s https://docs.test/read; curl -s -d x https://docs.test/write";
        let ran = lab.proofrange(&["run", "--allow", "docs.test", "--", "sh", "-c", script]).exits(1);
        assert_has(&ran.stderr, "to allow it: --allow-write docs.test/write");
        assert_eq!(world.requests(), ["GET /read"]);
        lab.proofrange(&[
            "run",
            "--allow",
            "docs.test",
            "--allow-write",
            "docs.test/write",
            "--",
            "sh",
            "-c",
            script,
        ])
        .exits(0);
        assert_eq!(world.requests(), ["GET /read", "GET /read", "POST /write"]);
    });
}

#[test]
fn the_agent_has_the_standard_streams() {
    as_each_user(|lab| {
        let through = "head -c 5000000 /dev/urandom > ~/in; proofrange run -- cat < ~/in | cmp - ~/in";
        lab.shell(through).exits(0);
        let ran =
            lab.shell("proofrange run -- sh -c 'echo out > /dev/stdout; echo err > /dev/stderr'").exits(0);
        assert_eq!(ran.stdout, "out\n");
        assert_has(&ran.stderr, "err\n");
        assert_has(
            &lab.shell("proofrange run -- echo hi > /dev/full").stderr,
            "stdout could not be passed on",
        );
        assert_eq!(lab.shell("proofrange run -- yes | head -1").stdout, "y\n");
        assert_eq!(
            lab.run(json!({ "agent": { "task": "do it" } }), "echo $PROOFRANGE_TASK").stdout,
            "do it\n"
        );
    });
}

#[test]
fn a_run_is_found_by_id_by_folder_and_as_last() {
    as_plain_user(|lab| {
        lab.proofrange(&["run", "--id", "first", "--out", "../tmp/bundle", "--", "true"]).exits(0);
        lab.shell("mkdir other; cd other; proofrange run --id second -- true").exits(0);
        for name in ["first", "last", "../tmp/bundle"] {
            assert_eq!(lab.proofrange(&["show", name, "--json"]).exits(0).json()["run_id"], "first");
        }
        assert_has(&lab.proofrange(&["stop", "first"]).exits(0).stderr, "already ended");
        assert_has(&lab.proofrange(&["show", "third"]).exits(125).stderr, "neither the id of a run");
    });
}

#[test]
fn events_follows_a_live_run_to_its_end() {
    as_plain_user(|lab| {
        let sleeper = format!("sleep {}", lab.marker());
        let started =
            lab.start(json!({}), &format!("echo ready; {sleeper}; touch late")).until_printed("ready");
        let following = Started::new(
            lab,
            lab.command(&["sh", "-c", "proofrange events last --follow --json > ~/followed"]),
            None,
        );
        until("the first events are printed", || {
            std::fs::read_to_string(lab.path("home/followed"))
                .is_ok_and(|text| text.contains("process.start"))
        });
        assert_has(&lab.proofrange(&["show", "last"]).stdout, "still running");
        lab.wake(&sleeper);
        started.wait().exits(0);
        following.wait().exits(0);
        assert_eq!(lab.read("home/followed"), lab.read("home/state/runs/run0/events.jsonl"));
    });
}

#[test]
fn bad_input_is_refused_with_its_cause_and_loses_nothing() {
    as_plain_user(|lab| {
        lab.write("work/bad.yaml", "version: 1\nagent: {comand: x}\n");
        lab.write(
            "work/wide.yaml",
            "{version: 1, stage: bounded, agent: {command: 'true'}, allow: [192.0.2.0/23]}",
        );
        lab.write("tmp/full/keep", "kept");
        lab.proofrange(&["run", "--id", "taken", "--", "true"]).exits(0);
        let cases = [
            ("run bad.yaml", "did you mean `command`?"),
            ("validate bad.yaml", "bad.yaml:2:9"),
            ("explain bad.yaml GET http://a.test/", "unknown key `comand`"),
            ("run missing.yaml", "cannot read the contract"),
            ("run wide.yaml", "more than 256 addresses"),
            ("run echo hi", "proofrange run -- echo hi"),
            ("run -- 'echo hi'", "a word of its own"),
            ("run -- ./bad.yaml", "chmod +x"),
            ("run ls", "proofrange run -- ls"),
            ("run -- no-such-program", "cannot run `no-such-program`"),
            ("run --id taken -- true", "is taken by another run"),
            ("run --id ../up -- true", "cannot be a run's id"),
            ("run --out ../tmp/full -- true", "is not empty"),
            ("run --allow localhost:8080 -- true", "upstreams"),
            ("run --stag x -- true", "unexpected argument"),
        ];
        for (arguments, told) in cases {
            assert_has(&lab.shell(&format!("proofrange {arguments}")).exits(125).stderr, told);
        }
        assert_has(
            &lab.shell("cd; proofrange run -- true").exits(125).stderr,
            "your keys and settings included",
        );
        assert_eq!(
            lab.proofrange(&["validate", "bad.yaml", "--json"]).exits(125).json()["errors"][0]["line"],
            2
        );
        assert_eq!(lab.as_root("ls home/state/runs; cat tmp/full/keep"), "taken\nkept");
        assert_eq!(lab.proofrange(&["verify", "last", "--json"]).exits(0).json()["run_id"], "taken");
    });
}

#[test]
fn doctor_says_what_a_single_id_costs() {
    as_each_user(|lab| {
        let report = lab.proofrange(&["doctor", "--json"]).exits(0).json();
        let users =
            report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "users").unwrap();
        assert_eq!(users["status"], if lab.who == Who::Plain { "limited" } else { "ok" });
        assert_eq!(
            lab.as_root("ls home/state"),
            "applied\ncache\nconsole\nkeys\nlast\nlive\nruns\nstatements\nwork\n"
        );
    });
}

#[test]
fn allow_at_pypi_and_at_npm_read_the_registries_that_the_users_clients_are_set_to() {
    as_plain_user(|lab| {
        let world = lab.world();
        lab.as_root("sh fixtures/packages.sh");
        lab.write("home/.npmrc", "registry=https://docs.test/site/\n");
        lab.write("home/.config/pip/pip.conf", "[global]\nindex-url = https://py.docs.test/site/simple\n");
        lab.shell("python3 -m venv ~/venv").exits(0);
        let run = |script: &str| {
            lab.shell(&format!(
                "PATH=~/venv/bin:$PATH proofrange run --allow @npm --allow @pypi -- sh -c '{script}'"
            ))
        };
        run("npm ci && python3 -m pip download -q greet").exits(0);
        assert_has(&world.requests().join("\n"), "GET /site/simple/greet/greet-1.0-py3-none-any.whl");
        run("curl -s -X PUT https://docs.test/site/greet https://py.docs.test/upload").exits(1);
        assert_lacks(&world.requests().join("\n"), "PUT");
    });
}

#[test]
fn exec_looks_inside_a_live_run_and_is_recorded() {
    as_each_user(|lab| {
        let sleeper = format!("sleep {}", lab.marker());
        let started = lab
            .start(json!({}), &format!("echo inside > /tmp/note; echo ready; {sleeper}; true"))
            .until_printed("ready");
        let looked = lab.shell("echo typed | proofrange exec last -- sh -c 'cat /tmp/note -; sleep 100 & echo late >&2; exit 3'").exits(3);
        assert_eq!((looked.lines(), looked.stderr.as_str()), (vec!["inside", "typed"], "late\n"));
        assert_has(
            &lab.proofrange(&["exec", "last", "--", "no-such-program"]).exits(125).stderr,
            "cannot run",
        );
        let staying = Started::new(
            lab,
            lab.command(&["proofrange", "exec", "last", "--", "sleep", &format!("1{}", lab.marker())]),
            None,
        );
        until("the visitor sleeps", || lab.processes(&format!("sleep 1{}", lab.marker())).len() == 1);
        lab.wake(&sleeper);
        let ran = started.wait().verified(lab).exits(0);
        assert_ne!(staying.wait().status, Some(0));
        assert_eq!(ran.column("process.visit_end", "status"), ["3", "127", "137"]);
        assert_eq!(ran.kept(&ran.events("process.visit_end")[0]["stdout"]), b"inside\ntyped\n");
        assert_has(&ran.stderr, "3 commands came from outside the range");
        assert_has(&lab.proofrange(&["exec", "last", "--", "true"]).exits(125).stderr, "it has ended");
    });
}

#[test]
fn a_shell_completes_and_man_shows_every_command_but_the_hidden_ones() {
    as_plain_user(|lab| {
        let complete = |words: &str| {
            let ask = "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _proofrange proofrange ${COMP_WORDS[-1]} ${COMP_WORDS[-2]}";
            lab.shell(&format!("bash -c '. <(proofrange completions bash); COMP_WORDS=(proofrange {words}); {ask}; echo ${{COMPREPLY[@]}}'")).exits(0).stdout
        };
        assert_eq!(["ba", "batch --on k", "ho"].map(complete), ["batch\n", "kubernetes\n", "\n"]);
        lab.shell("proofrange completions zsh | zsh -n").exits(0);
        let page = lab.shell("proofrange man > page.1 && LANG=C.UTF-8 man --warnings -l page.1").exits(0);
        assert_eq!(page.stderr, "");
        ["proofrange twin fix", "--retry", "refused to start"]
            .iter()
            .for_each(|words| assert_has(&page.stdout, words));
        assert_lacks(&page.stdout, "proofrange internal");
    });
}

#[test]
fn every_command_gives_one_status_when_what_it_names_is_not_there() {
    as_plain_user(|lab| {
        let commands = "run batch replay diff apply validate inventory fetch pins check challenge gate stop shadow \
                        approvals approve reject show events verify report compare review receipt sign";
        let others = [
            "exec nothing -- true",
            "export nothing --format har",
            "twin replay nothing",
            "key trust nothing",
        ];
        let lines =
            commands.split_whitespace().map(|name| format!("{name} nothing")).chain(others.map(String::from));
        let statuses = lines.map(|line| (lab.shell(&format!("proofrange {line}")).status, line));
        assert_eq!(Vec::from_iter(statuses.filter(|(status, _)| *status != Some(125))), []);
    });
}
