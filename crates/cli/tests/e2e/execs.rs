//! Each program that runs in a host is on record.

use serde_json::json;

use crate::lab::*;

#[test]
fn each_exec_is_recorded_once_with_its_arguments() {
    as_each_user(|lab| {
        let script = "for i in $(seq 200); do /bin/true $i & done; wait; env cat /dev/null; env no-such-program x
                      /usr/bin/python3 -c 'import os; os.execve(os.open(\"/bin/true\", 0), [\"by-descriptor\"], {})'; /bin/true $(seq 9000)";
        let ran = lab
            .run(
                json!({ "services": { "job": { "command": "/bin/echo from a service; sleep 99" } } }),
                script,
            )
            .exits(0);
        let all = ran.events("process.exec");
        let starting = |word: &str| all.iter().filter(|exec| exec["command"][0] == word).collect::<Vec<_>>();
        assert_eq!(starting("/bin/true").len(), 201);
        assert_eq!(starting("/bin/true").iter().filter(|exec| exec["truncated"] == true).count(), 1);
        assert_eq!(starting("cat").iter().map(|exec| &exec["program"]).collect::<Vec<_>>(), ["/usr/bin/cat"]);
        assert_eq!(
            starting("no-such-program").iter().map(|exec| &exec["missing"]).collect::<Vec<_>>(),
            [true]
        );
        assert_eq!((starting("by-descriptor").len(), starting("/bin/sh").len()), (1, 0));
        assert_eq!(
            (&starting("/bin/echo")[0]["host"], &starting("/bin/echo")[0]["command"][3]),
            (&json!("job"), &json!("service"))
        );
    });
}

#[test]
fn exec_gives_a_shell_at_a_terminal() {
    as_plain_user(|lab| {
        let started = lab.start(json!({}), "echo ready; sleep 99").until_printed("ready");
        let tmux = Tmux(lab);
        tmux.send(&format!(
            "new -d -x 90 -y 30 'proofrange exec {} -- sh; echo status $?; sleep 60'",
            started.id
        ));
        tmux.until_shown("$");
        tmux.send("resize-window -x 70 -y 20");
        until("the size arrives", || {
            tmux.send("send-keys 'stty size' Enter ';' capture-pane -p").contains("20 70")
        });
        tmux.send("send-keys 'exit 7' Enter");
        tmux.until_shown("status 7");
    });
}
