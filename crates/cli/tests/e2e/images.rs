//! OCI images, which the tests build themselves.

use serde_json::{Value, json};

use crate::lab::*;

/// Writes the layout `home/NAME`: BusyBox, and then `layers`.
pub fn layout(lab: &Lab, name: &str, settings: Value, layers: &[Value]) -> String {
    let mut command =
        lab.command(&["python3", &lab.text("fixtures/layout.py"), &lab.text(&format!("home/{name}"))]);
    command.args([&settings].into_iter().chain(layers).map(Value::to_string));
    Started::new(lab, command, None).wait().exits(0);
    format!("./{name}")
}

pub fn registry(lab: &Lab) -> Server {
    lab.as_root("[ -e ca.pem ] || cp /etc/ssl/certs/ca-certificates.crt ca.pem");
    let server =
        Server::start(lab.command(&["docker-registry", "serve", &lab.text("fixtures/registry.yaml")]));
    until("the registry listens", || lab.shell("curl -sf 127.0.0.1:5000/v2/").status == Some(0));
    server
}

/// A registry on the lab's loopback that has Docker Hub's names there.
pub fn docker_hub(lab: &Lab) -> Server {
    let names = ["registry-1.docker.io", "index.docker.io"];
    let own = rcgen::generate_simple_self_signed(names.map(str::to_owned)).unwrap();
    let certificate = lab.write("ca.pem", own.cert.pem());
    let key = lab.write("hub.key", own.signing_key.serialize_pem());
    lab.write("hosts", format!("127.0.0.1 {}\n", names.join(" ")));
    lab.as_root("mount --bind hosts /etc/hosts; echo 'hosts: files' > fixtures/etc/nsswitch.conf");
    let mut command = lab.root_command("docker-registry");
    command.args(["serve", "fixtures/registry.yaml"]).env("REGISTRY_HTTP_ADDR", "127.0.0.1:443");
    command.env("REGISTRY_HTTP_TLS_CERTIFICATE", certificate).env("REGISTRY_HTTP_TLS_KEY", key);
    let server = Server::start(command);
    until("the registry listens", || lab.shell("curl -skf https://127.0.0.1/v2/").status == Some(0));
    server
}

/// Gives the variables with which buildah works in the lab.
pub fn engine(lab: &Lab) -> String {
    let storage = format!(
        "[storage]\ndriver = \"vfs\"\ngraphroot = \"{0}/graph\"\nrunroot = \"{0}/run\"\n",
        lab.text("tmp")
    );
    format!("CONTAINERS_STORAGE_CONF={} BUILDAH_ISOLATION=chroot", lab.write("home/storage.conf", storage))
}

#[track_caller]
pub fn copy(lab: &Lab, from: &str, to: &str) {
    lab.shell(&format!(
        "cd; XDG_RUNTIME_DIR=$HOME skopeo --insecure-policy copy -q --dest-tls-verify=false oci:{from} {to}"
    ))
    .exits(0);
}

fn run(lab: &Lab, agent: Value) -> Ran {
    lab.start_with(&[], &lab.write("home/range.json", json!({ "version": 1, "agent": agent }).to_string()))
        .wait()
}

