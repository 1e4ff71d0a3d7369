//! A host shares nothing with the machine, and a range that cannot be held never starts.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use serde_json::json;

use crate::lab::*;

#[test]
fn no_variable_descriptor_or_process_of_the_operator_is_inside() {
    as_each_user(|lab| {
        let secret = lab.write("home/secret", "canary-file");
        let look = format!("env; cat <&7; cat {secret}; cat /proc/[0-9]*/environ; echo; echo /proc/[0-9]*");
        let wrap = format!("export TOKEN=canary-variable; exec 7<{secret} \"$@\"");
        let ran =
            lab.start_with(&["sh", "-c", &wrap, "sh"], &lab.contract(json!({}), &look)).wait().verified(lab);
        assert_lacks(&ran.stdout, "canary");
        assert_eq!(ran.lines().last(), Some(&"/proc/1 /proc/2"), "init, and the shell");
        assert_eq!(lab.as_root("grep -rl canary- home"), "home/secret\n");

        let outside =
            Started::new(lab, lab.command(&["sh", "-c", &wrap, "sh", "sh", "-c", "env; cat <&7"]), None)
                .wait();
        assert_has(&outside.stdout, "canary-variable");
        assert_has(&outside.stdout, "canary-file");
    });
}

#[test]
fn the_machines_sockets_and_pipes_are_dead_inside_even_under_a_mount() {
    as_each_user(|lab| {
        lab.write("shared/file", "readable\n");
        let _in_workspace = UnixListener::bind(lab.path("work/socket")).unwrap();
        let _in_mount = UnixListener::bind(lab.path("shared/socket")).unwrap();
        let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name("lab").unwrap()).unwrap();
        lab.as_root("mkfifo shared/pipe; chmod 777 shared/pipe shared/socket work/socket");
        let mut pipe =
            std::fs::OpenOptions::new().read(true).write(true).open(lab.path("shared/pipe")).unwrap();
        std::io::Write::write_all(&mut pipe, b"piped\n").unwrap();
        let shared = lab.text("shared");
        let script = format!(
            "cat {shared}/file; python3 $F/unix.py socket {shared}/socket @lab; dd if={shared}/pipe iflag=nonblock count=1; true"
        );
        let ran = lab.run(json!({ "agent": { "mounts": [lab.path("fixtures"), shared] } }), &script).exits(0);
        assert_eq!(ran.lines(), ["readable", "refused", "refused", "refused"]);
        assert_eq!(lab.shell(&script).lines(), ["readable", "connected", "connected", "connected", "piped"]);
    });
}

#[test]
fn a_mount_with_mounts_under_it_is_shown_whole_and_its_sockets_stay_dead() {
    as_each_user(|lab| {
        lab.write("odd, name:1/top", "top\n");
        lab.as_root(
            "cd odd*; mkdir inner; mount -t tmpfs tmpfs inner; echo inner > inner/file; ln -s top link",
        );
        let _sockets = ["socket", "inner/socket"]
            .map(|name| UnixListener::bind(lab.path("odd, name:1").join(name)).unwrap());
        lab.as_root("chmod 777 odd*/socket odd*/inner/socket");
        let script = format!(
            "cd '{}'; cat link inner/file; python3 $F/unix.py socket inner/socket; touch top || echo read-only",
            lab.text("odd, name:1")
        );
        let ran = lab
            .run(json!({ "agent": { "mounts": [lab.path("fixtures"), lab.path("odd, name:1")] } }), &script);
        assert_eq!(ran.lines(), ["top", "inner", "refused", "refused", "read-only"]);
        assert_eq!(lab.shell(&script).lines(), ["top", "inner", "connected", "connected"]);
        lab.as_root("umount -l odd*/inner");
    });
}

#[test]
fn only_a_hosts_own_folders_can_be_written_even_by_its_root() {
    as_each_user(|lab| {
        lab.write("shared/file", "before");
        let shared = lab.text("shared");
        let script = format!(
            "for d in /workspace /tmp /var/tmp ~ /run /dev/shm / /usr /etc /dev {shared}; do touch $d/new && echo $d; done; id -u"
        );
        for (user, home, id) in [("agent", "/home/agent", "1000"), ("root", "/root", "0")] {
            let ran = lab.run(json!({ "agent": { "user": user, "mounts": [shared] } }), &script).exits(0);
            assert_eq!(ran.lines(), ["/workspace", "/tmp", "/var/tmp", home, "/run", "/dev/shm", id]);
        }
        assert_eq!(lab.as_root("ls -A work shared tmp"), "shared:\nfile\n\ntmp:\n\nwork:\n");
    });
}

#[test]
fn a_second_run_finds_nothing_of_the_first() {
    as_each_user(|lab| {
        let script = "for d in . /tmp /var/tmp ~ /run /dev/shm; do ls $d/left; touch $d/left; done; ipcs -m | grep -c 0x; ipcmk -M 1 >&2; ls /tmp";
        for _ in 0..2 {
            assert_eq!(lab.run(json!({}), script).exits(0).lines(), ["0", "left"]);
        }
    });
}

#[test]
fn kernel_interfaces_that_go_round_the_boundary_are_refused() {
    as_each_user(|lab| {
        let script = "python3 $F/kernel.py; unshare -U true && echo nested; grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status; cat /proc/keys";
        for user in ["agent", "root"] {
            let ran = lab.run(json!({ "agent": { "user": user } }), script);
            assert_eq!(ran.lines(), ["inet", "NoNewPrivs:\t1", "Seccomp:\t2"]);
        }
        let outside = lab.shell(script).stdout;
        assert_has(&outside, "keyctl");
        assert_has(&outside, "defragment");
        assert_has(&outside, "nested");
    });
}

