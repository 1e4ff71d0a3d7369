//! Dockerfiles, built with no engine, and the layers that images share.

use serde_json::{Value, json};

use crate::images::{copy, layout, registry};
use crate::lab::*;

/// A contract that builds `home/app`, where `base` is BusyBox.
fn contract(lab: &Lab, dockerfile: &str, more: Value) -> String {
    if !lab.path("home/box").exists() {
        layout(lab, "box", json!({}), &[]);
    }
    lab.write("home/app/Dockerfile", dockerfile);
    let mut contract =
        json!({ "version": 1, "agent": { "build": "app" }, "images": { "overrides": { "base": "./box" } } });
    merge(&mut contract, more);
    lab.write("home/range.json", contract.to_string())
}

#[test]
fn a_dockerfile_builds_with_no_engine_and_only_what_has_changed_is_built_again() {
    as_each_user(|lab| {
        lab.write("home/app/note", "first\n");
        lab.write("home/app/.dockerignore", "logs\n");
        let dockerfile = "FROM base AS maker\nARG WORD=made\nRUN --mount=type=cache,target=/cache echo $WORD > /made; touch /cache/junk; echo step one\n\
            FROM base\nCOPY --from=maker /made /\nCOPY <<EOF /here\ndocument\nEOF\nWORKDIR /app\nRUN <<EOF\nrm /etc/group\necho ran > ran\nEOF\n\
            COPY . .\nENV A=set\nCMD cat /made /here ran note; echo $A; ls /etc/group logs /cache 2> /dev/null || echo absent\n";
        let file = contract(lab, dockerfile, json!({}));
        assert_has(&lab.proofrange(&["run", &file]).exits(125).stderr, "proofrange fetch");
        let fetch =
            || lab.shell(&format!("P=$(command -v proofrange); PATH= $P fetch {file}")).exits(0).stderr;
        assert_has(&fetch(), "\nstep one");
        lab.write("home/app/logs/new", "ignored");
        assert_eq!(
            lab.proofrange(&["run", &file]).exits(0).lines(),
            ["made", "document", "ran", "first", "set", "absent"]
        );
        lab.write("home/app/note", "second\n");
        assert_lacks(&fetch(), "step one");
        assert_eq!(lab.proofrange(&["run", &file]).exits(0).lines()[3], "second");
        assert_eq!(lab.proofrange(&["runs", "--json"]).json().as_array().unwrap().len(), 2);
    });
}

#[test]
fn a_step_reaches_only_what_the_rules_of_builds_allow() {
    as_plain_user(|lab| {
        let world = lab.world();
        let dockerfile = "FROM base\nRUN wget -qO /page http://docs.test/page\nCMD cat /page\n";
        let failure = lab.proofrange(&["fetch", &contract(lab, dockerfile, json!({}))]).exits(125).stderr;
        assert_has(&failure, "Dockerfile:2");
        assert_has(&failure, "It was denied: ");
        assert_eq!(world.contacts(SERVER), 0);
        let allowed = json!({ "builds": { "allow": ["docs.test"] } });
        let sealed = dockerfile.replace("RUN", "RUN --network=none");
        lab.proofrange(&["fetch", &contract(lab, &sealed, allowed.clone())]).exits(125);
        let file = contract(lab, dockerfile, allowed);
        lab.proofrange(&["fetch", &file]).exits(0);
        assert_eq!(lab.proofrange(&["run", &file]).exits(0).stdout, "GET /page\n");
        assert_eq!(world.requests(), ["GET /page"]);
    });
}

#[test]
fn images_on_one_base_share_its_layers_and_prune_spares_a_live_runs() {
    as_plain_user(|lab| {
        let kilobytes =
            || lab.as_root("du -sk home/state/cache/layers | cut -f1").trim().parse::<f64>().unwrap();
        let file = |number: u32| {
            let image = layout(
                lab,
                &format!("box{number}"),
                json!({}),
                &[json!([["name", "file", number.to_string()]])],
            );
            lab.write(
                &format!("home/{number}.json"),
                json!({ "version": 1, "agent": { "image": image, "command": "cat /name" } }).to_string(),
            )
        };
        let files = Vec::from_iter((0..10).map(file));
        lab.proofrange(&["run", &files[0]]).exits(0);
        let one = kilobytes();
        for (number, file) in files.iter().enumerate() {
            assert_eq!(lab.proofrange(&["run", file]).exits(0).stdout, number.to_string());
        }
        assert!(kilobytes() <= one * 1.2, "{} against {one}", kilobytes());

        let marker = lab.marker();
        let live = lab
            .start_line("live", "", &format!("{} -- sh -c 'echo ready; sleep {marker}; cat /name'", files[3]))
            .until_printed("ready");
        let pruned = |words: &str| {
            lab.shell(&format!("proofrange prune --json --cache {words}")).exits(0).json()["layers_removed"]
                .clone()
        };
        assert_eq!([pruned("1d"), pruned("--dry-run"), pruned("")], [0, 9, 9]);
        lab.wake(&format!("sleep {marker}"));
        assert_eq!(live.wait().exits(0).stdout, "ready\n3");
        assert_eq!(pruned(""), 2);
    });
}

#[test]
fn a_mirror_stands_in_for_a_registry_also_in_a_dockerfile() {
    as_plain_user(|lab| {
        let _registry = registry(lab);
        copy(
            lab,
            &layout(lab, "box", json!({}), &[json!([["name", "file", "mirrored"]])]),
            "docker://127.0.0.1:5000/hub/library/busybox:1",
        );
        let file = contract(
            lab,
            "FROM busybox:1\nCMD cat /name\n",
            json!({ "images": { "mirrors": { "docker.io": "127.0.0.1:5000/hub" } } }),
        );
        lab.proofrange(&["fetch", &file]).exits(0);
        assert_eq!(lab.proofrange(&["run", &file]).exits(0).stdout, "mirrored");
    });
}

#[test]
fn a_ca_that_an_image_adds_is_trusted_beside_the_runs_own() {
    as_plain_user(|lab| {
        let _world = lab.world();
        crate::agents::install(lab);
        for name in ["added", "named", "stranger"] {
            let own = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
            lab.write(&format!("home/app/{name}.crt"), own.cert.pem());
        }
        let dockerfile = "FROM debian\nCOPY *.crt /certs/\nENV NODE_EXTRA_CA_CERTS=/certs/named.crt
RUN cp /certs/added.crt /usr/local/share/ca-certificates && update-ca-certificates";
        let script = "for one in added named stranger; do grep -cF $(tail -n 3 /certs/$one.crt | head -n 1) $REQUESTS_CA_BUNDLE; done; curl -fso /dev/null https://docs.test";
        let images = json!({ "overrides": { "debian": lab.text("agents/debian") } });
        let more = json!({ "stage": "bounded", "allow": ["docs.test"], "images": images, "agent": { "command": script } });
        let file = contract(lab, dockerfile, more);
        lab.proofrange(&["fetch", &file]).exits(0);
        assert_eq!(lab.proofrange(&["run", &file]).exits(0).lines(), ["1", "1", "0"]);
    });
}