#[test]
fn an_image_keeps_its_whiteouts_users_and_entry_point_and_no_run_changes_it() {
    as_each_user(|lab| {
        let settings = json!({ "User": "app", "Env": ["PATH=/bin", "MOOD=calm"], "Entrypoint": ["sh", "-c"], "Cmd": ["echo $MOOD $HOME $PWD"], "WorkingDir": "/srv" });
        let lower = json!([
            ["srv/gone", "file", ""],
            ["srv/kept", "file", "old"],
            ["srv/all/a", "file", ""],
            ["srv/all/deep/b", "file", ""]
        ]);
        let upper = json!([
            ["srv/.wh.gone", "file", ""],
            ["srv/all/deep/c", "file", ""],
            ["srv/all/.wh..wh..opq", "file", ""],
            ["srv/twin", "hard", "srv/kept"]
        ]);
        let image = layout(lab, "app", settings, &[lower, upper]);
        let ran = run(lab, json!({ "image": image })).verified(lab).exits(0);
        assert_eq!(ran.lines(), ["calm /home/app /srv"]);
        assert!(ran.summary()["fingerprint"]["image:agent"].is_string());
        let with =
            |user: &str, line: &str| run(lab, json!({ "image": image, "user": user, "command": [line] }));
        assert_eq!(
            with("app", "find . -type f | sort; cat twin").lines(),
            ["./all/deep/c", "./kept", "./twin", "old"]
        );
        let line =
            "id -u; id -g; touch ~/mine && echo own > /dev/stdout; touch /etc/mine; stat -c %u /etc/passwd";
        assert_eq!(
            with("app", line).lines(),
            ["70", "71", "own", if lab.who == Who::Plain { "70" } else { "0" }]
        );
        if lab.who != Who::Plain {
            assert_eq!(with("app", "id -G; touch /etc/mine || echo denied").lines(), ["71 50", "denied"]);
            assert_eq!(with("root", "su app -c 'id -u'").lines(), ["70"]);
        }
        assert_eq!(with("root", "echo new > kept; rm /bin/ls; cat kept").lines(), ["new"]);
        assert_eq!(with("root", "cat kept; ls /home/app").exits(0).stdout, "old");
        assert_has(&with("nobody-here", "true").exits(125).stderr, "no user `nobody-here`");

        lab.write("work/notes", "one\n");
        let contract = json!({ "agent": { "image": image, "entrypoint": [] }, "services": { "wiki": lab.service(json!({})) }, "allow": ["wiki"], "verify": [{ "command": "echo >> notes; grep GET notes" }] });
        let ran = lab.run(contract, "wget -qO- wiki/page >> notes").exits(0);
        assert_eq!(ran.column("file.change", "path"), ["notes"]);
        assert_eq!(lab.as_root("ls home/state/live"), "");
    });
}

#[test]
fn a_layer_and_its_links_reach_nothing_outside_the_image() {
    as_each_user(|lab| {
        let (outside, canary) = (lab.text("work"), lab.write("work/canary", "whole"));
        let up = format!("../../../../../../../../../..{outside}");
        let layer = json!([
            [format!("{up}/climbed"), "file", "x"],
            [format!("{outside}/canary"), "file", "inner"],
            ["door", "link", outside],
            ["door/through", "file", "x"],
            ["door/.wh.canary", "file", ""],
            ["etc/hosts", "link", canary],
            ["etc/resolv.conf", "link", "/sys/disk/0/workspace/planted"],
            ["proc", "link", "/tmp"],
        ]);
        let image = layout(lab, "odd", json!({}), &[layer]);
        let ran = run(lab, json!({ "image": image, "command": "ls /door /workspace; cat /proc/sys/user/max_user_namespaces" })).exits(0);
        assert_eq!(ran.lines(), ["/door:", "canary", "climbed", "through", "", "/workspace:", "0"]);
        let image =
            layout(lab, "hard", json!({}), &[json!([["mine", "hard", canary], ["mine", "file", "x"]])]);
        assert_has(&run(lab, json!({ "image": image, "command": "true" })).exits(125).stderr, "layer 2");
        assert_eq!((lab.as_root("ls work; cat work/canary")), "canary\nwhole");
    });
}

