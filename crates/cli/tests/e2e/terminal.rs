//! At a real terminal, the agent has one of its own.

use serde_json::json;

use crate::lab::*;

#[test]
fn keys_sizes_and_ctrl_c_reach_the_agent_and_the_stop_key_does_not() {
    as_each_user(|lab| {
        let script = "trap 'echo interrupted' INT; trap 'stty size' WINCH; tty; stty size; read word; echo got $word; while :; do sleep 1 & wait; done";
        let file = lab.contract(json!({}), script);
        let tmux = Tmux(lab);
        tmux.send(&format!("new -d -x 100 -y 30 'a=$(stty -g); proofrange run {file}; echo status $?; test $a = $(stty -g) && echo restored; sleep 60'"));
        tmux.until_shown("/dev/pts/0\n30 100");
        tmux.send("send-keys hello Enter");
        tmux.until_shown("got hello");
        tmux.send("resize-window -x 90 -y 25");
        tmux.until_shown("25 90");
        tmux.send("send-keys C-c");
        tmux.until_shown("interrupted");
        tmux.send("send-keys C-]");
        tmux.until_shown("status 124\nrestored");
        assert_has(&lab.proofrange(&["events", "last"]).stdout, "agent: terminal");
    });
}

#[test]
fn at_a_terminal_too_the_answer_is_standard_output_alone() {
    as_plain_user(|lab| {
        let file = lab
            .contract(json!({ "verify": [{ "answer": { "contains": "42" } }] }), "echo 41; echo not 42 >&2");
        let tmux = Tmux(lab);
        tmux.send(&format!("new -d 'proofrange run {file}; echo status $?; sleep 60'"));
        tmux.until_shown("status 1\n");
    });
}