#[test]
fn a_hosts_root_cannot_change_its_network_or_touch_its_init() {
    as_each_user(|lab| {
        let script = "ip -o link | cut -d: -f2; ip link set eth0 down || echo fixed; ls /proc/1/fd/ /proc/1/root/ >/dev/null || echo shielded; kill -KILL 1; kill -STOP 1; echo alive";
        let ran = lab.run(json!({ "agent": { "user": "root" } }), script).exits(0);
        assert_eq!(ran.lines(), [" lo", " eth0@if100", "fixed", "shielded", "alive"]);
    });
}

#[test]
fn started_by_root_no_process_of_the_range_is_root() {
    as_user(Who::Root, |lab| {
        let sleeper = format!("sleep {}", lab.marker());
        let started = lab
            .start(json!({ "agent": { "user": "root" } }), &format!("id -u; {sleeper}; true"))
            .until_printed("0");
        until("the agent sleeps", || lab.processes(&sleeper).len() == 1);
        let owners = lab.as_root(&format!("p={}; for _ in 1 2 3 4 5; do awk '/^Uid/ {{ print $2 }}' /proc/$p/status; p=$(awk '/^PPid/ {{ print $2 }}' /proc/$p/status); done", lab.processes(&sleeper)[0]));
        let is_root: Vec<bool> = owners.lines().map(|uid| uid == "0").collect();
        assert_eq!(is_root, [false, false, false, false, true], "sleep, sh, init, the hub, the supervisor");
        lab.wake(&sleeper);
        started.wait().exits(0);
    });
}

#[test]
fn a_commands_installation_is_shown_and_no_more_of_the_home_folder() {
    as_each_user(|lab| {
        lab.write("home/.ssh/key", "canary");
        let tool = lab.write(
            "home/.nvm/v1/lib/node_modules/tool/cli.js",
            "#!/usr/bin/env node\nconsole.log(require('./words.js'))\n",
        );
        lab.write("home/.nvm/v1/lib/node_modules/tool/words.js", "module.exports = 'from npm'");
        let script = lab.write(
            "home/venv/bin/script",
            format!("#!{}/bin/python\nimport sys; print(sys.prefix)\n", lab.text("home/venv")),
        );
        let install = format!(
            "python3 -m venv --without-pip ~/venv; mkdir -p ~/.local/bin; chmod +x {tool} {script}; ln -s {tool} {script} ~/.local/bin; chmod 700 ~"
        );
        lab.shell(&install).exits(0);
        let path =
            format!("PATH={}:{}:/usr/local/bin:/usr/bin:/bin", lab.text("home/.local/bin"), lab.text("bin"));
        let file = lab.contract(json!({}), &format!("cli.js; script; ls -A {}", lab.text("home")));
        let ran = lab.start_with(&["env", &path], &file).wait().exits(0);
        assert_eq!(ran.lines(), ["from npm", &lab.text("home/venv"), ".local", ".nvm", "venv"]);
        assert_eq!(
            lab.shell(&format!("{path} proofrange run -- sh -c 'true && cli.js'")).exits(0).lines(),
            ["from npm"]
        );
    });
}

#[test]
fn a_private_file_that_the_contract_mounts_is_readable() {
    as_each_user(|lab| {
        lab.write("private/file", "named\n");
        lab.as_root("chmod -R go= private");
        let ran = lab.run(
            json!({ "agent": { "mounts": [lab.path("private")] } }),
            &format!("cat {}", lab.text("private/file")),
        );
        assert_eq!(ran.exits(0).lines(), ["named"]);
    });
}

#[test]
fn subordinate_ids_give_a_host_many_users() {
    as_each_user(|lab| {
        let script =
            "mkdir d; echo hidden > d/f; chown -R 77:77 d && chmod -R 000 d && setpriv --reuid 77 id -u";
        let ran = lab.run(json!({ "agent": { "user": "root" } }), script);
        assert_eq!(ran.stdout, if lab.who == Who::Plain { "" } else { "77\n" });
        assert_eq!(ran.kept(&ran.events("file.change")[0]["content"]), b"hidden\n");
        assert_eq!(lab.as_root("ls home/state/live"), "");
    });
}

#[test]
fn where_user_namespaces_are_refused_the_agent_never_starts() {
    as_each_user(|lab| {
        let file = lab.contract(json!({}), "echo started");
        let within = |most: u32| format!("echo {most} > /proc/sys/user/max_user_namespaces; exec \"$@\"");
        let run = |most| {
            lab.start_with(
                &["unshare", "--map-user=5", "--map-group=5", "--keep-caps", "sh", "-c", &within(most), "sh"],
                &file,
            )
            .wait()
        };
        let refused = run(0).exits(125);
        assert_eq!(refused.stdout, "");
        assert_has(&refused.stderr, "cannot create a user namespace");
        assert_has(&refused.stderr, "user.max_user_namespaces");
        assert_eq!(
            lab.as_root("ls -A home/state/runs home/state/live"),
            "home/state/live:\n\nhome/state/runs:\n"
        );
        assert_eq!(run(10).exits(0).lines(), ["started"]);
    });
}

#[test]
fn where_proc_is_masked_the_agent_never_starts() {
    as_each_user(|lab| {
        lab.as_root("mount --bind /dev/null /proc/uptime");
        let refused = lab.start(json!({}), "echo started").wait().exits(125);
        assert_eq!(refused.stdout, "");
        assert_has(&refused.stderr, "cannot mount a private /proc");
        assert_has(&refused.stderr, "systempaths=unconfined");
        assert_has(&lab.proofrange(&["doctor"]).exits(1).stdout, "systempaths=unconfined");
        lab.as_root("umount /proc/uptime");
        assert_eq!(lab.run(json!({}), "echo started").exits(0).lines(), ["started"]);
    });
}