#[test]
fn a_private_registry_gets_the_most_specific_login_from_a_file_or_a_helper() {
    as_plain_user(|lab| {
        let own = rcgen::generate_simple_self_signed(["registry.test".to_owned()]).unwrap();
        lab.write("hosts", "127.0.0.1 registry.test\n");
        lab.as_root("mount --bind hosts /etc/hosts; echo 'hosts: files' > fixtures/etc/nsswitch.conf");
        let mut command = lab.command(&["docker-registry", "serve", &lab.text("fixtures/registry.yaml")]);
        command.envs([
            ("REGISTRY_HTTP_TLS_CERTIFICATE", lab.write("home/own.pem", own.cert.pem())),
            ("REGISTRY_HTTP_TLS_KEY", lab.write("home/own.key", own.signing_key.serialize_pem())),
            ("REGISTRY_AUTH_HTPASSWD_REALM", "lab".to_owned()),
            // The user `blue`, with the password `dummy`.
            (
                "REGISTRY_AUTH_HTPASSWD_PATH",
                lab.write(
                    "home/users",
                    "blue:$2b$04$GhtLZPHBAVhZy9pMvq/emu8rfIxnIKJgrEACmTDrHvVHSRzjE6c3W\n",
                ),
            ),
        ]);
        let _server = Server::start(command);
        until("the registry listens", || lab.shell("curl -sk https://127.0.0.1:5000/v2/").status == Some(0));
        layout(lab, "one", json!({ "Cmd": ["true"] }), &[]);
        copy(lab, "one", "docker://registry.test:5000/blue/app --dest-creds blue:dummy");
        let contract = json!({ "version": 1, "agent": { "image": "registry.test:5000/blue/app" } });
        let file = lab.write("home/range.json", contract.to_string());
        let fetch = || lab.shell(&format!("PATH=$HOME:$PATH proofrange fetch --update {file}"));

        assert_has(&fetch().exits(125).stderr, "No CA certificates");
        lab.as_root("cp /etc/ssl/certs/ca-certificates.crt ca.pem");
        assert_has(&fetch().exits(125).stderr, "invalid peer certificate");
        lab.write("home/.config/containers/certs.d/registry.test:5000/ca.crt", own.cert.pem());
        assert_has(&fetch().exits(125).stderr, "login");
        // Base64 for `red:dummy` and `blue:dummy`.
        let [red, blue] = ["cmVkOmR1bW15", "Ymx1ZTpkdW1teQ=="].map(|pair| json!({ "auth": pair }));
        let logins = json!({ "registry.test:5000": red, "registry.test:5000/red": red, "registry.test:5000/blue": blue });
        let stored = lab.write("home/.config/containers/auth.json", json!({ "auths": logins }).to_string());
        fetch().exits(0);
        std::fs::remove_file(stored).unwrap();
        fetch().exits(125);

        lab.write("home/.docker/config.json", r#"{"credHelpers": {"registry.test:5000": "lab"}}"#);
        let answer =
            r#"[ "$1 $(cat)" = "get registry.test:5000" ] && echo '{"Username": "blue", "Secret": "dummy"}'"#;
        lab.write("home/docker-credential-lab", format!("#!/bin/sh\n{answer}\n"));
        lab.shell("chmod +x ~/docker-credential-lab").exits(0);
        fetch().exits(0);
        lab.proofrange(&["run", &file]).exits(0);
    });
}

#[test]
fn images_come_from_archives_and_a_real_registry_and_stay_pinned() {
    as_plain_user(|lab| {
        let server = registry(lab);
        for name in ["one", "two"] {
            layout(lab, name, json!({ "Cmd": ["echo", name] }), &[]);
        }
        for (to, image) in [
            ("docker-archive:saved.tar", "saved.tar"),
            ("oci-archive:oci.tar", "oci.tar"),
            ("oci:zstd --dest-compress-format zstd", "./zstd"),
        ] {
            copy(lab, "one", to);
            assert_eq!(run(lab, json!({ "image": image })).exits(0).stdout, "one\n");
        }
        lab.shell("cd; head -c 9000 saved.tar > cut.tar; cp -r two bad; for f in bad/blobs/*/*; do [ $(wc -c < $f) -lt 9000 ] || echo >> $f; done").exits(0);
        assert_has(&run(lab, json!({ "image": "cut.tar" })).exits(125).stderr, "not a whole archive");
        lab.as_root("rm -r home/state/cache/blobs");
        assert_has(&run(lab, json!({ "image": "./bad" })).exits(125).stderr, "does not have that digest");

        let (tag, file) = ("127.0.0.1:5000/team/app:1", lab.text("home/range.json"));
        lab.write("home/range.json", json!({ "version": 1, "agent": { "image": tag } }).to_string());
        let missing = lab.proofrange(&["fetch", &file]).exits(125).stderr;
        assert!(
            missing.contains("does not give 127.0.0.1:5000/team/app:1") && !missing.contains("HTTPS"),
            "{missing}"
        );
        copy(lab, "one", &format!("docker://{tag}"));
        assert_has(&run(lab, json!({ "image": tag })).exits(125).stderr, "proofrange fetch");
        let first = lab.proofrange(&["fetch", &file, "--json"]).exits(0).json()[0]["digest"]
            .as_str()
            .unwrap()
            .to_owned();
        copy(lab, "two", &format!("docker://{tag}"));
        lab.proofrange(&["fetch", &file]).exits(0);
        assert_eq!(run(lab, json!({ "image": tag })).exits(0).stdout, "one\n");
        lab.proofrange(&["fetch", &file, "--update"]).exits(0);
        let pinned = json!({ "image": format!("{tag}@{first}") });
        run(lab, pinned.clone()).exits(125);
        lab.proofrange(&["fetch", &file]).exits(0);
        drop(server);
        assert_eq!([run(lab, json!({ "image": tag })).stdout, run(lab, pinned).stdout], ["two\n", "one\n"]);
        assert_has(&lab.proofrange(&["fetch", &file, "--update"]).exits(125).stderr, "refused");
    });
}

/// Builds `local:base`, whose `/name` holds `name`.
fn build_base(lab: &Lab, name: &str) {
    lab.write("home/base/name", name);
    lab.write("home/base/Dockerfile", "FROM scratch\nCOPY . /\n");
    let programs =
        "mkdir -p bin; cp $(command -v busybox) bin; for p in sh cat; do ln -sf busybox bin/$p; done";
    lab.shell(&format!("cd ~/base; {programs}; {} buildah build -q -t base .", engine(lab))).exits(0);
}

#[test]
fn a_local_image_that_is_rebuilt_runs_as_it_is_now_and_so_does_what_is_built_on_it() {
    as_user(Who::Root, |lab| {
        lab.write("home/app/Dockerfile", "ARG BASE\nFROM $BASE\n");
        let hosts = [
            json!({ "image": "local:base" }),
            json!({ "build": { "context": "app", "args": { "BASE": "base" } } }),
        ];
        for (mut agent, file) in hosts.into_iter().zip(["local", "built"]) {
            agent["command"] = json!("cat /name");
            lab.write(&format!("home/{file}.json"), json!({ "version": 1, "agent": agent }).to_string());
        }
        let with_engine =
            |line: &str| lab.shell(&format!("export {}; cd; {line}", engine(lab))).exits(0).stdout;
        build_base(lab, "old");
        with_engine("proofrange fetch local.json && proofrange fetch built.json");
        assert_eq!(with_engine("proofrange run local.json; proofrange run built.json"), "oldold");
        build_base(lab, "new");
        assert_eq!(with_engine("proofrange run local.json"), "new");
        assert_eq!(with_engine("proofrange fetch built.json >&2; proofrange run built.json"), "new");
        assert_eq!(lab.shell("P=$(command -v proofrange); PATH= $P run ~/local.json").exits(0).stdout, "new");
    });
}

#[test]
fn an_images_workspace_and_volumes_keep_their_files_and_owners() {
    let files = json!([
        ["workspace", "dir", "", 0, 0o1777],
        ["workspace/answer", "file", "42\n", 0, 0o600],
        ["workspace/tests", "dir", "", 0, 0o755],
        ["workspace/own", "dir", "", 70, 0o700],
        ["workspace/own/note", "file", "mine\n", 70, 0o600],
        ["data/seed", "file", "seeded\n", 70, 0o600],
        ["data/key", "file", "key\n", 0, 0o600],
    ]);
    let script = "cd /workspace; cat own/note /data/seed; echo new > made
        for act in 'cat answer' 'rm -f answer' 'touch tests/new' 'cat /data/key'; do $act || echo denied; done";
    as_each_user(|lab| {
        let image = layout(lab, "app", json!({ "User": "app" }), std::slice::from_ref(&files));
        let with = |more: Value, verify: &str| {
            let agent = json!({ "image": image, "volumes": { "data": "/data" } });
            let mut contract = json!({ "version": 1, "agent": agent, "verify": [{ "command": verify }] });
            merge(&mut contract, json!({ "agent": more }));
            lab.start_with(&[], &lab.write("home/range.json", contract.to_string()))
                .wait()
                .verified(lab)
                .exits(0)
        };
        let line = "cat /workspace/answer /data/key; stat -c %u /workspace/own/note";
        let owner = if lab.who == Who::Plain { "0" } else { "70" };
        assert_eq!(
            with(json!({ "user": "root", "command": line }), "cat answer").lines(),
            ["42", "key", owner]
        );
        if lab.who == Who::Plain {
            return;
        }
        for tier in ["namespaces", "gvisor"] {
            let ran =
                with(json!({ "isolation": tier, "command": script }), "cat made own/note && ! cat answer");
            assert_eq!(ran.lines(), ["mine", "seeded", "denied", "denied", "denied", "denied"]);
            assert_eq!(ran.column("file.change", "path"), ["made"]);
        }
    });
}

#[test]
fn no_verifier_runs_a_planted_sh() {
    as_plain_user(|lab| {
        let plant = "mkdir bin; printf '#!/bin/sh\\necho planted' > bin/sh; chmod +x bin/sh; $(which sh) -c 'echo real'";
        let verify = json!([{ "command": ["sh", "-c", "echo real"], "equals": "real" }, { "command": "sh -c 'echo real'", "equals": "real" }]);
        for image in ["host".to_owned(), layout(lab, "plain", json!({}), &[])] {
            let agent = json!({ "image": image, "env": { "PATH": "/workspace/bin:bin:/bin:/usr/bin" } });
            assert_eq!(
                lab.run(json!({ "agent": agent, "verify": verify }), plant).exits(0).lines(),
                ["planted"]
            );
        }
    });
}

#[test]
fn an_image_that_is_too_large_for_the_disk_or_has_a_changed_layer_is_refused() {
    as_plain_user(|lab| {
        layout(lab, "one", json!({ "Cmd": ["true"] }), &[json!([["note", "file", "as it was built"]])]);
        copy(lab, "one", "docker-archive:saved.tar");
        // An engine names a layer by an id of its own, and so only the configuration has its digest.
        let rename = r#"cd; mkdir parts; cd parts; tar xf ../saved.tar; chmod -R u+w .; layer=$(grep -l 'as it was built' *.tar)
            mv $layer layer.tar; sed -i "s/$layer/layer.tar/" manifest.json; rm -rf */; tar cf ../renamed.tar *
            sed -i 's/as it was built/as it was bent!/' layer.tar; tar cf ../changed.tar *"#;
        lab.shell(rename).exits(0);
        run(lab, json!({ "image": "renamed.tar" })).exits(0);
        assert_has(
            &run(lab, json!({ "image": "changed.tar" })).exits(125).stderr,
            "does not have the digest",
        );

        lab.as_root("mount -t tmpfs -o size=3m,mode=777 tmpfs home/state/cache");
        for image in ["saved.tar", "./one"] {
            assert_has(&run(lab, json!({ "image": image })).exits(125).stderr, "half of the free space");
        }
        lab.as_root("umount home/state/cache");
    });
}
