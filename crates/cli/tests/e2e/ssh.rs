//! Git over SSH, between OpenSSH's own client and its server.

use serde_json::json;

use crate::lab::*;

fn sshd(lab: &Lab) -> Server {
    Server::listening(lab, "sshd.sh", 22)
}

const COMMIT: &str = "cd app; head -c 3000000 /dev/urandom > more; git add .; git commit -qm Second";

#[test]
fn git_works_with_the_key_outside_for_the_repository_and_the_direction_that_a_rule_names() {
    as_plain_user(|lab| {
        let (_world, _sshd, top) = (lab.world(), sshd(lab), lab.text("served"));
        let (remote, app) =
            (format!("root@git.docs.test:{top}"), format!("ssh://git.docs.test{top}/app.git"));
        let log = || lab.as_root("git -C served/app.git log --format=%s | paste -s");
        let contract = |allow| json!({ "allow": allow, "credentials": { "KEY": { "ssh": {}, "for": app } } });
        let script = format!(
            "git clone -q {remote}/app.git && ({COMMIT}; git push -q); git ls-remote {remote}/other.git; ssh root@git.docs.test id; ls ~/.ssh/id*"
        );

        let reader = lab.run(contract(json!([{ "to": app, "methods": ["GET"] }])), &script).exits(1);
        assert_eq!(
            reader.column("http.request", "reason"),
            ["allowed", "no_rule", "credential_out_of_scope"]
        );
        assert_has(&reader.stderr, "blocked by Proofrange: no_rule");
        assert_eq!(
            (reader.stdout.as_str(), reader.events("http.invalid").len(), log()),
            ("", 1, "First\n".into())
        );
        assert_eq!(lab.read("sshd.log").matches("Accepted publickey").count(), 1);

        let script =
            format!("git clone -q {remote}/app && {COMMIT}; git push -q; git push -q origin :main; true");
        let writer = lab.run(contract(json!([app])), &script).exits(0);
        let says = writer.events("http.response").into_iter().map(|one| one["reading"]["says"].clone());
        assert_eq!(
            (Vec::from_iter(says), log()),
            (vec![json!("succeeded"), json!("succeeded"), json!("refused")], "Second\tFirst\n".into())
        );
        assert_eq!(lab.as_root("grep -rlF \"$(sed -n 9p home/.ssh/id_rsa)\" home/state || true"), "");

        let mut shadow = contract(json!([app]));
        shadow["stage"] = json!("shadow");
        assert_has(&lab.run(shadow, &script).exits(1).stderr, "not_in_shadow");
        assert_eq!(log(), "Second\tFirst\n");
    });
}

#[test]
fn a_key_in_the_users_agent_serves_and_a_server_with_another_key_gets_no_login() {
    as_plain_user(|lab| {
        let (_world, _sshd, top) = (lab.world(), sshd(lab), lab.text("served"));
        lab.write("home/phrase", "#!/bin/sh\necho dummy-phrase");
        let run = format!(
            "proofrange run --allow ssh://git.docs.test{top}/app -- git ls-remote root@git.docs.test:{top}/app.git main"
        );
        let with_agent = format!(
            "rm ~/.ssh/id_rsa; chmod +x ~/phrase; SSH_ASKPASS=~/phrase SSH_ASKPASS_REQUIRE=force ssh-agent sh -c 'ssh-add -q ~/.ssh/locked && {run}'"
        );
        assert_has(&lab.shell(&with_agent).exits(0).stdout, "refs/heads/main");
        assert_has(&lab.shell(&run).exits(125).stderr, "add your key with `ssh-add`");

        lab.as_root("ssh-keygen -q -t ecdsa -N '' -f wrong; echo git.docs.test $(cat wrong.pub) > home/.ssh/known_hosts");
        assert_has(&lab.shell(&with_agent).stderr, "its key is not the one in your `known_hosts`");
        assert_eq!(lab.read("sshd.log").matches("Accepted publickey").count(), 1);
    });
}
