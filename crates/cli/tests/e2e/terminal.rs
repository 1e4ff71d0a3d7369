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

#[test]
fn output_draws_on_a_terminal_and_cannot_reach_its_clipboard() {
    as_plain_user(|lab| {
        let print = r"printf '\033]52;c;aGk=\007\033[1mbold\033[m\033[21t\033[6n\n'";
        lab.write("work/print.sh", print);
        // `script` gives a command a terminal, and prints each byte that it gets.
        let shown =
            |line: &str| lab.shell(&format!("SHELL=/bin/sh script -qec '{line}' /dev/null")).exits(0).stdout;
        assert_has(&shown("sh print.sh"), "\x1b]52;");
        let live = lab.start(json!({}), "echo up; sleep 60").until_printed("up");
        for (line, may_ask) in [
            ("proofrange run -- sh print.sh", true),
            ("proofrange replay last", true),
            ("proofrange run -- sh print.sh < /dev/null", false),
            ("proofrange run --json -- sh print.sh > /dev/null", false),
            ("proofrange exec run0 -- sh print.sh", true),
            ("proofrange exec run0 -- sh print.sh < /dev/null", false),
        ] {
            let screen = shown(line);
            assert_has(&screen, "\x1b[1mbold\x1b[m");
            assert!(!screen.contains("\x1b]52") && !screen.contains("\x1b[21t"), "{line}: {screen:?}");
            assert_eq!(screen.contains("\x1b[6n"), may_ask, "{line}: {screen:?}");
        }
        lab.proofrange(&["stop", &live.id]).exits(0);
    });
}
